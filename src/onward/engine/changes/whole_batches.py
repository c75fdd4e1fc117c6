"""Sealing, cancelling or deleting a batch as it was shown. Each is one transaction."""

from dataclasses import replace

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.batches import dependencies
from onward.engine.batches.batches import BatchRecord
from onward.engine.changes import effects, jobs, store
from onward.engine.changes.effects import Effects
from onward.engine.changes.result import ChangeResult, counting_effects, moved_on
from onward.engine.changes.store import Definition
from onward.engine.lifecycle import batch_actions
from onward.errors import BatchNotFound
from onward.formatting import counted
from onward.records import State

SHARED = Sql("""
    SELECT id FROM onward_jobs AS job WHERE batch_id IN ids(:ids)
    AND (shared OR watched AND EXISTS (
        SELECT 1 FROM onward_links
        WHERE parent_id = job.id AND kind = 'guest' AND NOT (waiter_id IN ids(:ids))
    ))
""")
COUNT_NOT_CANCELLED = Sql(
    "SELECT count(*) FROM onward_jobs WHERE batch_id IN ids(:ids) AND NOT cancelling"
)
COUNT = Sql("""
    SELECT (SELECT count(*) FROM onward_jobs WHERE batch_id IN ids(:ids)),
           (SELECT count(*) FROM onward_history WHERE batch_id IN ids(:ids))
""")


def shared_members(tx: Transaction, batch_ids: list[int]) -> set[int]:
    """The jobs that leave these batches when those are cancelled or deleted."""
    return set(tx.column(SHARED, {"ids": batch_ids}))


def size(action: str, tree: list[BatchRecord]) -> int:
    """A number that grows with each member that the change would newly take in."""
    return tree[-1].total if action == "seal" else sum(batch.total for batch in tree)


def effects_of_sealing(tx: Transaction, batch: BatchRecord) -> Effects:
    if batch.state != "open":
        return Effects()
    if batch.outcome is not State.SUCCEEDED:
        return effects.of_ending(tx, set(), {batch.id})
    waiting = sorted(dependencies.descendants(tx, "batch", [batch.id]))
    own = effects.affected(tx, batch, State.SUCCEEDED)
    return Effects(len(waiting), job_ids=waiting[: effects.SAMPLE], batches=[own])


def change(tx: Transaction, definition: Definition) -> ChangeResult:
    assert definition.batch
    action = definition.rule.action
    try:
        tree = batch_actions.lock_tree(tx, *definition.batch)
    except BatchNotFound:
        return ChangeResult(batch_outcome=moved_on(None))
    batch = tree[-1]
    if action != "delete" and batch.state == "finished":
        return ChangeResult(batch_outcome=moved_on(batch.outcome))
    if action == "seal" and batch.state == "sealed":
        return ChangeResult(batch_outcome="had already been sealed")
    if action != "cancel" and (added := size(action, tree) - definition.size) > 0:
        outcome = f"had gained {counted(added, 'member')} since, and was left as it is"
        return ChangeResult(batch_outcome=outcome)
    if action == "delete":
        return _delete(tx, tree)
    result = _cancel(tx, definition, tree) if action == "cancel" else ChangeResult()
    with counting_effects(tx, result):
        sealed = batch_actions.seal(tx, batch.id, None)
    if sealed.state == "finished":
        result.finished_batches -= 1  # It counts only the others.
        return replace(result, batch_outcome=f"has finished as {sealed.outcome}")
    pending = counted(sealed.pending, "member")
    return replace(result, batch_outcome=f"is sealed, with {pending} pending")


def _cancel(tx: Transaction, definition: Definition, tree: list[BatchRecord]) -> ChangeResult:
    result, batch_ids = ChangeResult(), [batch.id for batch in tree]
    with counting_effects(tx, result):
        unfinished = batch_actions.request_cancel(tx, tree)
    for part in store.take_all(tx, definition.list_id):
        result += jobs.change(tx, definition.rule, part, set(batch_ids))
    [later] = tx.column(COUNT_NOT_CANCELLED, {"ids": batch_ids})
    result.pass_over("had been added or retried since, and will still run", later)
    with counting_effects(tx, result):
        for batch_id in unfinished:
            batch_actions.seal(tx, batch_id, None)
    return result


def _delete(tx: Transaction, tree: list[BatchRecord]) -> ChangeResult:
    batch_ids = [batch.id for batch in tree]
    [(unfinished, finished)] = tx.execute(COUNT, {"ids": batch_ids})
    unfinished -= len(shared_members(tx, batch_ids))
    result = ChangeResult(unfinished + finished, batch_outcome="is deleted")
    with counting_effects(tx, result):
        batch_actions.delete_with_jobs(tx, tree[-1].id, None)
    result.also_cancelled = max(result.also_cancelled - unfinished, 0)
    return result
