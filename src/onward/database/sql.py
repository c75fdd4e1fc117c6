"""Statements written once, for both databases and every driver.

Beside plain SQL with `:name` parameters, a statement may use:

    {now}                      the database's time, in seconds since the epoch
    {lock}, {skip_locked}      row locks: waiting for a holder, or passing over its rows
    {signal}                   a value whose evaluation wakes workers, to save a round trip
    IN ids(:x), IN texts(:x)   a list as one parameter
    rows(:x, a bigint, b text) a list of tuples as a table; of bare values if there is one column
    same_row(table, id)        a join on the primary key that bad statistics cannot turn around
"""

import re
from collections.abc import Callable, Mapping
from typing import Any, Literal

import msgspec

from onward.errors import InvalidArgument

Row = tuple[Any, ...]
Parameters = Mapping[str, Any]
#: How a driver marks parameters: `:name`, `$1` or `%(name)s`.
Style = Literal["named", "dollar", "pyformat"]

_TOKEN = re.compile(
    r"""\b[Ee]'(?:[^'\\]|\\.|'')*' | '(?:[^']|'')*' | "(?:[^"]|"")*" | --[^\n]* | /\*.*?\*/
    | (\$\w*\$).*?\1 | :: | :(?P<name>[A-Za-z_]\w*)""",
    re.VERBOSE | re.DOTALL,
)


class Sql:
    """A shared statement. A dialect's name as a keyword gives that dialect its own text.

    A dialect that is left with no text skips the statement.
    """

    def __init__(self, shared: str = "", **by_dialect: str) -> None:
        self._shared = shared
        self._by_dialect = by_dialect

    def text_for(self, dialect: str) -> str:
        return self._by_dialect.get(dialect, self._shared)


class Compiled(msgspec.Struct, frozen=True):
    text: str
    style: Style
    names: tuple[str, ...]
    converters: dict[str, Callable[[Any], str]]

    def values(self, parameters: Parameters) -> Any:
        if self.converters:
            converted = {
                name: to_text(parameters[name]) for name, to_text in self.converters.items()
            }
            parameters = {**parameters, **converted}
        try:
            if self.style == "dollar":
                return tuple([parameters[name] for name in self.names])
            return {name: parameters[name] for name in self.names}
        except KeyError as missing:
            raise InvalidArgument(f"the statement needs a parameter named {missing}") from None


def compile_text(
    text: str, style: Style, converters: dict[str, Callable[[Any], str]] | None = None
) -> Compiled:
    names: list[str] = []

    def mark(token: re.Match[str]) -> str:
        name = token["name"]
        if name is None:
            return token[0]
        if name not in names:
            names.append(name)
        if style == "dollar":
            return f"${names.index(name) + 1}"
        return f"%({name})s" if style == "pyformat" else token[0]

    marked = _TOKEN.sub(mark, text.replace("%", "%%") if style == "pyformat" else text)
    return Compiled(marked, style, tuple(names), converters or {})
