"""What users and maintenance do to a whole batch: list, seal, cancel and remove it."""

from collections.abc import Iterator
from functools import cache

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.batches import batches, dependencies, failed_parents, shared_jobs
from onward.engine.batches.batches import COLUMNS, BatchRecord
from onward.engine.batches.tree import count_removed, with_nested
from onward.engine.lifecycle import archive, cancel, delete
from onward.engine.store import wakeups
from onward.events import BatchEvent
from onward.records import State
from onward.tasks.checks import MAX_ID

_MEMBERS = "WHERE batch_id = :id AND id < :before ORDER BY id DESC LIMIT :limit"
UNFINISHED_MEMBERS = Sql(f"SELECT id FROM onward_jobs {_MEMBERS}")
FINISHED_MEMBERS = Sql(f"SELECT id FROM onward_history {_MEMBERS}")
ABANDON = Sql("UPDATE onward_batches SET state = 'finished' WHERE id IN ids(:ids)")
DETACH_MEMBERS = Sql("UPDATE onward_jobs SET batch_id = NULL WHERE id IN ids(:ids)")
FREE_MEMBERS = Sql("SELECT id FROM onward_jobs WHERE batch_id = :id LIMIT :limit {skip_locked}")
REQUEST_CANCEL = Sql("UPDATE onward_batches SET called_off = true WHERE id IN ids(:ids)")
REMOVE = Sql("DELETE FROM onward_batches WHERE id IN ids(:ids)")
DETACH_CHILDREN = Sql("UPDATE onward_batches SET parent_id = NULL WHERE parent_id IN ids(:ids)")
# A batch is still being filled while one that is nested in it is.
_UNTOUCHED = f"""
    WITH RECURSIVE in_use (batch) AS (
        SELECT parent_id FROM onward_batches WHERE state = 'open' AND touched_at >= {{now}} - :age
        UNION SELECT (SELECT parent_id FROM onward_batches WHERE id = batch) FROM in_use
    )
    SELECT {COLUMNS} FROM onward_batches
    WHERE state = 'open' AND touched_at < {{now}} - :age
      AND id NOT IN (SELECT batch FROM in_use WHERE batch IS NOT NULL)
"""
STALLED = Sql(_UNTOUCHED + "AND id > :after ORDER BY id LIMIT :limit")
IS_STALLED = Sql(_UNTOUCHED + "AND id = :id")
LOCK_UNREPORTED = Sql(_UNTOUCHED + "AND NOT stall_reported ORDER BY id LIMIT :limit {skip_locked}")
LOCK_EXPIRED = Sql(_UNTOUCHED + "AND stall_reported AND id = :id {skip_locked}")
MARK_REPORTED = Sql("UPDATE onward_batches SET stall_reported = true WHERE id IN ids(:ids)")


@cache
def _newest(by_state: bool, by_parent: bool) -> Sql:
    return Sql(f"""
        SELECT {COLUMNS} FROM onward_batches WHERE id < :before
        {"AND state = :state" if by_state else ""} {"AND parent_id = :parent" if by_parent else ""}
        ORDER BY id DESC LIMIT :limit
    """)


def newest(
    tx: Transaction, state: str | None, parent: int | None, before: int, limit: int
) -> list[BatchRecord]:
    parameters = {"state": state, "parent": parent, "before": before, "limit": limit}
    rows = tx.execute(_newest(state is not None, parent is not None), parameters)
    return [BatchRecord(*row) for row in rows]


def untouched(
    tx: Transaction, statement: Sql, age: float, limit: int, after: int = 0
) -> list[BatchRecord]:
    rows = tx.execute(statement, {"age": age, "limit": limit, "after": after})
    return [BatchRecord(*row) for row in rows]


def is_stalled(tx: Transaction, batch: BatchRecord, age: float) -> bool:
    # Checked first, since the statement reads all open batches.
    may_be = batch.state == "open" and batch.touched_at < tx.now() - age
    return may_be and bool(tx.execute(IS_STALLED, {"id": batch.id, "age": age}))


def seal(tx: Transaction, batch_id: int, token: int | None) -> BatchRecord:
    archive.cancel_waiting(tx, batches.seal(tx, batches.lock(tx, batch_id, token)))
    return batches.get(tx, batch_id)


def lock_tree(tx: Transaction, batch_id: int, token: int | None) -> list[BatchRecord]:
    """A batch and all those nested in it, parents last."""
    locked: list[BatchRecord] = []
    known: set[int] = set()
    # Until it is locked, a batch can gain a child.
    while True:
        batches.get(tx, batch_id, token)
        tree = with_nested(tx, [batch_id])
        if tree == known:
            return locked
        known, locked = tree, batches.select(tx, batches.LOCK, tree)


def _members(tx: Transaction, statement: Sql, batch_id: int) -> Iterator[list[int]]:
    page = {"id": batch_id, "before": MAX_ID, "limit": delete.CHUNK}
    while job_ids := tx.column(statement, page):
        yield job_ids
        page["before"] = job_ids[-1]


def request_cancel(tx: Transaction, locked: list[BatchRecord]) -> list[int]:
    """Keep the batches from gaining members and from succeeding. Returns the unfinished ones."""
    tree = [it for it in locked if it.state != "finished"]
    batch_ids = [it.id for it in tree]
    tx.execute(REQUEST_CANCEL, {"ids": batch_ids})
    shared = [(it, State.CANCELLED) for it in shared_jobs.separate(tx, batch_ids)]
    # No retry may bring these back now.
    marked = failed_parents.marked_members(tx, [it.id for it in tree if it.behind_failure])
    archive.cancel_waiting(tx, {*marked, *dependencies.descendants(tx, "job", marked)})
    archive.cancel_waiting(tx, batches.count_ended(tx, shared))
    return batch_ids


def cancel_with_jobs(tx: Transaction, batch_id: int, token: int | None) -> BatchRecord:
    """Cancel every unfinished member and seal the batch, which then ends without success."""
    hooks = tx.context.hooks
    for each_id in request_cancel(tx, lock_tree(tx, batch_id, token)):
        for job_ids in _members(tx, UNFINISHED_MEMBERS, each_id):
            if hooks.wraps("cancel"):
                for job_id in job_ids:
                    hooks.around_job("cancel", tx, job_id, cancel.cancel)
            else:
                cancel.cancel_many(tx, job_ids)
        seal(tx, each_id, None)
    return batches.get(tx, batch_id)


def delete_with_jobs(tx: Transaction, batch_id: int, token: int | None) -> None:
    tree = lock_tree(tx, batch_id, token)
    shared_jobs.separate(tx, [batch.id for batch in tree])
    # Before the members are cancelled, which would finish the batches and store their callbacks.
    _abandon(tx, tree)
    for batch in tree:
        for statement in UNFINISHED_MEMBERS, FINISHED_MEMBERS:
            for job_ids in _members(tx, statement, batch.id):
                delete.delete_members(tx, job_ids)
    remove(tx, [batch.id for batch in tree])


def _abandon(tx: Transaction, locked: list[BatchRecord]) -> None:
    """End batches without callbacks. To their parents and dependants they were cancelled."""
    unfinished = [batch for batch in locked if batch.state != "finished"]
    ids = [batch.id for batch in unfinished]
    for statement in ABANDON, shared_jobs.STOP_BATCHES_WAITING:
        tx.execute(statement, {"ids": ids})
    in_parents = [(batch.parent_id, State.CANCELLED) for batch in unfinished if batch.parent_id]
    to_cancel = batches.count_ended(tx, in_parents) | dependencies.descendants(tx, "batch", ids)
    archive.cancel_waiting(tx, to_cancel)
    wakeups.signal_ended(tx, "batch", ids)


def remove(tx: Transaction, batch_ids: list[int]) -> None:
    """Jobs and nested batches that are left stay, detached."""
    count_removed(tx, batch_ids)
    for statement in REMOVE, DETACH_CHILDREN:
        tx.execute(statement, {"ids": batch_ids})


def report_stalled(tx: Transaction, age: float, limit: int) -> list[int]:
    ids = [batch.id for batch in untouched(tx, LOCK_UNREPORTED, age, limit)]
    if ids:
        tx.execute(MARK_REPORTED, {"ids": ids})
        tx.events += [BatchEvent("batch_stalled", batch_id) for batch_id in ids]
    return ids


def expire(tx: Transaction, batch_id: int, age: float) -> bool:
    """False if someone holds the batch, or has touched it after all."""
    expired = [BatchRecord(*row) for row in tx.execute(LOCK_EXPIRED, {"id": batch_id, "age": age})]
    if expired:
        _abandon(tx, expired)
        remove(tx, [batch_id])
        detach_members(tx, batch_id)
        tx.events.append(BatchEvent("batch_expired", batch_id))
    return bool(expired)


def detach_members(tx: Transaction, batch_id: int) -> bool:
    """Clear the id of a removed batch from some of its unfinished jobs. True if more may be left.

    Only claims need this: other reads check that a job's batch still exists.
    """
    job_ids = tx.column(FREE_MEMBERS, {"id": batch_id, "limit": delete.CHUNK})
    tx.execute(DETACH_MEMBERS, {"ids": job_ids})
    return len(job_ids) == delete.CHUNK
