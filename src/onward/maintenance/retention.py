"""Removing the finished jobs that are past their retention, and that nothing needs any more."""

from functools import cache

import msgspec

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.batches import dependencies
from onward.engine.lifecycle import batch_actions, delete
from onward.engine.store import live_jobs
from onward.engine.workflows import children
from onward.records import State

#: The jobs in one state, or with None those that have a retention of their own.
Group = State | None


def _reported_on(batch_id: str) -> str:
    # A failed callback may yet be retried, and will then read its batch.
    return f"""
        (SELECT true FROM onward_jobs WHERE reports_on = {batch_id} LIMIT 1) IS NOT NULL
        OR (SELECT true FROM onward_history AS callback
            WHERE callback.reports_on = {batch_id} AND concat(callback.state, '') = 'failed' LIMIT 1
        ) IS NOT NULL
    """


def _awaited(kind: str, parent_id: str) -> str:
    # A dependant may yet be retried or brought back, and will then read its parents' results.
    return f"""(
        SELECT true FROM onward_links WHERE parent_id = {parent_id} AND kind = '{kind}'
        AND ((SELECT true FROM onward_jobs WHERE id = waiter_id)
             OR (SELECT it.state = 'failed' OR (it.behind_failure AND met)
                 FROM onward_history AS it WHERE it.id = waiter_id))
        LIMIT 1
    ) IS NOT NULL"""


@cache
def _old_jobs(state: Group) -> Sql:
    """The oldest jobs of a group, as one row of lists. `sweep_jobs` names them."""
    time, condition, is_due = "keep_until", "keep_until IS NOT NULL", "true"
    if state:
        time, condition, is_due = "finished_at", f"state = '{state}'", "keep_until IS NULL"
        condition += "" if state is State.SUCCEEDED else " AND state <> 'succeeded'"
    return Sql(f"""
        WITH old AS MATERIALIZED (
            SELECT id, {time} AS since, batch_id, {is_due} AND NOT behind_failure AS is_due
            FROM onward_history WHERE {condition} AND {time} >= :since AND {time} < :cutoff
            ORDER BY {time} LIMIT :limit
        )
        SELECT max(since), list_of(id), list_of(id, is_due),
               list_of(id, since = (SELECT max(since) FROM old)),
               list_of(id, batch_id IS NOT NULL), list_of(batch_id, batch_id IS NOT NULL)
        FROM old
    """)


AWAITED_JOBS = Sql(
    f"SELECT job FROM rows(:ids, job bigint) AS given WHERE {_awaited('job', 'job')}"
)
BATCH_NEEDS = Sql(f"""
    SELECT id, parent_id,
           state <> 'finished' OR {_reported_on("batch.id")} OR {_awaited("batch", "batch.id")}
    FROM onward_batches AS batch WHERE id IN ids(:ids)
""")
OLD_BATCHES = Sql("""
    SELECT id, finished_at < :cutoff
        AND (SELECT true FROM onward_jobs WHERE batch_id = batch.id LIMIT 1) IS NULL
        AND (SELECT true FROM onward_history WHERE batch_id = batch.id LIMIT 1) IS NULL
        AND (SELECT true FROM onward_history WHERE reports_on = batch.id LIMIT 1) IS NULL
        AND (SELECT true FROM onward_batches WHERE parent_id = batch.id LIMIT 1) IS NULL,
        created_at < :cutoff
    FROM onward_batches AS batch WHERE state = 'finished' AND id > :after
    ORDER BY id LIMIT :limit {skip_locked}
""")

#: How far a sweep has come in one group: a time, and the jobs of exactly that time that it has
#: seen and kept. An offset would not do, since somebody else may delete them meanwhile.
Cursor = tuple[float, frozenset[int]]
START: Cursor = (0.0, frozenset())


def sweep_jobs(
    tx: Transaction,
    cutoffs: dict[Group, float],
    limit: int,
    cursors: dict[Group, Cursor],
    *,
    skip: bool = False,
) -> tuple[int, dict[Group, Cursor]]:
    """Delete up to `limit` old jobs, or with `skip` step over them.

    Returns the number deleted, and where to go on.
    """
    deleted = 0
    remaining = dict(cursors)
    for state, (since, passed) in cursors.items():
        bounds = {"since": since, "cutoff": cutoffs[state], "limit": len(passed) + limit}
        [(last, *lists)] = tx.execute(_old_jobs(state), bounds)
        found, due, latest, members, batch_ids = (msgspec.json.decode(it or "[]") for it in lists)
        new = set(found) - passed
        if len(new) > limit:
            # Some of the kept jobs are gone, so the query found over `limit` new ones. Ask again.
            remaining[state] = since, passed.intersection(found)
            break
        old = [] if skip else [job_id for job_id in due if job_id in new]
        unneeded = _unneeded(tx, state, old, dict(zip(members, batch_ids, strict=True)))
        deleted += delete.purge(tx, unneeded)
        if len(new) == limit:
            remaining[state] = last, frozenset(latest).difference(unneeded.ids)
            break
        del remaining[state]
        limit -= len(new)
    return deleted, remaining


def _unneeded(
    tx: Transaction, state: Group, old: list[int], batch_of: dict[int, int]
) -> delete.Finished:
    if needed := needed_batches(tx, set(batch_of.values())):
        old = [job_id for job_id in old if batch_of.get(job_id) not in needed]
    # Locked first, so that no dependant can appear after the check.
    free = delete.lock_finished(tx, old, delete.LOCK_FREE_FINISHED)
    awaited = set(tx.column(AWAITED_JOBS, {"ids": free.watched}) if free.watched else ())
    awaited |= children.needed(tx, free.watched)
    if state in (State.FAILED, None):
        awaited.update(free.holding_keys)
        # An unfinished job may wait for it through members that were cancelled behind it.
        for job_id in set(free.watched) - awaited:
            if live_jobs.claims(tx, dependencies.descendants(tx, "job", [job_id])):
                awaited.add(job_id)
    return free.without(awaited) if awaited else free


def needed_batches(tx: Transaction, batch_ids: set[int]) -> set[int]:
    """Those that are unfinished, or have a callback or dependant to come, or are nested in one."""
    parents: dict[int, int | None] = {}
    needed = set()
    unknown = set(batch_ids)
    while unknown:
        rows = tx.execute(BATCH_NEEDS, {"ids": list(unknown)})
        parents |= {batch_id: parent_id for batch_id, parent_id, _ in rows}
        needed |= {batch_id for batch_id, _, is_needed in rows if is_needed}
        unknown = {parent_id for _, parent_id, _ in rows if parent_id and parent_id not in parents}
    # A parent is always older than its child.
    for child in sorted(parents):
        if parents[child] in needed:
            needed.add(child)
    return needed


def sweep_batches(tx: Transaction, cutoff: float, limit: int, after: int) -> int | None:
    """Remove old finished batches that have no job left. Returns where to go on, if anywhere."""
    rows = tx.execute(OLD_BATCHES, {"cutoff": cutoff, "limit": limit, "after": after})
    empty = {batch_id for batch_id, is_empty, _ in rows if is_empty}
    if unneeded := empty - needed_batches(tx, empty):
        batch_actions.remove(tx, list(unneeded))
    return rows[-1][0] if len(rows) == limit and rows[-1][2] else None
