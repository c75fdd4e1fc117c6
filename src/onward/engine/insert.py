"""Storing calls as jobs: new rows, or the existing jobs that hold their keys."""

from collections.abc import Collection, Sequence
from operator import attrgetter
from typing import Any, cast

from msgspec.structs import replace

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.format1_keys import is_upgraded
from onward.engine.limits import permits, wait_queues
from onward.engine.store import live_jobs, payloads, queries, rows, wakeups
from onward.events import JobEvent
from onward.records import JobRecord
from onward.tasks.call import Call

Key = tuple[str | None, str | None]
NO_KEY: Key = (None, None)
_key_of = attrgetter("unique_key", "debounce_key")

_HOLDERS = """
    SELECT {column}, id, watched AND NOT shared FROM onward_jobs
    WHERE {column} IN texts(:keys) {locking}
"""
UNIQUE_HOLDERS = Sql(_HOLDERS.format(column="unique_key", locking=""))
LOCK_UNIQUE_HOLDERS = Sql(_HOLDERS.format(column="unique_key", locking="{lock}"))
LOCK_DEBOUNCE_HOLDERS = Sql(_HOLDERS.format(column="debounce_key", locking="{lock}"))
SHARE = Sql("UPDATE onward_jobs SET shared = true WHERE id IN ids(:ids) AND NOT shared")
CHILDREN = Sql("SELECT child_id FROM onward_children WHERE child_id IN ids(:ids) AND owned")
SUPERSEDE = Sql("""
    UPDATE onward_jobs
    SET task = given.task, args = given.args, queue = given.queue, priority = given.priority,
        gates = given.gates, meta = given.meta, once = given.once,
        expires = given.expires, options = given.options, secret_keys = given.secret_keys,
        fair_key = given.fair_key, weight = given.weight, line = given.line, woken_at = 0,
        run_at = coalesce(given.run_at, {now} + given.delay),
        state = CASE WHEN blockers > 0 THEN 'blocked' ELSE 'scheduled' END
    FROM rows(:rows, id bigint, task text, args text, queue text, priority integer, gates text,
              meta text, once boolean, expires double precision, options text,
              run_at double precision, delay double precision,
              fair_key text, weight double precision, secret_keys text, line text) AS given
    WHERE same_row(onward_jobs, given.id)
""")


def insert(
    tx: Transaction, calls: Sequence[Call], shared: dict[str, Any], each: dict[str, Sequence[Any]]
) -> list[JobRecord]:
    """A job for each call. `shared` and `each` are further columns, as for `rows.write`."""
    # A job with a `line` is slower to claim, so options alone get one only where format 1 may be.
    needs_line = any(it.fair_key or it.ordered_key or it.secret_keys for it in calls)
    if needs_line or (any(it.options or it.expires for it in calls) and is_upgraded(tx)):
        each = {**each, "line": wait_queues.for_new(calls)}
    if any(call.unique_key or call.debounce_key for call in calls):
        records = _insert_keyed(tx, calls, shared, each)
    else:
        records = rows.write(tx, calls, shared, each)  # type: ignore[assignment]
    if "job_enqueued" in tx.context.events.heard:
        tx.events += [
            JobEvent("job_enqueued", job.id, job.task, job.queue)
            for job in records
            if not job.duplicate
        ]
    return records


def _insert_keyed(
    tx: Transaction, calls: Sequence[Call], shared: dict[str, Any], each: dict[str, Sequence[Any]]
) -> list[JobRecord]:
    keys = list(map(_key_of, calls))
    if len(set(keys)) == len(keys):
        return _store_distinct(tx, calls, shared, each)
    # Calls with one key become one job, at the position of the first.
    firsts: dict[Key, int] = {}
    indexes = []
    merged: dict[int, Call] = {}
    for index, (call, key) in enumerate(zip(calls, keys, strict=True)):
        first = index if key == NO_KEY else firsts.setdefault(key, index)
        indexes.append(first)
        if first == index or call.debounce_key:
            merged[first] = call
    stored = _store_distinct(tx, list(merged.values()), shared, _at(each, merged))
    found = dict(zip(merged, stored, strict=True))
    return [
        found[first] if first == index else replace(found[first], duplicate=True)
        for index, first in enumerate(indexes)
    ]


def _at(each: dict[str, Sequence[Any]], indexes: Collection[int]) -> dict[str, Sequence[Any]]:
    return {name: [values[index] for index in indexes] for name, values in each.items()}


def _store_distinct(
    tx: Transaction, calls: Sequence[Call], shared: dict[str, Any], each: dict[str, Sequence[Any]]
) -> list[JobRecord]:
    jobs = rows.write(tx, calls, shared, each)
    while refused := {index: calls[index] for index, job in enumerate(jobs) if job is None}:
        for index, holder in _merge_into_holders(tx, refused, shared).items():
            jobs[index] = holder
            del refused[index]
        # A holder may finish or start between the insert and the lookup, which frees its key.
        if refused:
            written = rows.write(tx, list(refused.values()), shared, _at(each, refused))
            for index, job in zip(refused, written, strict=True):
                jobs[index] = job
    return cast(list[JobRecord], jobs)


def _merge_into_holders(
    tx: Transaction, calls: dict[int, Call], columns: dict[str, Any]
) -> dict[int, JobRecord]:
    """The unfinished job that holds each call's key. A debounced one takes the new arguments."""
    unique = {call.unique_key: index for index, call in calls.items() if call.unique_key}
    debounced = {call.debounce_key: index for index, call in calls.items() if call.debounce_key}
    in_batch = columns.get("batch_id") is not None
    holders, watched = _holders(tx, LOCK_UNIQUE_HOLDERS if in_batch else UNIQUE_HOLDERS, unique)
    superseded, also_watched = _holders(tx, LOCK_DEBOUNCE_HOLDERS, debounced)
    watched += also_watched
    if superseded:
        _supersede(tx, {job_id: calls[index] for job_id, index in superseded.items()})
    holders |= superseded
    jobs = queries.get_many(tx, holders)
    # A holder that belongs to a batch or a parent is marked as shared (see shared_jobs.py), unless
    # the caller is a batch or a waiting parent too. Those link themselves to the job instead.
    wanted = [] if in_batch else [job.id for job in jobs if job.batch_id]
    if watched and not columns.get("watched"):
        wanted += tx.column(CHILDREN, {"ids": watched})
    if wanted:
        # This may wait for their batch or their parent to be cancelled, so read again.
        tx.execute(SHARE, {"ids": wanted})
        jobs = queries.get_many(tx, holders)
    return {holders[job.id]: replace(job, duplicate=True) for job in jobs if not job.finished_at}


def _holders(
    tx: Transaction, statement: Sql, indexes: dict[str, int]
) -> tuple[dict[int, int], list[int]]:
    """Each holder with the index of its key, and the holders that may be unshared children."""
    found = tx.execute(statement, {"keys": sorted(indexes)}) if indexes else []
    return {it: indexes[key] for key, it, _ in found}, [it for _, it, watched in found if watched]


def _supersede(tx: Transaction, newer: dict[int, Call]) -> None:
    ready = [job.limits for job in live_jobs.lock(tx, newer) if job.state == "ready"]
    permits.release(tx, ready, ran=False)
    replacements = [
        (
            job_id,
            call.task,
            call.payload,
            call.queue,
            call.priority,
            call.limits,
            call.meta,
            call.once,
            call.expires,
            call.options,
            call.run_at,
            call.delay,
            call.fair_key,
            call.weight,
            call.secret_keys,
            rows.NOT_WAITING if wait_queues.needs_format2(call) else None,
        )
        for job_id, call in newer.items()
    ]
    tx.execute(SUPERSEDE, {"rows": replacements})
    payloads.remove(tx, newer)
    tx.signal(wakeups.LOOK)
