"""UPDATE, DELETE, `Take` and `Move`. Each locks its rows as `locking.py` says, and then writes."""

import re
from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import Any

import msgspec

from onward.database.mysql import queries
from onward.database.mysql.locking import Given, Target, clauses
from onward.database.mysql.session import Session, in_parts
from onward.database.mysql.syntax import MysqlSyntax, tidy
from onward.database.sql import Move, Parameters, Row, Take, split

# A write whose subqueries are checked first gets the time of that check, as it would in one
# statement. Otherwise a job could seem to have been claimed after its queue was paused.
_NOTE_TIME, _NOTED_TIME = "SET @onward_now = {now}", "@onward_now"


class Update:
    def __init__(self, syntax: MysqlSyntax, text: str, waits: bool) -> None:
        _, table, changes, given, where, returning = clauses(
            text, "UPDATE", "SET", "FROM", "WHERE", "RETURNING"
        )
        self._given = Given(given) if given else None
        if self._given:
            # Its first column is the id.
            where = re.sub(r"same_row\([^)]*\)", "id IN ids(:given_ids)", where)
        target = self._target = Target(syntax, table, where, waits)
        # Without a condition beside the keys, the rows that it returns are just those that exist.
        must_lock = target.lock or target.has_subqueries or (returning and target.checks)
        self._lock = target.query(target.key) if must_lock else None
        source = target.by_keys
        if self._given:
            source = f"{given} {target.joined(f'{table}.id = given.{self._given.columns[0]}')}"
        check = target.check(with_subqueries=False)
        self._note_time = None
        if target.has_subqueries and "{now}" in changes:
            self._note_time = syntax.template(_NOTE_TIME)
            changes = changes.replace("{now}", _NOTED_TIME)
        changes = _in_safe_order(table, changes)
        texts = [f"UPDATE {source} SET {changes} WHERE {check}"]
        if returning:
            # Only a locking read shows a caller a newer row that the update has left as it was.
            texts.append(f"SELECT {returning} FROM {target.by_keys} FOR UPDATE")
        self._for_caller = self._for_own = [syntax.template(it) for it in texts]
        if not given and target.table.key == ["id"] and target.table.type_of("id") != "text":
            # This is quicker than a join. At READ COMMITTED it waits for no row on its way.
            source, listed = f"{table} FORCE INDEX (PRIMARY)", f"{table}.id IN ids(:found)"
            own = f"UPDATE {source} SET {changes} WHERE {listed} AND {check}"
            self._for_own = [syntax.template(own), *self._for_caller[1:]]

    def __call__(self, session: Session, parameters: Parameters) -> list[Row]:
        given = self._given
        if given:
            parameters = {**parameters, "given_ids": [row[0] for row in given.rows(parameters)]}
        if self._note_time:
            session.with_next(self._note_time.fill(session, {}))
        if self._lock:
            keys = self._target.keys_of(self._lock(session, parameters))
        else:
            keys = self._target.keys(session, parameters)
        if not keys:
            return []

        def write(values: Parameters) -> list[Row]:
            templates = self._for_own if session.is_own else self._for_caller
            return session.send(*(template.fill(session, values) for template in templates))

        if not given:
            return write({**parameters, "found": keys})
        wanted = set(keys)
        return in_parts(
            sorted(
                (row for row in given.rows(parameters) if row[0] in wanted), key=lambda it: it[0]
            ),
            lambda rows: write(
                {**parameters, given.parameter: rows, "found": [it[0] for it in rows]}
            ),
        )


def _in_safe_order(table: str, changes: str) -> str:
    """MySQL assigns from left to right, so a column is set only after all that read it."""
    values = dict(change.split(" = ", 1) for change in split(changes))
    readers = {
        column: [
            other
            for other, value in values.items()
            if other != column and re.search(rf"(?<![.:'])\b{column}\b", value)
        ]
        for column in values
    }
    order = TopologicalSorter(readers).static_order()
    return ", ".join(f"{table}.{column} = {values[column]}" for column in order)


class Delete:
    def __init__(self, syntax: MysqlSyntax, text: str, waits: bool) -> None:
        _, table, where, returning = clauses(text, "DELETE FROM", "WHERE", "RETURNING")
        target = self._target = Target(syntax, table, where, waits)
        must_lock = returning or target.lock or target.has_subqueries
        self._lock = target.query(f"{target.key}, {returning or 1}") if must_lock else None
        self._returns = bool(returning)
        check = target.check(with_subqueries=False)
        self._template = syntax.template(f"DELETE {table} FROM {target.by_keys} WHERE {check}")

    def __call__(self, session: Session, parameters: Parameters) -> list[Row]:
        target = self._target
        rows = self._lock(session, parameters) if self._lock else []
        if keys := target.keys_of(rows) if self._lock else target.keys(session, parameters):
            session.send(self._template.fill(session, {**parameters, "found": keys}))
        return [row[len(target.table.key) :] for row in rows] if self._returns else []


class Taking:
    def __init__(self, syntax: MysqlSyntax, take: Take) -> None:
        stops = f"CASE WHEN {take.stop} THEN 2 WHEN {take.stop_ahead} THEN 1 END"
        self._head = queries.plain(syntax, f"SELECT id, {stops} {take.head}")
        self._note_time = syntax.template(_NOTE_TIME)
        changes = take.changes.replace("{now}", _NOTED_TIME)
        update = f"UPDATE {take.table} SET {changes} WHERE id IN ids(:taken)"
        self._update = Update(syntax, tidy(f"{update} RETURNING {take.returning}"), True)

    def __call__(self, session: Session, parameters: Parameters) -> list[Row]:
        taken: list[int] = []
        session.with_next(self._note_time.fill(session, {}))
        for row_id, stop in self._head(session, parameters):
            if stop and (stop == 2 or len(taken) >= parameters["free"]):
                break
            taken.append(row_id)
        return self._update(session, {**parameters, "taken": taken})


class Moving:
    def __init__(self, syntax: MysqlSyntax, move: Move) -> None:
        given = f"{move.given} AS given"
        self._given = Given(given)
        self._target = Target(syntax, move.source, "id IN ids(:ids)", True)
        found = f"""
            FROM {given} STRAIGHT_JOIN {move.source} AS moved FORCE INDEX (PRIMARY)
            ON moved.id = given.{self._given.columns[0]} WHERE {move.condition}
        """
        self._lock = syntax.template(
            f"SELECT list_of(moved.id), {move.summary} {found} {{skip_locked}}"
        )
        self._copy = syntax.template(f"{move.insert} {found}")
        self._delete = syntax.template(f"DELETE {move.source} FROM {self._target.by_keys}")

    def __call__(self, session: Session, parameters: Parameters) -> list[Row]:
        # A range would lock the row that follows it.
        rows: list[Any] = [
            (row_id, row_id, *rest)
            for low, high, *rest in self._given.rows(parameters)
            for row_id in range(low, high + 1)
        ]
        name = self._given.parameter
        rows = _among(rows, self._target.keys(session, {"ids": [row[0] for row in rows]}))
        [(moved, *summary)] = session.send(self._lock.fill(session, {**parameters, name: rows}))
        if moved:
            keys = msgspec.json.decode(moved)
            values = {**parameters, name: _among(rows, keys), "found": keys}
            session.send(self._copy.fill(session, values), self._delete.fill(session, values))
        return [tuple(summary)]


def _among(rows: list[Any], keys: Sequence[int]) -> list[Any]:
    wanted = set(keys)
    return rows if len(wanted) == len(rows) else [row for row in rows if row[0] in wanted]
