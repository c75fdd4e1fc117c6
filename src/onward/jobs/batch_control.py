"""What users and maintenance do to a whole batch: list, seal, cancel and remove it."""

from collections.abc import Callable
from functools import cache

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.errors import BatchFinished, BatchNotFound
from onward.events import BatchEvent
from onward.jobs import batches, cancel, dependencies, ending, messages
from onward.jobs.batches import COLUMNS, BatchRecord
from onward.jobs.records import State

CHILDREN = Sql("SELECT id FROM onward_batches WHERE parent_id = :id")
UNFINISHED_MEMBERS = Sql("SELECT id FROM onward_jobs WHERE batch_id = :id")
CALL_OFF = Sql("UPDATE onward_batches SET called_off = true WHERE id = :id")
REMOVE = Sql("DELETE FROM onward_batches WHERE id IN ids(:ids)")
DETACH_CHILDREN = Sql("UPDATE onward_batches SET parent_id = NULL WHERE parent_id IN ids(:ids)")
FORGET_GUESTS = Sql("DELETE FROM onward_links WHERE waiter_id IN ids(:ids) AND kind = 'guest'")
DISMISS_GUESTS = Sql("""
    DELETE FROM onward_links WHERE waiter_id = :id AND kind = 'guest' RETURNING waiter_id
""")
_UNTOUCHED = f"""
    SELECT {COLUMNS} FROM onward_batches WHERE state = 'open' AND touched_at < {{now}} - :age
"""
STALLED = Sql(_UNTOUCHED + "ORDER BY id LIMIT :limit")
LOCK_UNREPORTED = Sql(_UNTOUCHED + "AND NOT stall_reported ORDER BY id LIMIT :limit {skip_locked}")
LOCK_EXPIRED = Sql(_UNTOUCHED + "AND stall_reported ORDER BY id LIMIT :limit {skip_locked}")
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


def untouched(tx: Transaction, statement: Sql, age: float, limit: int) -> list[BatchRecord]:
    return [BatchRecord(*row) for row in tx.execute(statement, {"age": age, "limit": limit})]


def seal(tx: Transaction, batch_id: int, token: int | None) -> BatchRecord:
    try:
        batch = batches.get(tx, batch_id, token, batches.LOCK)
    except BatchNotFound:
        raise BatchFinished(f"batch {batch_id} was removed, or never committed") from None
    ending.cancel_waiting(tx, batches.seal(tx, batch))
    return batches.get(tx, batch_id)


def family(tx: Transaction, batch_id: int) -> list[int]:
    """A batch and all those nested in it, locked, parents first."""
    found = [batch_id]
    for member in found:
        batches.select(tx, batches.LOCK, [member])
        found += tx.column(CHILDREN, {"id": member})
    return found


def call_off(
    tx: Transaction, batch_id: int, token: int | None, cancel_one: Callable[[int], object] | None
) -> BatchRecord:
    """Cancel every unfinished member and seal the batch, which then ends without success."""
    batches.get(tx, batch_id, token)
    for member in family(tx, batch_id):
        batch = batches.get(tx, member)
        if batch.state == "finished":
            continue
        tx.execute(CALL_OFF, {"id": member})
        job_ids = tx.column(UNFINISHED_MEMBERS, {"id": member})
        if cancel_one is None:
            cancel.cancel_many(tx, job_ids)
        else:
            for job_id in job_ids:
                cancel_one(job_id)
        # A guest belongs to whoever enqueued it first, so it is only no longer waited for.
        guests = [(member, State.CANCELLED) for _ in tx.column(DISMISS_GUESTS, {"id": member})]
        ending.cancel_waiting(tx, batches.count_ended(tx, guests))
        seal(tx, member, None)
    return batches.get(tx, batch_id)


def remove(tx: Transaction, locked: list[BatchRecord]) -> None:
    """Remove batches without callbacks. Their jobs and nested batches stay, detached."""
    ids = [batch.id for batch in locked]
    for statement in REMOVE, DETACH_CHILDREN, FORGET_GUESTS:
        tx.execute(statement, {"ids": ids})
    unfinished = [batch for batch in locked if batch.state != "finished"]
    in_parents = [(batch.parent_id, State.CANCELLED) for batch in unfinished if batch.parent_id]
    doomed = dependencies.descendants(tx, "batch", [batch.id for batch in unfinished])
    ending.cancel_waiting(tx, doomed | batches.count_ended(tx, in_parents))
    messages.signal_ended(tx, "batch", [batch.id for batch in unfinished])


def report_stalled(tx: Transaction, age: float, limit: int) -> int:
    ids = [batch.id for batch in untouched(tx, LOCK_UNREPORTED, age, limit)]
    if ids:
        tx.execute(MARK_REPORTED, {"ids": ids})
        tx.events += [BatchEvent("batch_stalled", batch_id) for batch_id in ids]
    return len(ids)


def expire(tx: Transaction, age: float, limit: int) -> int:
    expired = untouched(tx, LOCK_EXPIRED, age, limit)
    if expired:
        remove(tx, expired)
        tx.events += [BatchEvent("batch_expired", batch.id) for batch in expired]
    return len(expired)
