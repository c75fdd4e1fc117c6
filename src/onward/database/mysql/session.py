"""What statements need of a connection, be it Onward's own or a caller's."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from onward.database.dialect import Signal, TooLarge
from onward.database.mysql.server import Server
from onward.database.sql import Row

#: Room in a packet for what is sent around a statement.
_SPARE = 1_024


class Session(ABC):
    server: Server
    #: Onward's own are at READ COMMITTED, where reads are current and no gap is locked.
    is_own: bool
    #: Whether the transaction is in `Mode.SINGLE`, and so ends with `send_last`.
    is_single = False
    #: Those of the transaction's signals that are stored already.
    signals: frozenset[Signal] = frozenset()

    @abstractmethod
    def send(self, *texts: str) -> list[Row]:
        """Run statements in order. Returns the rows of the last one that is a query."""

    def send_last(self, *texts: str) -> list[Row]:
        """The same, for the last that a shared statement takes."""
        return self.send(*texts)

    def with_next(self, text: str) -> None:
        """Run it before the next statement or the commit, in one round trip with that if it can."""
        self.send(text)

    def read(self, text: str) -> list[Row]:
        """A query's rows as they are now, with this transaction's changes."""
        return self.send(text)

    def find(self, text: str, most: int | None = None) -> list[Row]:
        """The rows of `read`, and perhaps some outdated ones. None is another's uncommitted row."""
        return self.send(text)

    def quote(self, text: str) -> str:
        """A literal that means the same in every `sql_mode`."""
        if "\\" in text or "\0" in text:
            return f"_utf8mb4 X'{text.encode().hex()}'"
        return "'" + text.replace("'", "''") + "'"

    def literal(self, value: Any) -> str:
        if type(value) is int:
            return str(value)
        if isinstance(value, str):
            return self.quote(value)
        if value is None:
            return "NULL"
        if isinstance(value, float):
            # Without an exponent it would be a decimal. There is no infinity.
            digits = repr(float(value) if math.isfinite(value) else math.copysign(1e300, value))
            return digits if "e" in digits else f"{digits}e0"
        return str(int(value))

    def fits(self, text: str) -> bool:
        room = self.server.packet_limit - _SPARE
        return len(text) * 4 <= room or len(text.encode()) <= room

    def check_size(self, text: str) -> None:
        if not self.fits(text):
            raise TooLarge(
                f"this value takes {len(text.encode()):,} bytes to send, and the server's "
                f"max_allowed_packet is {self.server.packet_limit:,}; raise that setting, or store "
                "the data elsewhere and pass a reference to it"
            )


def in_parts(rows: Sequence[Any], write: Callable[[Sequence[Any]], list[Row]]) -> list[Row]:
    """Write the rows with as many statements as the server's packet limit makes necessary."""
    try:
        return write(rows)
    except TooLarge:
        if len(rows) == 1:
            raise
    half = len(rows) // 2
    return in_parts(rows[:half], write) + in_parts(rows[half:], write)
