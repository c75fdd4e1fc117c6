"""Key templates such as "user:{user_id}", filled from a call's arguments."""

import hashlib
import re
from collections.abc import Collection
from datetime import UTC, datetime
from enum import Enum
from string import Formatter
from typing import Any

from onward.errors import ConfigurationError, InvalidArgument
from onward.tasks import codec

MAX_KEY_LENGTH = 160


class Template:
    def __init__(self, text: str, parameters: Collection[str], what: str) -> None:
        if not isinstance(text, str) or not text:
            raise ConfigurationError(f"{what} must be a template like 'user:{{id}}', not {text!r}")
        try:
            fields = [field for _, field, _, _ in Formatter().parse(text) if field is not None]
        except ValueError as error:
            raise ConfigurationError(f"{what} {text!r} is malformed: {error}") from None
        self._names = {re.split(r"[.\[]", field)[0] for field in fields}
        for name in self._names - set(parameters):
            takes = ", ".join(parameters) or "nothing"
            raise ConfigurationError(f"{what} {text!r} names {name!r}, but the task takes: {takes}")
        self._text = text
        self._what = what

    def fill(self, arguments: dict[str, Any]) -> str:
        try:
            return storable(self._text.format_map({n: _steady(arguments[n]) for n in self._names}))
        except (LookupError, AttributeError, ValueError, TypeError) as error:
            raise InvalidArgument(
                f"{self._what} {self._text!r} cannot be filled from these arguments: {error!r}"
            ) from None


def _steady(value: Any) -> Any:
    """One spelling for one value."""
    if isinstance(value, datetime):
        return value.astimezone(UTC)
    if isinstance(value, set | frozenset):
        return codec.canonical(value)
    return value.value if isinstance(value, Enum) and isinstance(value, str | int) else value


def of_arguments(task: str, arguments: dict[str, Any]) -> str:
    steady = {name: _steady(value) for name, value in arguments.items()}
    return storable(f"{task}{codec.canonical(steady)}")


def storable(key: str) -> str:
    """The key itself, or a readable start and a digest if an index could not hold it."""
    if len(key) <= MAX_KEY_LENGTH and key.isprintable():
        return key
    digest = hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()
    return f"{ascii(key[:60])[1:61]}#{digest}"
