"""Inserts the rows of any number of new jobs in one statement. Large arguments take another."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat
from operator import itemgetter
from typing import Any

from msgspec.structs import astuple

from onward.database.sql import Row, Sql
from onward.database.transaction import Transaction
from onward.engine.store import payloads, wakeups
from onward.engine.store.payloads import APART, LONGEST_INLINE
from onward.records import JobRecord
from onward.tasks.call import Call

# Only `light` jobs are prefetched. Leaving out larger arguments bounds a worker's memory.
LIGHT_PAYLOAD = 32_000
#: Workers of format 1 claim only jobs with no `line`. So a job with newer options always has one:
#: this, unless it is in a wait queue.
NOT_WAITING = "-"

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
    "expires": "double precision",
    "options": "text",
    "tick": "double precision",
    "light": "boolean",
    "line": "text",
    "fair_key": "text",
    "secret_keys": "text",
    "weight": "double precision",
    "ordered_key": "text",
    "skips": "boolean",
    "blockers": "integer",
    "batch_id": "bigint",
    "reports_on": "bigint",
    "token": "bigint",
    "watched": "boolean",
}
_KEYS = frozenset(("unique_key", "debounce_key"))
_NOTHING = repeat(None)
_CALL_COLUMNS = tuple(
    "args" if name == "payload" else name for name in Call.__struct_encode_fields__
)


def write(
    tx: Transaction, calls: Sequence[Call], shared: dict[str, Any], each: dict[str, Sequence[Any]]
) -> list[JobRecord | None]:
    """A record for each call, or None where an unfinished job holds its key.

    `shared` has further columns with one value, and `each` those with a value for each call.
    No two calls may have the same key.
    """
    # What all rows share is sent once, and what is null, zero or false not at all.
    given = {name: value for name, value in shared.items() if value}
    varying = {}
    if len(calls) == 1:
        [call] = calls
        given |= {name: value for name, value in zip(_CALL_COLUMNS, astuple(call)) if value}  # noqa: B905
        given["light"] = _is_light(call)
        if has_large := len(call.payload) > LONGEST_INLINE:
            given["args"] = APART
        for name, [value] in each.items():
            given[name] = value
    else:
        columns = _columns(calls) | each
        if has_large := max(map(len, columns["args"])) > LONGEST_INLINE:
            columns["args"] = [APART if len(it) > LONGEST_INLINE else it for it in columns["args"]]
        for name, values in columns.items():
            if name == "args" or values.count(values[0]) < len(calls):
                varying[name] = values
            elif values[0]:
                given[name] = values[0]
    given.pop("after", None)

    statement = _statement(tuple(given), tuple(varying))
    if varying:
        lists = list(varying.values())
        given["rows"] = lists[0] if len(lists) == 1 else list(zip(*lists, strict=True))
    signal = _signal(given, varying)
    if _KEYS.isdisjoint(given) and _KEYS.isdisjoint(varying):
        # None can be a duplicate. On MySQL, the signal can then go in the insert's round trip.
        tx.signal(signal)
    returned = tx.execute(statement, given)
    if not returned:
        return [None] * len(calls)
    tx.id = returned[0][2]
    tx.signal(signal)
    records = _records(calls, returned, shared, each)
    if has_large:
        stored = [(job.id, job.args) for job in records if job and len(job.args) > LONGEST_INLINE]
        payloads.store(tx, stored)
    return records


def _columns(calls: Sequence[Call]) -> dict[str, Sequence[Any]]:
    columns: dict[str, Sequence[Any]]
    columns = dict(zip(_CALL_COLUMNS, zip(*map(astuple, calls), strict=True), strict=True))
    del columns["after"]
    columns["light"] = list(map(_is_light, calls))
    return columns


def _is_light(call: Call) -> bool:
    return len(call.payload) < LIGHT_PAYLOAD and not (call.once or call.expires)


def _records(
    calls: Sequence[Call],
    returned: list[Row],
    shared: dict[str, Any],
    each: dict[str, Sequence[Any]],
) -> list[JobRecord | None]:
    # Ids rise in the order of the calls.
    ids = sorted(map(itemgetter(0), returned))
    if len(returned) < len(calls):
        stored = {row[3:] for row in returned}
        new = iter(ids)
        ids = [next(new) if (c.unique_key, c.debounce_key) in stored else None for c in calls]
    now, token, batch_id = returned[0][1], shared.get("token"), shared.get("batch_id")
    records: list[JobRecord | None] = []
    extras = each.get("blockers", _NOTHING), each.get("reports_on", _NOTHING)
    for job_id, call, blockers, reports_on in zip(ids, calls, *extras):  # noqa: B905
        run_at = call.run_at or now + call.delay
        state = "blocked" if blockers else "scheduled" if run_at > now else "ready"
        records.append(
            job_id
            and JobRecord(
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


def _signal(given: dict[str, Any], varying: dict[str, Sequence[Any]]) -> str:
    if "run_at" in given or "run_at" in varying or "queue" in varying or "delay" in varying:
        return wakeups.LOOK
    if "delay" in given:
        # A caller's transaction, which a token marks, may commit when much of the delay is over.
        return wakeups.LOOK if given.get("token") else wakeups.due_in(given["delay"])
    priority = max(varying["priority"]) if "priority" in varying else given.get("priority", 0)
    return wakeups.ready(given["queue"], priority)


@lru_cache(maxsize=512)
def _statement(same: tuple[str, ...], varying: tuple[str, ...]) -> Sql:
    values = {name: f"CAST(:{name} AS {_TYPES[name]})" for name in same}
    values |= {name: f"given.{name}" for name in varying}
    run_at = f"{{now}} + {values.pop('delay')}" if "delay" in values else "{now}"
    if "run_at" in values:
        run_at = f"coalesce({values['run_at']}, {run_at})"
    state = "'ready'"
    if run_at != "{now}":
        state = f"CASE WHEN {run_at} > {{now}} THEN 'scheduled' ELSE {state} END"
    if "blockers" in values:
        state = f"CASE WHEN {values['blockers']} > 0 THEN 'blocked' ELSE {state} END"
    if "line" in values:
        values["woken_at"] = f"CASE WHEN {values['line']} = '{NOT_WAITING}' THEN 0 END"
    values |= {"created_at": "{now}", "run_at": run_at, "state": state}
    typed = ", ".join(f"{name} {_TYPES[name]}" for name in varying)
    keys = sorted(_KEYS.intersection(values))
    # Naming the index spares each row a probe of the primary key.
    target = f"({keys[0]}) WHERE {keys[0]} IS NOT NULL" if len(keys) == 1 else ""
    text = f"""
        INSERT INTO onward_jobs ({", ".join(values)})
        SELECT {", ".join(values.values())} {f"FROM rows(:rows, {typed}) AS given" if typed else ""}
        {f"WHERE true ON CONFLICT {target} DO NOTHING" if keys else ""}
        RETURNING id, created_at, {{transaction_id}} {", unique_key, debounce_key" if keys else ""}
    """
    # A subquery is evaluated once, rather than for each row.
    return Sql(text.replace("{now}", "(SELECT {now})") if varying else text)
