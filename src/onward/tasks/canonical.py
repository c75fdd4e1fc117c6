"""A value's canonical form, the same in every process. Stored keys use it, so it never changes."""

import re
from collections import deque
from collections.abc import Mapping, Set
from contextvars import ContextVar
from datetime import UTC, datetime
from enum import Enum
from typing import Any

import msgspec

from onward.tasks.codec.secret import content
from onward.tasks.codec.values import FLAT, base_value, fields_of, is_secret

_COLLECTIONS = (list, tuple, deque, Set, Mapping)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+>")
encode_sorted = msgspec.json.Encoder(order="sorted").encode

#: A secret is written as its HMAC under this key, so that nobody can try guesses against it.
digest_key: ContextVar[bytes] = ContextVar("onward_digest_key")


class NeedsDigestKey(Exception):
    """A secret was met while `digest_key` was not set."""


def as_json(value: Any) -> str:
    """With dicts and sets sorted and instants in UTC, at any depth."""
    return encode_sorted(_plain(value)).decode()


def for_template(value: Any, conversion: str | None = None) -> Any:
    """What `str.format` is given in the value's place."""
    if type(value) in FLAT:
        return value
    if is_secret(value):
        return _digest(value)
    if isinstance(value, datetime):
        return _in_utc(value)
    if isinstance(value, Enum):
        return value.value if isinstance(value, str | int) else value
    if not isinstance(value, _COLLECTIONS) and fields_of(value) is None:
        return _without_address(value, conversion)
    return value if conversion in (None, "s") and _has_own_text(value) else as_json(value)


def _plain(value: Any) -> Any:
    if type(value) in FLAT:
        return value
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, Mapping):
        return {_as_name(key): _plain(member) for key, member in value.items()}
    if isinstance(value, _COLLECTIONS):
        members = list(map(_plain, value))
        # By their text, since members need not be comparable.
        return sorted(members, key=encode_sorted) if isinstance(value, Set) else members
    if (fields := fields_of(value)) is not None:
        # Two classes of a union may have the same fields.
        return {type(value).__name__: _plain(fields)}
    if is_secret(value):
        return _digest(value)
    value = base_value(value)
    try:
        return msgspec.to_builtins(_in_utc(value) if isinstance(value, datetime) else value)
    except TypeError:
        return str(_without_address(value))


def _digest(secret: Any) -> str:
    import hmac

    if (key := digest_key.get(None)) is None:
        raise NeedsDigestKey
    return "secret-" + hmac.digest(key, as_json(content(secret)).encode(), "sha256").hex()[:32]


def _as_name(key: Any) -> str:
    plain = _plain(key)
    return plain if isinstance(plain, str) else encode_sorted(plain).decode()


def _has_own_text(value: Any) -> bool:
    """Whether its class defines how it is written. Pydantic gives every model a `__str__`."""
    return any(
        "__str__" in vars(kind) or "__format__" in vars(kind)
        for kind in type(value).__mro__
        if kind.__module__ not in ("builtins", "pydantic.main")
    )


def _in_utc(value: datetime) -> datetime:
    # A naive one would be read in the local zone.
    return value if value.utcoffset() is None else value.astimezone(UTC)


def _without_address(value: Any, conversion: str | None = None) -> Any:
    text = str(value) if conversion in (None, "s") else repr(value)
    if not isinstance(value, str | bytes | bytearray) and _ADDRESS.search(text):
        raise ValueError(f"the text of {text} differs from process to process")
    return value
