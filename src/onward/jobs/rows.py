"""Writes new jobs' rows, in one statement however many there are."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any

from msgspec.structs import astuple

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.jobs import messages
from onward.jobs.records import JobRecord
from onward.tasks.call import Call

# Jobs with larger arguments are not claimed ahead, which bounds a worker's memory.
LIGHT_PAYLOAD = 32_000

_TYPES = {
    "task": "text",
    "args": "text",
    "queue": "text",
    "priority": "integer",
    "delay": "double precision",
    "run_at": "double precision",
    "once": "boolean",
    "meta": "text",
    "unique_key": "text",
    "debounce_key": "text",
    "gates": "text",
    "light": "boolean",
    "line": "text",
    "blockers": "integer",
    "batch_id": "bigint",
    "reports_on": "bigint",
    "token": "bigint",
}
_CALL_COLUMNS = tuple("args" if field == "payload" else field for field in Call.__struct_fields__)


def write(
    tx: Transaction, calls: Sequence[Call], shared: dict[str, Any], each: dict[str, Sequence[Any]]
) -> list[JobRecord | None]:
    """A record for each call, or None where an unfinished job holds its key.

    `shared` has further columns with one value, and `each` those with a value for each call.
    No two calls may have the same key.
    """
    count = len(calls)
    columns = dict(zip(_CALL_COLUMNS, zip(*map(astuple, calls), strict=True), strict=True), **each)
    del columns["after"]
    columns["light"] = [
        len(call.payload) < LIGHT_PAYLOAD and not (call.once or call.gates) for call in calls
    ]
    # What all rows share is sent once, and what is null not at all.
    same = {name: value for name, value in shared.items() if value is not None}
    varying = {}
    for name, values in columns.items():
        if count > 1 and (name == "args" or values.count(values[0]) < count):
            varying[name] = values
        elif values[0] is not None:
            same[name] = values[0]

    statement = _statement(tuple(same), tuple(varying))
    same["signal"] = signal = _signal(columns, same)
    if varying:
        lists = list(varying.values())
        same["rows"] = lists[0] if len(lists) == 1 else list(zip(*lists, strict=True))
    returned = sorted(tx.execute(statement, same))
    tx.signal(signal)
    if not returned:
        return [None] * count

    # Ids rise in the order of the calls.
    ids: list[int | None] = [row[0] for row in returned]
    if len(returned) < count:
        stored = {row[3:] for row in returned}
        new = iter(ids)
        ids = [next(new) if (c.unique_key, c.debounce_key) in stored else None for c in calls]
    now, token, batch_id = returned[0][1], shared.get("token"), shared.get("batch_id")
    records: list[JobRecord | None] = []
    extras = each.get("blockers", repeat(0)), each.get("reports_on", repeat(None))
    for job_id, call, blockers, reports_on in zip(ids, calls, *extras, strict=False):
        run_at = now + call.delay if call.run_at is None else call.run_at
        state = "blocked" if blockers else "scheduled" if run_at > now else "ready"
        records.append(
            None
            if job_id is None
            else JobRecord(
                job_id,
                call.task,
                call.queue,
                state,
                call.priority,
                call.payload,
                now,
                run_at,
                token,
                batch_id,
                reports_on,
                call.unique_key,
                call.meta,
            )
        )
    return records


def _signal(columns: dict[str, Sequence[Any]], same: dict[str, Any]) -> str:
    if "queue" not in same or "delay" not in same or any(columns["run_at"]):
        return messages.LOOK
    if same["delay"]:
        return messages.due_in(same["delay"])
    return messages.ready(same["queue"], max(columns["priority"]))


@lru_cache(maxsize=512)
def _statement(same: tuple[str, ...], varying: tuple[str, ...]) -> Sql:
    values = {name: f"CAST(:{name} AS {_TYPES[name]})" for name in same}
    values |= {name: f"given.{name}" for name in varying}
    run_at = f"coalesce({values.get('run_at', 'NULL')}, {{now}} + {values.pop('delay')})"
    values |= {
        "created_at": "{now}",
        "run_at": run_at,
        "state": f"""CASE WHEN {values.get("blockers", 0)} > 0 THEN 'blocked'
                          WHEN {run_at} > {{now}} THEN 'scheduled' ELSE 'ready' END""",
    }
    typed = ", ".join(f"{name} {_TYPES[name]}" for name in varying)
    has_keys = "unique_key" in values or "debounce_key" in values
    return Sql(f"""
        INSERT INTO onward_jobs ({", ".join(values)})
        SELECT {", ".join(values.values())} {f"FROM rows(:rows, {typed}) AS given" if typed else ""}
        {"WHERE true ON CONFLICT DO NOTHING" if has_keys else ""}
        RETURNING id, created_at, {{signal}} {", unique_key, debounce_key" if has_keys else ""}
    """)
