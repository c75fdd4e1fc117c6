"""What else would happen if some jobs or batches were changed. Nothing is locked or written."""

from collections.abc import Collection
from dataclasses import dataclass, field

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.batches import batches, dependencies
from onward.engine.batches.batches import BatchRecord
from onward.engine.workflows import children
from onward.records import State

#: No list here is longer.
SAMPLE = 5

_PENDING = "coalesce(link.state, '') = ''"
OWN_CHILDREN = Sql(f"""
    SELECT child_id FROM onward_children AS link
    WHERE parent_id IN ids(:ids) AND {_PENDING} AND owned
      AND (SELECT NOT shared FROM onward_jobs WHERE id = link.child_id)
""")
WAITING_PARENTS = Sql(f"""
    SELECT parent_id FROM onward_children AS link WHERE child_id IN ids(:ids) AND {_PENDING}
      AND (SELECT true FROM onward_jobs WHERE id = link.parent_id)
""")
WAITING_BATCHES = Sql("""
    SELECT batch_id FROM onward_jobs WHERE id IN ids(:ids)
    UNION SELECT waiter_id FROM onward_links WHERE parent_id IN ids(:ids) AND kind = 'guest'
""")


@dataclass(frozen=True)
class AffectedBatch:
    id: int
    name: str | None
    #: The task of each callback that it will then run, by occasion.
    callbacks: dict[str, str]


@dataclass(frozen=True)
class Effects:
    #: Other jobs that wait for the targets or for their batches, at any remove.
    dependants: int = 0
    #: Child jobs that are cancelled, or retried, with their parents.
    children: int = 0
    #: Workflows that wait for a target as their child.
    parents: int = 0
    #: Some of all those.
    job_ids: list[int] = field(default_factory=list)
    #: Batches that will not succeed. For a retry, those that have finished and stay so.
    batch_count: int = 0
    batches: list[AffectedBatch] = field(default_factory=list)


def of_ending(
    tx: Transaction, job_ids: set[int], batch_ids: set[int], silent: Collection[int] = ()
) -> Effects:
    """These jobs and batches end without success. The `silent` batches run no callbacks."""
    ending, dependants, own_children = set(job_ids), set[int](), set[int]()
    failing: dict[int, BatchRecord] = {}
    while job_ids or batch_ids:
        batch_ids = batch_ids | set(filter(None, _column(tx, WAITING_BATCHES, job_ids)))
        found = batches.select(tx, batches.READ, batch_ids - failing.keys())
        unfinished = {it.id: it for it in found if it.state != "finished"}
        failing |= unfinished
        waiting = dependencies.descendants(tx, "job", job_ids)
        waiting |= dependencies.descendants(tx, "batch", unfinished)
        dependants |= waiting - ending
        abandoned = _column(tx, OWN_CHILDREN, job_ids)
        own_children |= abandoned - ending - waiting
        job_ids = (waiting | abandoned) - ending
        ending |= job_ids
        batch_ids = {it.parent_id for it in unfinished.values() if it.parent_id}
    parents = _column(tx, WAITING_PARENTS, ending) - ending
    reported = [batch for batch_id, batch in sorted(failing.items()) if batch_id not in silent]
    shown = [affected(tx, batch, State.CANCELLED) for batch in reported[:SAMPLE]]
    sample = sorted(dependants | own_children | parents)[:SAMPLE]
    return Effects(len(dependants), len(own_children), len(parents), sample, len(reported), shown)


def of_retrying(tx: Transaction, job_ids: set[int], batch_ids: set[int]) -> Effects:
    """These finished jobs, which are members of these batches, run again."""
    dependants = dependencies.descendants(tx, "job", job_ids) - job_ids
    retried: set[int] = set()
    generation = job_ids
    while generation := children.to_retry(tx, generation) - retried - job_ids:
        retried |= generation
    finished = [it for it in batches.select(tx, batches.READ, batch_ids) if it.state == "finished"]
    shown = [AffectedBatch(batch.id, batch.name, {}) for batch in finished[::-1][:SAMPLE]]
    sample = sorted(dependants | retried)[:SAMPLE]
    return Effects(len(dependants), len(retried), 0, sample, len(finished), shown)


def affected(tx: Transaction, batch: BatchRecord, outcome: State) -> AffectedBatch:
    callbacks = batches.planned_callbacks(tx, batch.id)
    callbacks.pop("on_failure" if outcome is State.SUCCEEDED else "on_success", None)
    return AffectedBatch(batch.id, batch.name, callbacks)


def _column(tx: Transaction, statement: Sql, job_ids: Collection[int]) -> set[int]:
    return set(tx.column(statement, {"ids": list(job_ids)})) if job_ids else set()
