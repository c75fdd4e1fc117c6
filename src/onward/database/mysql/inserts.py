"""INSERT. What it selects from tables is read first, and its rows are then sent as VALUES.

INSERT ... SELECT would lock what it reads, with the gaps, and its ids need not be consecutive.
"""

import re
from collections.abc import Sequence
from typing import Any

from onward.database.mysql import queries
from onward.database.mysql.locking import Given, Target, clauses
from onward.database.mysql.mutexes import KEY_COLUMNS, Keys
from onward.database.mysql.session import Session, in_parts
from onward.database.mysql.syntax import MysqlSyntax
from onward.database.sql import Parameters, Row, split

_PARAMETER = re.compile(r"(?:CAST\()?:(\w+)(?: AS [a-z ]+\))?")


class Insert:
    def __init__(self, syntax: MysqlSyntax, text: str, waits: bool) -> None:
        text, conflict, returning = clauses(text, "ON CONFLICT", "RETURNING")
        table, names, source = re.split(r" ?[()] ?", text.removeprefix("INSERT INTO "), maxsplit=2)
        self._columns = split(names)
        self._values = dict(zip(self._columns, self._parse(syntax, source, waits), strict=True))
        row = f"({', '.join(self._values.values())})".replace("(SELECT {now})", "{now}")
        self._row = syntax.template(row)
        # One of many rows. The server would parse the whole expression for each.
        self._brief_row = syntax.template(row.replace("{now}", ":now"))
        self._now = queries.plain(syntax, "SELECT {now}") if "{now}" in row else None
        self._start = syntax.template(f"INSERT INTO {table} ({names}) VALUES")

        self._target = target = Target(syntax, table, "true", waits)
        self._keys = {}
        end = ""
        if conflict and table == "onward_jobs":
            self._keys = {it: Keys(syntax, it, waits) for it in KEY_COLUMNS if it in self._values}
        elif conflict:
            end = _on_duplicate(syntax, table, target.table.key[0], conflict)
        self._is_numbered = target.table.is_numbered and "id" not in self._values
        self._returning = self._existing = None
        if returning and syntax.server.is_mariadb and (self._is_numbered or not conflict):
            end += f" RETURNING {returning}"
        elif returning and self._is_numbered:
            mine = "id >= LAST_INSERT_ID() ORDER BY id LIMIT :count"
            self._returning = syntax.template(f"SELECT {returning} FROM {table} WHERE {mine}")
        elif returning:
            self._returning = syntax.template(f"SELECT {returning} FROM {target.by_keys}")
            if conflict.endswith("DO NOTHING") and not self._keys:
                self._existing = syntax.template(f"SELECT {target.key} FROM {target.by_keys}")
        self._end = syntax.template(end)

    def _parse(self, syntax: MysqlSyntax, source: str, waits: bool) -> list[str]:
        """Each column's value, in terms of the parameters and of a row of the source."""
        if source.startswith("VALUES"):
            source = f"SELECT {source[source.index('(') + 1 : -1]}"
        _, items, tables, where = clauses(source, "SELECT", "FROM", "WHERE")
        given = self._given = Given(tables) if Given.is_in(tables) else None
        names = given.columns if given else []
        expanded = re.sub(r"^\*|given\.\*", ", ".join(f"given.{name}" for name in names), items)
        values = split(expanded)
        self._query, self._names = None, [f"given_{name}" for name in names]
        if "onward_" not in source and where in ("", "true"):
            column = rf"(?<![:\w])(?:given\.)?({'|'.join(names)})\b"
            return [re.sub(column, r":given_\1", it) if given else it for it in values]
        # Parameters need not travel to the server and back.
        read = [it for it in values if not _PARAMETER.fullmatch(it)]
        text = source.replace(items, ", ".join(read), 1)
        self._query = queries.query(syntax, text, waits)
        self._names = [f"given_{n}" for n in range(len(read))]
        return [f":given_{read.index(it)}" if it in read else it for it in values]

    def __call__(self, session: Session, parameters: Parameters) -> list[Row]:
        rows: Sequence[Row] = [()]
        if self._query:
            rows = self._query(session, parameters)
        elif self._given:
            rows = self._given.rows(parameters)
        for column, keys in self._keys.items():
            rows = _first_of_free(session, keys, rows, self._column(column, parameters, rows))
        if len(rows) > 1 and self._now:
            parameters = {**parameters, "now": self._now(session, {})[0][0]}
        template = self._brief_row if len(rows) > 1 else self._row

        def write(some: Sequence[Row]) -> list[Row]:
            values = ",".join(template.fill_each(session, parameters, self._names, some))
            start, end = self._start.fill(session, {}), self._end.fill(session, parameters)
            texts = [f"{start} {values} {end}"]
            if self._returning:
                new = [] if self._is_numbered else self._new_keys(session, parameters, some)
                wanted = {**parameters, "count": len(some), "found": new}
                texts.append(self._returning.fill(session, wanted))
            # With keys, the signal follows the insert.
            is_last = some is rows and not self._keys
            return session.send_last(*texts) if is_last else session.send(*texts)

        return in_parts(rows, write) if rows else []

    def _column(self, column: str, parameters: Parameters, rows: Sequence[Row]) -> list[Any]:
        [name] = _PARAMETER.findall(self._values[column])
        if name not in self._names:
            return [parameters[name]] * len(rows)
        position = self._names.index(name)
        return [row[position] for row in rows]

    def _new_keys(self, session: Session, parameters: Parameters, rows: Sequence[Row]) -> list[Any]:
        target = self._target
        keys = list(
            zip(*(self._column(it, parameters, rows) for it in target.table.key), strict=True)
        )
        if self._existing:
            there = set(session.read(self._existing.fill(session, {"found": target.keys_of(keys)})))
            keys = [key for key in keys if key not in there]
        return target.keys_of(keys)


def _first_of_free(
    session: Session, keys: Keys, rows: Sequence[Row], wanted: list[str | None]
) -> list[Row]:
    """The rows that have no key, and the first for each key that is free."""
    free = keys.take_free(session, set(filter(None, wanted))) if any(wanted) else set()
    kept = []
    for row, key in zip(rows, wanted, strict=True):
        if key is None or key in free:
            kept.append(row)
            free.discard(key or "")
    return kept


def _on_duplicate(syntax: MysqlSyntax, table: str, key: str, conflict: str) -> str:
    # Not INSERT IGNORE, which would also cut long values short.
    changes = clauses(conflict, "DO UPDATE SET")[1] or f"{key} = {table}.{key}"
    # Assigned from the right, a value that is read by a later change is still the old one.
    changes = ", ".join(reversed(split(changes)))
    if syntax.server.is_mariadb:
        return "ON DUPLICATE KEY UPDATE " + re.sub(r"excluded\.(\w+)", r"VALUE(\1)", changes)
    return f"AS excluded ON DUPLICATE KEY UPDATE {changes}"
