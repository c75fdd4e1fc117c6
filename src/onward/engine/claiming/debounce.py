"""Debounced jobs once they are due. insert.py merges the calls before that.

Claiming a job frees its key, so the next call makes a successor. A limit of one keeps the two from
running together. If the older job is parked or waits for a retry when its successor starts, it is
cancelled, so that older arguments never run after newer ones.
"""

from collections.abc import Collection, Mapping

from onward.database.sql import Probes, Sql
from onward.database.transaction import Transaction
from onward.engine.batches import batches, cycles
from onward.engine.claiming import claim
from onward.engine.lifecycle import archive
from onward.engine.limits.wait_queues import BEYOND, SEPARATOR
from onward.engine.store import live_jobs
from onward.engine.workflows import children
from onward.records import with_error
from onward.tasks.call import DEBOUNCE_LIMIT, JobLimit

# With the job's id appended, no call merges into it, but its successor can still find it.
MARK_STARTED = Sql(f"""
    UPDATE onward_jobs SET debounce_key = concat(given.key, '{SEPARATOR}', CAST(given.id AS text))
    FROM rows(:rows, id bigint, key text) AS given WHERE same_row(onward_jobs, given.id)
""")
STARTED_BEFORE = Probes(f"""
    SELECT older.id, given.id FROM rows(:rows, id bigint, key text) AS given
    each(older, SELECT id FROM onward_jobs WHERE debounce_key > concat(given.key, '{SEPARATOR}')
                                            AND debounce_key < concat(given.key, '{BEYOND}'))
""")


def _keys(jobs: Mapping[int, list[JobLimit]]) -> list[tuple[int, str]]:
    return [
        (job_id, limit.key.removeprefix(DEBOUNCE_LIMIT))
        for job_id, limits in jobs.items()
        for limit in limits
        if limit.key.startswith(DEBOUNCE_LIMIT)
    ]


def started_with(tx: Transaction, keys: Collection[str]) -> list[int]:
    """The jobs that new ones with these keys would replace."""
    return tx.column(STARTED_BEFORE, {"rows": list(enumerate(keys))}) if keys else []


def cancel_superseded(tx: Transaction, admitted: Mapping[int, list[JobLimit]]) -> set[int]:
    """Cancel the older jobs with the keys of those that are about to start.

    Returns the jobs that were postponed instead, because another transaction has locked such an
    older job, or what its end would change. Waiting would hold up the whole worker.
    """
    keys = _keys(admitted)
    found = tx.execute(STARTED_BEFORE, {"rows": keys}) if keys else []
    successors = {older: job_id for older, job_id in found if older < job_id}
    if not successors:
        return set()
    superseded = [
        older for older in live_jobs.lock_free(tx, successors) if _lock_all_it_affects(tx, older.id)
    ]
    for older in superseded:
        message = f"superseded by job {successors.pop(older.id)}, which has newer arguments"
        errors = with_error(older.errors, older.attempt, tx.now(), message, message)
        live_jobs.set_errors(tx, {older.id: errors})
    archive.cancel_waiting(tx, [older.id for older in superseded])

    postponed = set(successors.values())
    claim.reschedule(tx, live_jobs.lock(tx, postponed), claim.LOCKED_ROW_WAIT)
    return postponed


def _lock_all_it_affects(tx: Transaction, job_id: int) -> bool:
    affected = cycles.waiting_for(tx, children.with_descendants(tx, job_id))
    if batches.held_by_others(tx, {number for kind, number in affected if kind == "batch"}):
        return False
    job_ids = [number for kind, number in affected if kind == "job"]
    return len(live_jobs.lock_free(tx, job_ids)) == len(live_jobs.claims(tx, job_ids))


def note_starts(tx: Transaction, started: Mapping[int, list[JobLimit]]) -> None:
    if keys := _keys(started):
        tx.execute(MARK_STARTED, {"rows": keys})
