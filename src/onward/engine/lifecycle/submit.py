"""Enqueueing: new jobs together with their parents, their batch and the insert hook."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from onward.database.transaction import Transaction
from onward.engine import format1_keys, insert
from onward.engine.batches import batches, cycles, dependencies, failed_parents
from onward.engine.lifecycle import archive
from onward.engine.store import payloads, queries
from onward.errors import InvalidArgument
from onward.records import JobRecord, State
from onward.tasks.call import Call

CHUNK_JOBS = 5_000
CHUNK_CHARACTERS = 16_000_000
_READ_AT_ONCE = 100


def in_chunks(calls: Iterable[Call]) -> Iterator[list[Call]]:
    """The calls in lists that one statement can carry."""
    remaining = iter(calls)
    chunk: list[Call] = []
    size = 0
    # A few at a time, so that a generator of large calls is not read far past the limit.
    while some := list(islice(remaining, min(len(chunk) + 1, _READ_AT_ONCE))):
        for call in some:
            if type(call) is not Call:
                raise InvalidArgument(
                    f"expected a Call, as made by task.bind(...), not {type(call).__name__}"
                )
            size += len(call.payload)
        chunk += some
        if len(chunk) >= CHUNK_JOBS or size >= CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def is_one_statement(calls: Sequence[Call]) -> bool:
    """Whether storing these calls writes at most once, and so needs no transaction around it."""
    if len(calls) == 1:
        [call] = calls
        return not (len(call.payload) > payloads.LONGEST_INLINE or call.after or call.debounce_key)
    return not any(
        len(it.payload) > payloads.LONGEST_INLINE or it.after or it.debounce_key or it.unique_key
        for it in calls
    )


def submit(
    tx: Transaction,
    calls: Sequence[Call],
    *,
    batch_id: int | None = None,
    token: int | None = None,
    tick: float | None = None,
    awaited: bool = False,
) -> list[JobRecord]:
    """Store one chunk of calls. The batch, if any, is locked and unfinished.

    `awaited` says that they are children whose parent will wait for them.
    """
    shared = {"batch_id": batch_id, "token": token, "tick": tick, "watched": awaited}
    return tx.context.hooks.insert(tx, calls, lambda: _store(tx, calls, shared), batch_id)


def _store(tx: Transaction, calls: Sequence[Call], shared: dict[str, Any]) -> list[JobRecord]:
    batch_id = shared["batch_id"]
    each: dict[str, Sequence[Any]] = {}
    waits = []
    if any(call.after for call in calls):
        waits = dependencies.look_up(tx, [call.after for call in calls])
        each["blockers"] = [wait.blockers for wait in waits]
    if batch_id is not None:
        pending = {
            it for wait in waits for it, status in wait.parents.items() if status == "pending"
        }
        keys = {call.ordered_key for call in calls if call.ordered_key}
        cycles.refuse_awaited_by(tx, ("batch", batch_id), pending, keys)
    jobs = insert.insert(tx, format1_keys.respell(tx, calls), shared, each)
    if batch_id is None and not waits:
        return jobs

    new = {job.id: wait for job, wait in zip(jobs, waits, strict=False) if not job.duplicate}
    dependencies.link(tx, new)
    unrunnable = {job_id for job_id, wait in new.items() if wait.has_cancelled_parent}
    behind_failure: set[int] = set()
    if batch_id is not None:
        batches.count_added(tx, batch_id, jobs)
        blocked = {job.id for job in jobs if job.state == State.BLOCKED}
        behind_failure = failed_parents.behind_failure(tx, blocked)
    archive.cancel_waiting(tx, unrunnable)
    archive.cancel_behind_failure(tx, behind_failure)
    if changed := (unrunnable | behind_failure) & new.keys():
        records = {job.id: job for job in queries.get_many(tx, changed)}
        return [job if job.duplicate else records.get(job.id, job) for job in jobs]
    return jobs
