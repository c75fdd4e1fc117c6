"""Stored changes. A part is removed in the commit that changes its jobs, so none is changed twice.

Whoever applies a change locks its row first, so several that try at once take turns.
"""

from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.changes.effects import Effects
from onward.engine.changes.jobs import Rule
from onward.engine.changes.result import ChangeResult
from onward.engine.changes.targets import Part
from onward.errors import ChangeNotFound, InvalidArgument
from onward.records import State
from onward.tasks.call import Reference, as_text

KEPT_FOR = 86_400.0
#: Longer, since a change's first parts are stored some time before it.
PARTS_KEPT_FOR = KEPT_FOR + 3_600

CREATE = Sql("""
    INSERT INTO onward_changes (id, created_at, definition) VALUES (:id, {now}, :definition)
    ON CONFLICT DO NOTHING
""")
_READ = "SELECT definition, result FROM onward_changes WHERE id = :id"
READ, LOCK = Sql(_READ), Sql(_READ + " {lock}")
SET_RESULT = Sql("UPDATE onward_changes SET result = :result WHERE id = :id")
ADD_PART = Sql("""
    INSERT INTO onward_change_targets (list_id, position, created_at, jobs)
    VALUES (:list, :position, {now}, :jobs)
""")
FIRST_PART = Sql("""
    SELECT position, jobs FROM onward_change_targets WHERE list_id = :list
    ORDER BY position LIMIT 1
""")
_AT = "WHERE list_id = :list AND position = :position"
READ_PART = Sql(f"SELECT jobs FROM onward_change_targets {_AT}")
SET_PART = Sql(f"UPDATE onward_change_targets SET jobs = :jobs {_AT}")
REMOVE_PART = Sql(f"DELETE FROM onward_change_targets {_AT}")
REMOVE_PARTS = Sql("DELETE FROM onward_change_targets WHERE list_id = :list")
FORGET = Sql("DELETE FROM onward_changes WHERE created_at < {now} - :age")
FORGET_PARTS = Sql("DELETE FROM onward_change_targets WHERE created_at < {now} - :age")


class Definition(msgspec.Struct, frozen=True, omit_defaults=True):
    rule: Rule
    #: The number under which its parts are stored.
    list_id: int
    filters: dict[str, Any]
    states: dict[State, int]
    sample: list[int]
    left_out: dict[str, int]
    effects: Effects
    #: For a change of a batch: which, how many are nested in it, and how many members it has had.
    batch: Reference | None = None
    nested: int = 0
    size: int = 0


def create(tx: Transaction, key: str, definition: object) -> None:
    """Does nothing if there is a change with this key."""
    tx.execute(CREATE, {"id": key, "definition": as_text(definition)})


def get(tx: Transaction, key: str, statement: Sql = READ) -> tuple[Definition, ChangeResult | None]:
    for definition, result in tx.execute(statement, {"id": key}):
        try:
            known = msgspec.json.decode(definition, type=Definition)
        except msgspec.ValidationError:
            break  # The row is one of `lock_bare`.
        return known, result and msgspec.json.decode(result, type=ChangeResult)
    raise ChangeNotFound(f"there is no change {key!r}; a change is kept for a day")


def lock(tx: Transaction, key: str) -> ChangeResult | None:
    """Returns what has been done so far."""
    return get(tx, key, LOCK)[1]


def lock_bare(tx: Transaction, key: str, about: object) -> str | None:
    """Lock a key that only keeps something from being done twice. Returns its result, if any."""
    create(tx, key, about)
    [(definition, result)] = tx.execute(LOCK, {"id": key})
    if definition != as_text(about):
        raise InvalidArgument(f"the key {key!r} belongs to another change")
    return result  # type: ignore[no-any-return]


def set_result(tx: Transaction, key: str, result: object) -> None:
    tx.execute(SET_RESULT, {"id": key, "result": as_text(result)})


def add_parts(tx: Transaction, list_id: int, parts: list[tuple[int, Part]]) -> None:
    for position, part in parts:
        tx.execute(ADD_PART, {"list": list_id, "position": position, "jobs": as_text(part)})


def first_part(tx: Transaction, list_id: int) -> tuple[int, Part] | None:
    for position, text in tx.execute(FIRST_PART, {"list": list_id}):
        return position, msgspec.json.decode(text, type=Part)
    return None


def take(tx: Transaction, list_id: int, position: int, job_ids: Collection[int]) -> Part:
    """Remove these jobs from a part of a locked change. Returns those that were still in it."""
    at = {"list": list_id, "position": position}
    for text in tx.column(READ_PART, at):
        part = msgspec.json.decode(text, type=Part)
        rest = part.only(set(part.ids).difference(job_ids))
        tx.execute(SET_PART if rest.ids else REMOVE_PART, at | {"jobs": as_text(rest)})
        return part.only(job_ids)
    return Part([], set(), 0)


def take_all(tx: Transaction, list_id: int) -> Iterator[Part]:
    while first := first_part(tx, list_id):
        tx.execute(REMOVE_PART, {"list": list_id, "position": first[0]})
        yield first[1]


def remove_parts(tx: Transaction, list_id: int) -> None:
    tx.execute(REMOVE_PARTS, {"list": list_id})


def forget_old(tx: Transaction) -> None:
    tx.execute(FORGET, {"age": KEPT_FOR})
    tx.execute(FORGET_PARTS, {"age": PARTS_KEPT_FOR})
