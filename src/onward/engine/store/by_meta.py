"""Finding jobs by their `meta`.

The databases' JSON functions disagree, and refuse some keys and strings. So SQL only narrows the
jobs down by their text, and the values are compared here.
"""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.store import queries
from onward.engine.store.queries import Filter
from onward.tasks.call import as_text
from onward.tasks.checks import MAX_ID

ROWS_AT_ONCE = 1_000
_LONGEST_PATTERN = 200
META = Sql("""
    SELECT id, meta FROM onward_jobs WHERE id IN ids(:ids)
    UNION ALL SELECT id, meta FROM onward_history WHERE id IN ids(:ids)
""")


def matches(
    tx: Transaction,
    matching: Filter,
    meta: dict[str, Any],
    condition: str = "true",
    parameters: dict[str, Any] | None = None,
) -> Iterator[int]:
    """The ids of the jobs whose meta has each of these keys with an equal value, newest first."""
    condition = f"{matching.condition} AND {condition} AND meta LIKE :meta ESCAPE '!'"
    statement = queries.newest_statement(matching.tables, f"{condition} AND id < :next", "id, meta")
    text = max((f"{as_text(key)}:{_beginning(value)}" for key, value in meta.items()), key=len)
    given = {**matching.parameters, **(parameters or {}), "limit": ROWS_AT_ONCE, "next": MAX_ID}
    given["meta"] = containing(text[:_LONGEST_PATTERN])
    while True:
        rows = sorted(tx.execute(statement, given), reverse=True)[:ROWS_AT_ONCE]
        yield from (job_id for job_id, stored in rows if _has(stored, meta))
        if len(rows) < ROWS_AT_ONCE:
            return
        given["next"] = rows[-1][0]


def among(tx: Transaction, job_ids: list[int], meta: dict[str, Any]) -> list[int]:
    """Those of these jobs that match."""
    return [job_id for job_id, stored in tx.execute(META, {"ids": job_ids}) if _has(stored, meta)]


def _has(stored: str | None, meta: dict[str, Any]) -> bool:
    its = msgspec.json.decode(stored or "{}")
    return all(key in its and _is_equal(its[key], value) for key, value in meta.items())


def containing(text: str) -> str:
    """A pattern for `LIKE ... ESCAPE '!'`."""
    return "%" + re.sub("[!%_]", r"!\g<0>", text) + "%"


def _beginning(value: Any) -> str:
    """What the JSON of every equal value begins with."""
    if type(value) in (int, float):
        return str(int(value)) if 1 <= abs(value) < 1e15 else ""
    return "" if isinstance(value, list | dict) else as_text(value)


def _is_equal(one: Any, other: Any) -> bool:
    """As in JSON, where 1 is 1.0 but not true."""
    if one != other:
        return False
    if isinstance(one, dict):
        return all(_is_equal(value, other[key]) for key, value in one.items())
    if isinstance(one, list):
        return all(map(_is_equal, one, other))
    return isinstance(one, bool) == isinstance(other, bool)
