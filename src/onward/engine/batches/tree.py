"""A batch together with all that are nested in it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.batches import batches
from onward.records import State

_ENDS = (State.SUCCEEDED, State.FAILED, State.CANCELLED)

CHILDREN = Sql("SELECT id FROM onward_batches WHERE parent_id IN ids(:ids)")
COUNT_REMOVED = Sql("""
    UPDATE onward_batches
    SET removed_succeeded = removed_succeeded + given.good,
        removed_failed = removed_failed + given.bad,
        removed_cancelled = removed_cancelled + given.stopped
    FROM rows(:rows, id bigint, good bigint, bad bigint, stopped bigint) AS given
    WHERE same_row(onward_batches, given.id)
""")
# A parent counts each nested batch as one member. `totals` subtracts those by their outcome, so the
# CASE must agree with `BatchRecord.outcome`.
TOTALS = Sql("""
    WITH RECURSIVE tree (root, batch) AS (
        SELECT id, id FROM onward_batches WHERE id IN ids(:ids)
        UNION ALL SELECT root, child.id FROM tree
        each(child, SELECT id FROM onward_batches WHERE parent_id = tree.batch)
    )
    SELECT root, CASE WHEN batch = root THEN 1 ELSE 0 END,
           CASE WHEN state <> 'finished' THEN 'pending'
                WHEN failed > 0 OR (cancelled > 0 AND behind_failure > 0) THEN 'failed'
                WHEN cancelled > 0 OR called_off THEN 'cancelled' ELSE 'succeeded' END,
           count(*), sum(total - succeeded - failed - cancelled),
           sum(succeeded - removed_succeeded), sum(failed - removed_failed),
           sum(cancelled - removed_cancelled)
    FROM tree each(it, SELECT * FROM onward_batches WHERE id = tree.batch) GROUP BY 1, 2, 3
""")


@dataclass(frozen=True)
class BatchTotals:
    """The jobs of a batch and of all that are nested in it. The batches themselves do not count."""

    pending: int
    succeeded: int
    failed: int
    cancelled: int
    #: How many batches are nested in it, and how many of all have finished, with final counts.
    nested: int
    finished: int

    @property
    def total(self) -> int:
        return self.pending + self.succeeded + self.failed + self.cancelled


def with_nested(tx: Transaction, batch_ids: Collection[int]) -> set[int]:
    found, generation = set(batch_ids), list(batch_ids)
    while generation := tx.column(CHILDREN, {"ids": generation}):
        found.update(generation)
    return found


def totals(tx: Transaction, batch_ids: list[int]) -> list[BatchTotals]:
    """All zero for a batch that is gone."""
    names = ("pending", *_ENDS)
    sums: dict[int, Counter[str]] = {batch_id: Counter() for batch_id in batch_ids}
    for root, is_root, outcome, count, *members in tx.execute(TOTALS, {"ids": batch_ids}):
        sums[root].update(dict(zip(names, map(int, members), strict=True)))
        sums[root]["finished"] += count * (outcome != "pending")
        if not is_root:
            sums[root].update({"nested": count, outcome: -count})
    fields = (*names, "nested", "finished")
    return [BatchTotals(*(max(sums[it][name], 0) for name in fields)) for it in batch_ids]


def count_removed(tx: Transaction, batch_ids: list[int]) -> None:
    """Note in their parents that these are removed, or `totals` would count them as jobs."""
    removed = {batch.id: batch for batch in batches.select(tx, batches.READ, batch_ids)}
    ends = Counter(
        (batch.parent_id, batch.outcome if batch.finished_at else State.CANCELLED)
        for batch in removed.values()
        if batch.parent_id and batch.parent_id not in removed
    )
    if parent_ids := {parent_id for parent_id, _ in ends}:
        batches.select(tx, batches.LOCK, parent_ids)
        rows = [(it, *(ends[it, state] for state in _ENDS)) for it in parent_ids]
        tx.execute(COUNT_REMOVED, {"rows": rows})
