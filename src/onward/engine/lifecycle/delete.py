"""Deleting jobs. An unfinished one is cancelled first, so its batch and dependants learn of it."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.batches import batches, dependencies
from onward.engine.lifecycle import archive
from onward.engine.limits import ordered
from onward.engine.store import live_jobs, payloads, queries
from onward.engine.store.queries import Filter
from onward.engine.workflows import clearing
from onward.errors import JobRunning
from onward.records import JobRecord, State

CHUNK = 2_000
#: The `on_deleted` hook gets whole jobs, so it gets only this many large ones at a time.
MOST_LARGE = 4

_FINISHED = """
    SELECT list_of(id), list_of(id, watched), list_of(id, checkpointed), list_of(id, large),
           list_of(id, holds_key)
    FROM (
        SELECT id, watched, checkpointed, args = '' AS large, holds_key FROM onward_history
        WHERE id IN ids(:ids) ORDER BY id %s
    ) AS finished
"""
LOCK_FINISHED = Sql(_FINISHED % "{lock}")
LOCK_FREE_FINISHED = Sql(_FINISHED % "{skip_locked}")
PURGE = Sql("DELETE FROM onward_history WHERE id IN ids(:ids)")
PURGE_LINKS = Sql("DELETE FROM onward_links WHERE waiter_id IN ids(:ids) AND kind <> 'guest'")


class Finished(NamedTuple):
    """Locked jobs of the history, and those of them that have more stored elsewhere."""

    ids: list[int]
    watched: list[int]
    checkpointed: list[int]
    large: list[int]
    holding_keys: list[int]

    def without(self, job_ids: set[int]) -> "Finished":
        return Finished(*([n for n in ids if n not in job_ids] for ids in self))


def lock_finished(
    tx: Transaction, job_ids: Collection[int], statement: Sql = LOCK_FINISHED
) -> Finished:
    return Finished(*tx.lists(statement, {"ids": list(job_ids)}))


def delete(tx: Transaction, job_id: int) -> JobRecord:
    batches.lock_before_members(tx, [job_id])
    # A retry or another deletion may come between reading and locking a finished job.
    while True:
        _refuse_running(tx, [job_id])
        job = queries.get(tx, job_id)
        archive.cancel_waiting(tx, [job_id])
        if purge(tx, lock_finished(tx, [job_id])):
            return job


def _refuse_running(tx: Transaction, job_ids: list[int]) -> list[int]:
    """Lock those of the jobs that are unfinished, and return them."""
    jobs = live_jobs.lock(tx, job_ids)
    for job in jobs:
        if job.state == State.RUNNING:
            kind = f"job {job.id} of batch {job.batch_id}" if job.batch_id else f"job {job.id}"
            raise JobRunning(f"{kind} is running; cancel it, and delete it once it has stopped")
    return [job.id for job in jobs]


def delete_chunk(tx: Transaction, matching: Filter) -> tuple[int, Filter | None]:
    """Delete the newest matching jobs. Returns how many, and a filter for the rest if any.

    Going from new to old leaves alone the callback jobs that these deletions cause.
    """
    ids = queries.newest_ids(tx, matching, CHUNK)
    rest = replace(matching, before=ids[-1]) if len(ids) == CHUNK else None
    if matching.state is None or not matching.state.is_finished:
        batches.lock_before_members(tx, ids)
        if matching.state is None:
            archive.cancel_waiting(tx, ids)
        else:
            jobs = [job for job in live_jobs.lock(tx, ids) if job.state == matching.state]
            ids = [job.id for job in jobs]
            archive.cancel_locked(tx, jobs)
    return purge(tx, lock_finished(tx, ids)), rest


def delete_all(tx: Transaction, matching: Filter) -> int:
    total = 0
    rest: Filter | None = matching
    while rest is not None:
        deleted, rest = delete_chunk(tx, rest)
        total += deleted
    return total


def delete_members(tx: Transaction, job_ids: list[int]) -> None:
    """Delete jobs of a locked batch, each through the `delete` hook. Raises `JobRunning`."""
    unfinished = _refuse_running(tx, job_ids)
    hooks = tx.context.hooks
    if hooks.wraps("delete"):
        for job_id in unfinished + lock_finished(tx, job_ids).ids:
            hooks.around_job("delete", tx, job_id, delete)
    else:
        archive.cancel_waiting(tx, unfinished)
        purge(tx, lock_finished(tx, job_ids))


def purge(tx: Transaction, finished: Finished) -> int:
    """Remove the jobs, with all that is stored about them. Every deletion comes through here."""
    if not finished.ids:
        return 0
    hooks = tx.context.hooks
    jobs = []
    if hooks.wraps("on_deleted"):
        jobs = queries.get_brief(tx, finished.ids)
        large = [job.id for job in jobs if queries.is_cut(job)]
        if len(large) > MOST_LARGE:
            newer = {job.id for job in jobs if job.id >= large[len(large) // 2]}
            halves = finished.without(newer), finished.without(set(finished.ids) - newer)
            return sum(purge(tx, half) for half in halves)
        if large:
            jobs = sorted(queries.get_many(tx, finished.ids), key=lambda job: job.id)
    queries.announce(tx, "job_deleted", finished.ids)
    ordered.release_keys(tx, finished.holding_keys)
    for statement in PURGE, PURGE_LINKS:
        tx.execute(statement, {"ids": finished.ids})
    clearing.purge(tx, finished.checkpointed, finished.watched)
    if finished.large:
        payloads.remove(tx, finished.large)
    archive.cancel_waiting(tx, dependencies.descendants(tx, "job", finished.watched))
    if jobs:
        hooks.on_deleted(tx, jobs)
    return len(finished.ids)
