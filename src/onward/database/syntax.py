"""All that differs between the databases' SQL. Each supplies a `Syntax` that translates it.

Words, in braces:

    {now}                   the database's time, in seconds since the epoch
    {lock}, {skip_locked}   row locks: waiting for a holder, or passing over its rows
    {row_id}                the quickest way back to a row within one statement
    {transaction_id}        in RETURNING: the ids of the transaction, and of the savepoint in it
    {writer_id}             that wrote the row. NULL if the database does not tell
    {identity}, {key}       a primary key that the database numbers, and one that it does not
    {bytewise}              a collation that compares bytes
    {marker}                after CREATE: something named onward_installed that is not a table

Operations:

    IN ids(:x), IN texts(:x)     a list as one parameter
    rows(:x, a bigint, b text)   a list of tuples as a table; of bare values if there is one column
    same_row(table, id)          a join on the primary key that bad statistics cannot turn around
    at_rows(SELECT {row_id} ...) a condition for the rows that a query finds, which runs only once
    each(name, SELECT ...)       a lateral join: a query of one table, run for each row before it
    list_of(x), list_of(x, if)   an aggregate: a JSON array as text, which may be NULL if empty
    last_item(array, field)      a field of the last object in a JSON array
    hint(condition)              a condition that only helps to skip an index's dead entries
    concat(a, b, ...)            texts joined together, or NULL if one of them is

A write has one of the forms below. MySQL takes it apart at these keywords. `sql.py` has three more
kinds of statement: `Probes`, `Take` and `Move`.

    INSERT INTO table (...) VALUES (...) | SELECT ... [ON CONFLICT ... DO ...] [RETURNING ...]
    UPDATE table SET ... [FROM rows(...) AS given] WHERE ... [RETURNING ...]
    DELETE FROM table WHERE ... [RETURNING ...]
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from onward.database.sql import (
    Compiled,
    Move,
    Sql,
    Statement,
    Style,
    Take,
    compile_text,
    outline,
    split,
)
from onward.tasks.call import as_text

_OPERATION = re.compile(
    r"\b(?:IN )?\b(ids|texts|rows|same_row|at_rows|each|list_of|last_item|hint|concat)\("
)
_LIST_PARAMETER = re.compile(r"\b(ids|texts|rows)\(:(\w+)")
Column = tuple[str, str]


class Syntax(ABC):
    def __init__(self) -> None:
        #: What has been made of statements. It holds the clock's offset.
        self.cache: dict[object, Any] = {}
        self._clock_offset = 0.0

    def compile(self, statement: Statement, style: Style, waits: bool) -> list[Compiled]:
        """What to send, in order. The first gives the result. `waits` is what `{lock}` does."""
        try:
            compiled: list[Compiled] = self.cache[statement, style, waits]
        except KeyError:
            if isinstance(statement, Sql):
                texts = [statement.text]
            elif isinstance(statement, Move):
                texts = self.move(statement)
            else:
                texts = self.take(statement)
            compiled = [self._compile(text, style, waits) for text in texts]
            self.cache[statement, style, waits] = compiled
        return compiled

    def advance_clock(self, seconds: float) -> None:
        """Shift the database's time as this process sees it. For tests."""
        self._clock_offset += seconds
        self.cache.clear()

    def _compile(self, text: str, style: Style, waits: bool) -> Compiled:
        converters: dict[str, Callable[[Any], str]] = {
            name: self.encode_ids if kind == "ids" else as_text
            for kind, name in _LIST_PARAMETER.findall(text)
        }
        words = self.words(waits)
        if self._clock_offset:
            words["now"] = f"({words['now']} + {self._clock_offset!r})"
        text = re.sub(r"\{(\w+)\}", lambda match: words[match[1]], self._expand(text))
        return compile_text(self.qualify(text), style, converters)

    def _expand(self, text: str) -> str:
        """Replace each operation with what the method of its name returns."""
        match = _OPERATION.search(text)
        if match is None:
            return text
        end = match.end() + outline(text[match.end() - 1 :]).index(")") - 1
        operation, inside = match[1], self._expand(text[match.end() : end])
        if operation in ("at_rows", "hint"):
            expanded = getattr(self, operation)(inside)
        elif operation == "concat":
            expanded = self.concat(split(inside))
        elif operation == "rows":
            parameter, *columns = map(str.strip, inside.split(","))
            expanded = self.rows(parameter, [column.partition(" ")[::2] for column in columns])
        else:
            expanded = getattr(self, operation)(*map(str.strip, inside.split(",", 1)))
        return f"{text[: match.start()]}{expanded}{self._expand(text[end + 1 :])}"

    def encode_ids(self, ids: object) -> str:
        """The parameter of `ids()`. Other lists are sent as JSON."""
        return as_text(ids)

    def qualify(self, text: str) -> str:
        """The text with its tables' full names."""
        return text

    def qualify_users(self, text: str) -> str:
        """The same for a user's statement, in which only Onward's own tables get theirs."""
        return text

    def concat(self, texts: list[str]) -> str:
        return f"({' || '.join(texts)})"

    def take(self, take: Take) -> list[str]:
        # MATERIALIZED, since a nested loop may run an inline locking subquery again and again, and
        # take more than its limit.
        return [
            f"""
            WITH head AS MATERIALIZED (
                SELECT {{row_id}} AS address, {take.rank} AS rank, id, {take.stop} AS stop,
                       {take.stop_ahead} AS stop_ahead
                {take.head}
            ), stops AS MATERIALIZED (
                SELECT * FROM (SELECT rank, id FROM head WHERE stop LIMIT 1) AS first_stop
                UNION ALL
                SELECT * FROM (
                    SELECT rank, id FROM (SELECT * FROM head LIMIT :limit OFFSET :free) AS ahead
                    WHERE stop_ahead LIMIT 1
                ) AS first_stop_ahead
            )
            UPDATE {take.table} SET {take.changes}
            WHERE at_rows(
                SELECT address FROM head WHERE NOT EXISTS (
                    SELECT 1 FROM stops WHERE (stops.rank, stops.id) <= (head.rank, head.id)
                )
            )
            RETURNING {take.returning}
            """
        ]

    @abstractmethod
    def words(self, waits: bool) -> dict[str, str]: ...

    @abstractmethod
    def ids(self, parameter: str) -> str: ...

    @abstractmethod
    def texts(self, parameter: str) -> str: ...

    @abstractmethod
    def rows(self, parameter: str, columns: list[Column]) -> str: ...

    @abstractmethod
    def same_row(self, table: str, identifier: str) -> str: ...

    def at_rows(self, query: str) -> str:
        raise NotImplementedError("this database takes writes apart")

    @abstractmethod
    def each(self, name: str, query: str) -> str: ...

    @abstractmethod
    def list_of(self, value: str, condition: str = "true") -> str: ...

    @abstractmethod
    def last_item(self, array: str, field: str) -> str: ...

    @abstractmethod
    def hint(self, condition: str) -> str: ...

    def move(self, move: Move) -> list[str]:
        """Statements that carry it out. The first returns the summary."""
        raise NotImplementedError("this database takes writes apart")
