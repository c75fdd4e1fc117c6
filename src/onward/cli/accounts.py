"""Which local account a connection comes from, as Linux tells it."""

import ipaddress
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

_TABLES = Path("/proc/net/tcp"), Path("/proc/net/tcp6")
_ESTABLISHED = "01"

Address = tuple[str, int]


def is_supported() -> bool:
    return _TABLES[0].exists()


def owner_of(client: Address, server: Address) -> int | None:
    """The user id behind the client's end of a connection within this machine."""
    # Twice, since a table that changes while it is read may skip a line.
    for local, remote, state, user in chain(_sockets(), _sockets()):
        # A socket that has been closed is listed as root's.
        if state == _ESTABLISHED and _is_at(local, client) and _is_at(remote, server):
            return int(user)
    return None


def _sockets() -> Iterator[tuple[str, str, str, str]]:
    for table in filter(Path.exists, _TABLES):
        for line in table.read_text().splitlines()[1:]:
            fields = line.split()
            yield fields[1], fields[2], fields[3], fields[7]


def _is_at(listed: str, address: Address) -> bool:
    digits, _, port = listed.partition(":")
    if int(port, 16) != address[1]:
        return False
    words = (int(digits[start : start + 8], 16) for start in range(0, len(digits), 8))
    host = ipaddress.ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))
    return (getattr(host, "ipv4_mapped", None) or host) == ipaddress.ip_address(address[0])
