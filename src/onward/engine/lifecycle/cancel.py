"""Cancelling. A running job is only asked to stop: it keeps its claim until its code has."""

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.batches import batches, dependencies, failed_parents
from onward.engine.lifecycle import archive
from onward.engine.limits import ordered
from onward.engine.store import live_jobs, queries
from onward.records import JobRecord, State

ASKED_TO_STOP = Sql("SELECT id, claim FROM onward_jobs WHERE cancelling")


def cancel(tx: Transaction, job_id: int) -> JobRecord:
    batches.lock_before_members(tx, [job_id])
    cancel_many(tx, [job_id])
    was_behind_failure = failed_parents.lock_marked(tx, [job_id])
    failed_parents.unmark(tx, was_behind_failure)
    job = queries.get(tx, job_id)
    if job.state == State.FAILED or was_behind_failure:
        ordered.release_keys(tx, [job_id])
        # Its dependants were waiting for a retry, and this says that none will come.
        archive.cancel_waiting(tx, dependencies.descendants(tx, "job", [job_id]))
    return job


def cancel_many(tx: Transaction, job_ids: list[int]) -> None:
    """Call it with their batches locked."""
    jobs = live_jobs.lock(tx, job_ids)
    archive.ask_to_stop(tx, jobs)
    archive.cancel_locked(tx, jobs)


def asked_to_stop(tx: Transaction) -> set[tuple[int, int]]:
    return set(tx.execute(ASKED_TO_STOP))
