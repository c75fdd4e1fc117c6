"""Deleting jobs. An unfinished one is cancelled first, so its batch and dependants learn of it."""

from collections.abc import Collection
from dataclasses import replace

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.errors import JobRunning
from onward.jobs import dependencies, ending, live, queries
from onward.jobs.queries import Filter
from onward.jobs.records import JobRecord, State

CHUNK = 2_000

PURGE = Sql("""
    DELETE FROM onward_history WHERE id IN ids(:ids) RETURNING id, watched, checkpointed
""")
PURGE_CHECKPOINTS = Sql("DELETE FROM onward_checkpoints WHERE job_id IN ids(:ids)")
PURGE_LINKS = Sql("DELETE FROM onward_links WHERE waiter_id IN ids(:ids) AND kind <> 'guest'")


def delete(tx: Transaction, job_id: int) -> JobRecord:
    live.lock(tx, [job_id])
    job = queries.get(tx, job_id)
    if job.state == State.RUNNING:
        raise JobRunning(f"job {job_id} is running; cancel it, and delete it once it has stopped")
    ending.cancel_waiting(tx, [job_id])
    purge(tx, [job_id])
    return job


def delete_chunk(tx: Transaction, matching: Filter) -> tuple[int, Filter | None]:
    """Delete the newest matching jobs. Returns how many, and a filter for the rest if any.

    Going backwards spares the callbacks that these deletions cause.
    """
    ids = queries.newest_ids(tx, matching, CHUNK)
    rest = replace(matching, before=ids[-1]) if len(ids) == CHUNK else None
    if matching.state is not None and not matching.state.is_finished:
        ids = [job.id for job in live.lock(tx, ids) if job.state == matching.state]
    if matching.state is None or not matching.state.is_finished:
        ending.cancel_waiting(tx, ids)
    return purge(tx, ids), rest


def delete_all(tx: Transaction, matching: Filter) -> int:
    total = 0
    rest: Filter | None = matching
    while rest is not None:
        deleted, rest = delete_chunk(tx, rest)
        total += deleted
    return total


def delete_each(tx: Transaction, job_ids: list[int]) -> bool:
    """False if one of the jobs is running, in which case the caller must roll back."""
    for start in range(0, len(job_ids), CHUNK):
        chunk = job_ids[start : start + CHUNK]
        if any(job.state == State.RUNNING for job in live.lock(tx, chunk)):
            return False
        ending.cancel_waiting(tx, chunk)
        purge(tx, chunk)
    return True


def purge(tx: Transaction, job_ids: Collection[int]) -> int:
    """Remove those of the jobs that have finished, with all that is stored about them."""
    if not job_ids:
        return 0
    announced = len(tx.events)
    queries.announce(tx, "job_deleted", job_ids)
    rows = tx.execute(PURGE, {"ids": list(job_ids)})
    gone = {row[0] for row in rows}
    tx.events[announced:] = [e for e in tx.events[announced:] if getattr(e, "job_id", 0) in gone]
    tx.execute(PURGE_LINKS, {"ids": list(gone)})
    if checkpointed := [job_id for job_id, _, has_checkpoints in rows if has_checkpoints]:
        tx.execute(PURGE_CHECKPOINTS, {"ids": checkpointed})
    parents = [job_id for job_id, watched, _ in rows if watched]
    ending.cancel_waiting(tx, dependencies.descendants(tx, "job", parents))
    return len(gone)
