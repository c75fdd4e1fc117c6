"""Queries: plain ones, those that lock, and `Probes`."""

import re
from collections.abc import Callable

from onward.database.mysql.locking import LOCK, SKIP_LOCKED, Given, Target, clauses
from onward.database.mysql.session import Session, in_parts
from onward.database.mysql.syntax import MysqlSyntax, Template
from onward.database.sql import Parameters, Probes, Row, Walk, outline, split

Plan = Callable[[Session, Parameters], list[Row]]

#: The server's time to plan a union grows faster than the number of its parts.
MOST_COPIES = 100


def plain(syntax: MysqlSyntax, text: str, waits: bool = True) -> Plan:
    template = syntax.template(text, waits)
    return lambda session, parameters: session.send(template.fill(session, parameters))


def query(syntax: MysqlSyntax, text: str, waits: bool) -> Plan:
    if not (lock := LOCK.search(text)):
        template = syntax.template(text)
        return lambda session, parameters: session.read(template.fill(session, parameters))
    start = _start_of_block(text, lock.start())
    if text[:start].endswith("each("):
        return plain(syntax, f"{LOCK.sub('', text)} {lock[0]}", waits)
    _, columns, table, where = clauses(text[start : lock.end()], "SELECT", "FROM", "WHERE")
    if lock[0] == SKIP_LOCKED and (" " in table or text.startswith("WITH")):
        return plain(syntax, text, waits)
    return Target(syntax, table, where, waits).query(columns, (text[:start], text[lock.end() :]))


def _start_of_block(text: str, at: int) -> int:
    """Where the innermost brackets around this place begin."""
    depth = 0
    for start in range(at, 0, -1):
        depth += {")": 1, "(": -1}.get(text[start - 1], 0)
        if depth < 0:
            return start
    return 0


class Copies:
    """A query for each of some rows, with the row's values in place of `given.name`."""

    def __init__(self, syntax: MysqlSyntax, text: str, columns: list[str]) -> None:
        self._names = [f"given_{name}" for name in columns]
        self._template = syntax.template(f"({_flattened(text).replace('given.', ':given_')})")

    def __call__(self, session: Session, parameters: Parameters, rows: list[Row]) -> list[Row]:
        texts = list(self._template.fill_each(session, parameters, self._names, rows))
        found = []
        for start in range(0, len(texts), MOST_COPIES):
            some = texts[start : start + MOST_COPIES]
            found += in_parts(some, lambda part: session.read(" UNION ALL ".join(part)))
        return found


def _flattened(text: str) -> str:
    """Without derived tables, where it can do without. Each costs more than the probe itself."""
    select, *rest = split(text, r"\bFROM \( +\) AS given\b")
    if rest == [""]:
        return select
    if len(rest) != 1 or not (each := re.match(r"each\( +\)(?: WHERE |$)", outline(rest[0]))):
        return text
    end = each[0].index(")")
    name, _, query = rest[0][len("each(") : end].partition(",")
    _, table, where, order = clauses(query, "FROM", "WHERE", "ORDER BY")
    # What follows is a condition on the given row alone.
    condition = " AND ".join(filter(None, [where, rest[0][each.end() :]]))
    return f"{select} FROM {table} AS {name} WHERE {condition} ORDER BY {order}" if order else text


def probes(syntax: MysqlSyntax, statement: Probes) -> Plan:
    if statement.walks:
        return _Walking(syntax, statement)
    return _for_each_given(syntax, statement.query)


def _for_each_given(syntax: MysqlSyntax, text: str) -> Plan:
    if not Given.is_in(text):
        return query(syntax, text, True)
    given, (text, order) = Given(text), clauses(text, "ORDER BY")
    copies = Copies(syntax, Given.as_one_row(text), given.columns)

    def run(session: Session, parameters: Parameters) -> list[Row]:
        rows = given.rows(parameters)
        found = copies(session, parameters, rows) if rows else []
        return sorted(found)[: parameters["limit"]] if order else found

    return run


class _Walking:
    """Takes each step of the walks by itself, and gives their rows to the query as constants."""

    def __init__(self, syntax: MysqlSyntax, statement: Probes) -> None:
        self._walks = [(walk, *_steps(syntax, walk)) for walk in statement.walks]
        self._query: Template = syntax.template(statement.query)

    def __call__(self, session: Session, parameters: Parameters) -> list[Row]:
        tables = []
        for walk, start, step in self._walks:
            found, rows = [], start(session, parameters)
            while rows := [row for row in rows if row[0] is not None]:
                found += rows
                rows = step(session, parameters, rows)
            selects = [f"SELECT {', '.join(map(session.literal, row))}" for row in found]
            nothing = f"SELECT {re.sub(r'[^,]+', 'NULL', walk.columns)} FROM DUAL WHERE false"
            tables.append(
                f"{walk.name} ({walk.columns}) AS ({' UNION ALL '.join(selects) or nothing})"
            )
        return session.read(f"WITH {', '.join(tables)} {self._query.fill(session, parameters)}")


def _steps(syntax: MysqlSyntax, walk: Walk) -> tuple[Plan, Copies]:
    step = walk.step.replace(f"FROM {walk.name} AS given", "FROM (SELECT 1) AS given")
    return _for_each_given(syntax, walk.start), Copies(syntax, step, split(walk.columns))
