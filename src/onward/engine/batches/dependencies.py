"""`after=`: jobs that wait for other jobs, or for batches. Each such wait is a link.

A parent is locked while it gains a dependant, so its end either comes first and is seen, or comes
after and sees the link. Only a job marked `watched` has links, so others end without the lookup.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

import msgspec

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.store import live_jobs, queries, wakeups
from onward.errors import BatchNotFound, JobNotFound, NotStored
from onward.tasks.call import Parents

Kind = Literal["job", "batch"]
Node = tuple[Kind, int]
#: A failed job is pending, since it can be retried.
ParentStatus = Literal["met", "pending", "cancelled"]

WATCH_LIVE = Sql("""
    UPDATE onward_jobs SET watched = true WHERE id IN ids(:ids) RETURNING id, token, 'pending'
""")
WATCH_FINISHED = Sql("""
    UPDATE onward_history SET watched = true WHERE id IN ids(:ids)
    RETURNING id, token, CASE WHEN state = 'succeeded' THEN 'met'
                              WHEN state = 'failed' OR behind_failure THEN 'pending'
                              ELSE 'cancelled' END
""")
LOCK_BATCHES = Sql("""
    SELECT id, token, CASE WHEN state <> 'finished' THEN 'pending'
                           WHEN failed + cancelled = 0 AND NOT called_off THEN 'met'
                           ELSE 'cancelled' END
    FROM onward_batches WHERE id IN ids(:ids) ORDER BY id DESC {lock}
""")
# A write that changes nothing. A lock alone would not stop a caller under REPEATABLE READ, which
# cannot see the new link, from finishing the batch.
WATCH_BATCHES = Sql("UPDATE onward_batches SET total = total WHERE id IN ids(:ids)")
LINK = Sql("""
    INSERT INTO onward_links (kind, parent_id, waiter_id, met)
    SELECT * FROM rows(:rows, kind text, parent_id bigint, waiter_id bigint, met boolean) AS given
    WHERE true ON CONFLICT DO NOTHING RETURNING parent_id
""")
_UNMET = "parent_id IN ids(:ids) AND kind = :kind AND NOT met"
#: Locks the links first, so that a worker does not wait for one that a caller holds.
LOCKED_UNMET = f"at_rows(SELECT {{row_id}} FROM onward_links WHERE {_UNMET} {{lock}})"
MEET = Sql(f"UPDATE onward_links SET met = true WHERE {LOCKED_UNMET} RETURNING waiter_id")
_MAY_STILL_RUN = """coalesce(
    (SELECT true FROM onward_jobs WHERE id = waiter_id),
    (SELECT behind_failure FROM onward_history WHERE id = waiter_id)
)"""
DESCENDANTS = Sql(f"""
    WITH RECURSIVE found (job) AS (
        SELECT waiter_id FROM onward_links WHERE {_UNMET} AND {_MAY_STILL_RUN}
        UNION
        SELECT waiter_id FROM found each(link, SELECT * FROM onward_links WHERE parent_id = job)
        WHERE kind = 'job' AND NOT met AND {_MAY_STILL_RUN}
    )
    SELECT job FROM found
""")
_AWAITED = "FROM onward_links WHERE waiter_id IN ids(:ids) AND kind <> 'guest' AND NOT met"
LOCK_AWAITED = Sql(f"SELECT waiter_id, kind, parent_id {_AWAITED} {{lock}}")
UNLINK_AWAITED = Sql(f"DELETE {_AWAITED}")
SET_BLOCKERS = Sql("""
    UPDATE onward_jobs
    SET blockers = given.remaining,
        run_at = CASE WHEN given.remaining = 0 AND run_at < {now} THEN {now} ELSE run_at END,
        state = CASE WHEN given.remaining > 0 THEN 'blocked'
                     WHEN run_at > {now} THEN 'scheduled' ELSE 'ready' END
    FROM rows(:rows, id bigint, remaining integer) AS given
    WHERE same_row(onward_jobs, given.id)
    RETURNING onward_jobs.state, onward_jobs.queue
""")


class Wait(msgspec.Struct):
    """The parents of one job."""

    parents: dict[Node, ParentStatus] = msgspec.field(default_factory=dict)

    @property
    def blockers(self) -> int:
        return sum(status != "met" for status in self.parents.values())

    @property
    def has_cancelled_parent(self) -> bool:
        return "cancelled" in self.parents.values()


def look_up(tx: Transaction, wanted: Sequence[Parents | None]) -> list[Wait]:
    """Lock the parents of some new jobs, and say what each job has to wait for."""
    distinct = set(filter(None, wanted))
    known = _lock_parents(
        tx,
        {job_id for parents in distinct for job_id, _ in parents.jobs},
        {batch_id for parents in distinct for batch_id, _ in parents.batches},
    )
    waits: dict[Parents | None, Wait] = {None: Wait()}
    for parents in distinct:
        wait = waits[parents] = Wait()
        groups: dict[Kind, Sequence[tuple[int, int | None]]]
        groups = {"job": parents.jobs, "batch": parents.batches}
        for kind, references in groups.items():
            for parent_id, token in references:
                stored_token, status = known.get((kind, parent_id), (None, None))
                if status is None or token not in (None, stored_token):
                    raise _missing(kind, parent_id)
                wait.parents[kind, parent_id] = status
    return [waits[parents] for parents in wanted]


def _missing(kind: Kind, parent_id: int) -> Exception:
    if parent_id < 0:
        return NotStored(
            "after= was given a job of a `with app.batch()` block before that was stored; only "
            "calls in the same block can wait for it then, so bind this one after the block"
        )
    error = JobNotFound if kind == "job" else BatchNotFound
    return error(f"after= names {kind} {parent_id}, and there is no such {kind}")


def _lock_parents(
    tx: Transaction, job_ids: set[int], batch_ids: set[int]
) -> dict[Node, tuple[int | None, ParentStatus]]:
    """The token and the status of each parent that exists."""
    known: dict[Node, tuple[int | None, ParentStatus]] = {}
    found = tx.execute(LOCK_BATCHES, {"ids": list(batch_ids)}) if batch_ids else []
    for batch_id, token, status in found:
        known["batch", batch_id] = token, status
    if unfinished := [batch_id for batch_id, _, status in found if status == "pending"]:
        tx.execute(WATCH_BATCHES, {"ids": unfinished})
    while job_ids:
        for statement in WATCH_LIVE, WATCH_FINISHED:
            for job_id, token, status in tx.execute(statement, {"ids": sorted(job_ids)}):
                known["job", job_id] = token, status
                job_ids.remove(job_id)
            if not job_ids:
                break
        else:
            # A retry may have moved one out of the history between the two statements.
            job_ids = set(tx.column(queries.STATES, {"ids": list(job_ids)}))
    return known


def link(tx: Transaction, waits: dict[int, Wait]) -> None:
    links = [
        (kind, parent_id, job_id, status == "met")
        for job_id, wait in waits.items()
        for (kind, parent_id), status in wait.parents.items()
    ]
    if links:
        tx.execute(LINK, {"rows": links})


def look_up_again(tx: Transaction, job_ids: Collection[int]) -> dict[int, Wait]:
    """Lock what finished jobs still waited for. A retry waits for those that may yet succeed."""
    unmet = tx.execute(LOCK_AWAITED, {"ids": list(job_ids)})
    known = _lock_parents(
        tx,
        {parent_id for _, kind, parent_id in unmet if kind == "job"},
        {parent_id for _, kind, parent_id in unmet if kind == "batch"},
    )
    waits: dict[int, Wait] = defaultdict(Wait)
    for job_id, kind, parent_id in unmet:
        parents = waits[job_id].parents
        _, status = known.get((kind, parent_id), (None, None))
        # A cancelled job can be retried too, but a finished batch never reopens.
        if status and (kind == "job" or status != "cancelled"):
            parents[kind, parent_id] = status
    return dict(waits)


def relink(tx: Transaction, waits: dict[int, Wait]) -> Collection[int]:
    """Make retried jobs wait again. Returns those that are blocked."""
    if waits:
        tx.execute(UNLINK_AWAITED, {"ids": list(waits)})
        link(tx, waits)
    if blocked := {job_id: wait.blockers for job_id, wait in waits.items() if wait.blockers}:
        tx.execute(SET_BLOCKERS, {"rows": list(blocked.items())})
    return blocked


def satisfy(tx: Transaction, kind: Kind, parent_ids: list[int]) -> None:
    """These parents have succeeded."""
    if parent_ids:
        unblock(tx, tx.column(MEET, {"kind": kind, "ids": parent_ids}))


def unblock(tx: Transaction, job_ids: Iterable[int]) -> None:
    """A job waits for one parent fewer for each time that it is named."""
    met = Counter(job_ids)
    remaining = [(job.id, job.blockers - met[job.id]) for job in live_jobs.lock(tx, met)]
    if remaining:
        unblocked = tx.execute(SET_BLOCKERS, {"rows": remaining})
        wakeups.signal_requeued(tx, [queue for state, queue in unblocked if state == "ready"])
        if any(state == "scheduled" for state, _ in unblocked):
            tx.signal(wakeups.LOOK)


def descendants(tx: Transaction, kind: Kind, parent_ids: Collection[int]) -> set[int]:
    """The jobs that wait for these parents, at any remove.

    That includes those cancelled behind a failure, which a retry would bring back.
    """
    if not parent_ids:
        return set()
    return set(tx.column(DESCENDANTS, {"kind": kind, "ids": list(parent_ids)}))
