"""The links from a job to the children of its `call`, `gather` and `start`.

A child's end copies its outcome into its own link, so siblings share no row, and the parent's
result does not depend on what becomes of the child afterwards. A link's state is null until then,
or 'started' if nothing waits. Parents and awaited children are `watched`.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.batches.dependencies import WATCH_LIVE
from onward.engine.store import live_jobs
from onward.engine.workflows import waits
from onward.errors import StepError
from onward.records import JobRecord

MAX_DEPTH = 100
LINKS_AT_ONCE = 2_000

#: A link's parent, name and position.
Place = tuple[int, str, int]
FIRST_PLACE: Place = (0, "", 0)

DEPTH = Sql("SELECT depth FROM onward_children WHERE child_id = :id AND owned")
LINK = Sql("""
    INSERT INTO onward_children (parent_id, name, depth, state, position, child_id, task, owned)
    SELECT CAST(:id AS bigint), CAST(:name AS text), CAST(:depth AS integer), CAST(:state AS text),
           given.*
    FROM rows(:rows, place integer, child bigint, task text, owned boolean) AS given
""")
# Not `state IS NULL`, for which stale statistics can pick the index of all pending links.
_PENDING = "child_id IN ids(:ids) AND coalesce(state, '') = ''"
# Locks the links first, so that a worker does not wait for one that a caller holds.
COPY_OUTCOMES = Sql(f"""
    UPDATE onward_children
    SET state = (SELECT child.state FROM onward_history AS child WHERE child.id = child_id),
        result = (
            SELECT CASE WHEN child.state = 'failed' THEN last_item(child.errors, message)
                        ELSE child.result END
            FROM onward_history AS child WHERE child.id = child_id
        )
    WHERE at_rows(SELECT {{row_id}} FROM onward_children WHERE {_PENDING} {{lock}})
    RETURNING parent_id
""")
PENDING_CHILDREN = Sql(
    "SELECT child_id FROM onward_children WHERE parent_id IN ids(:ids) AND state IS NULL"
)
# A child that is shared, or that another unfinished job waits for, is no longer only its parent's.
AWAITED = Sql("""
    SELECT child_id FROM onward_children AS link
    WHERE parent_id IN ids(:ids) AND state IS NULL
    AND (SELECT NOT shared FROM onward_jobs WHERE id = link.child_id) AND (
        SELECT true FROM onward_children AS other
        WHERE other.child_id = link.child_id AND other.owned AND coalesce(other.state, '') = ''
    ) AND (
        SELECT true FROM onward_children AS other
        WHERE other.child_id = link.child_id AND coalesce(other.state, '') = ''
          AND (SELECT true FROM onward_jobs WHERE id = other.parent_id) LIMIT 1
    ) IS NULL
""")
# The failed and cancelled children whose parent has not yet stored an outcome for their step, or
# for a step around it. Paths are JSON lists, so an outer step's path, less its closing bracket, is
# a prefix of the inner one's.
_UNSUCCESSFUL = """
    state IN ('failed', 'cancelled') AND (
        SELECT true FROM onward_checkpoints AS own CROSS JOIN onward_checkpoints AS step
        WHERE own.job_id = parent_id AND own.kind = 'step' AND own.name = onward_children.name
          AND step.job_id = parent_id AND step.kind = 'step'
          AND (step.value IS NOT NULL OR (step.passed AND step.error IS NOT NULL))
          AND concat(substr(own.path, 1, length(step.path) - 1), ']') = step.path LIMIT 1
    ) IS NULL
"""
TO_RETRY = Sql(
    f"SELECT child_id FROM onward_children WHERE parent_id IN ids(:ids) AND {_UNSUCCESSFUL}"
)
_RETRIED = f"child_id IN ids(:ids) AND {_UNSUCCESSFUL}"
PARENTS_OF_RETRIED = Sql(f"SELECT parent_id FROM onward_children WHERE {_RETRIED}")
REOPEN = Sql(f"UPDATE onward_children SET state = NULL, result = NULL WHERE {_RETRIED}")

_OF_STEP = """
    SELECT position, child_id, task, state, result FROM onward_children
    WHERE parent_id = :id AND name = :name
"""
PAGE = Sql(f"{_OF_STEP} AND position >= :start ORDER BY position LIMIT :limit")
FIRST_UNSUCCESSFUL = Sql(f"{_OF_STEP} AND state <> 'succeeded' ORDER BY position LIMIT 1")
NEXT_PENDING = Sql("""
    SELECT parent_id, name, position, (SELECT id FROM onward_history WHERE id = child_id)
    FROM onward_children WHERE state IS NULL
    AND (parent_id, name, position)
        > (CAST(:id AS bigint), CAST(:name AS text), CAST(:position AS integer))
    ORDER BY parent_id, name, position LIMIT :limit
""")
NEEDED = Sql("""
    SELECT child_id FROM onward_children WHERE child_id IN ids(:ids) AND state <> 'started'
    AND coalesce((SELECT true FROM onward_jobs WHERE id = parent_id),
                 (SELECT it.state = 'failed' FROM onward_history AS it WHERE it.id = parent_id))
""")
REMOVE = Sql("""
    DELETE FROM onward_children
    WHERE at_rows(SELECT {row_id} FROM onward_children WHERE parent_id IN ids(:ids) {lock})
""")


class Link(NamedTuple):
    position: int
    child_id: int
    task: str
    state: str | None
    #: JSON, or the message of a failure.
    result: str | None


def depth_below(tx: Transaction, parent_id: int) -> int:
    """Make a locked job a parent. Returns how deep its children are."""
    depth: int = max(tx.column(DEPTH, {"id": parent_id}), default=0) + 1
    if depth > MAX_DEPTH:
        raise StepError(
            f"children are nested more than {MAX_DEPTH} levels deep; if this is meant to go on "
            "without end, use job.restart() or enqueue()"
        )
    tx.execute(WATCH_LIVE, {"ids": [parent_id]})
    return depth


def link(
    tx: Transaction,
    parent_id: int,
    name: str,
    depth: int,
    start: int,
    jobs: Sequence[JobRecord],
    *,
    awaited: bool,
) -> None:
    """Link jobs that have just been enqueued. A duplicate is not the parent's own."""
    rows = [(place, it.id, it.task, not it.duplicate) for place, it in enumerate(jobs, start)]
    step = {"id": parent_id, "name": name, "depth": depth, "state": None if awaited else "started"}
    tx.execute(LINK, step | {"rows": rows})
    if awaited:
        # This locks a duplicate, so its end either came first or will see the link.
        job_ids = {job.id for job in jobs}
        if ended := job_ids.difference(tx.column(WATCH_LIVE, {"ids": sorted(job_ids)})):
            tx.execute(COPY_OUTCOMES, {"ids": list(ended)})


def note_ended(tx: Transaction, job_ids: list[int]) -> None:
    """Hand the outcomes of finished jobs to their parents, and wake those that have all."""
    if job_ids and (parent_ids := tx.column(COPY_OUTCOMES, {"ids": job_ids})):
        waits.wake_parents(tx, set(parent_ids))


def note_ended_by_format1(tx: Transaction, after: Place) -> tuple[bool, Place]:
    """Look through some links for children that a process of format 1 has ended.

    Returns whether there were any, and where to go on.
    """
    parameters = dict(zip(("id", "name", "position"), after, strict=True), limit=LINKS_AT_ONCE)
    links = tx.execute(NEXT_PENDING, parameters)
    ended = [child_id for *_, child_id in links if child_id]
    note_ended(tx, ended)
    return bool(ended), links[-1][:3] if len(links) == LINKS_AT_ONCE else FIRST_PLACE


def lock_abandoned(tx: Transaction, job_ids: list[int]) -> list[live_jobs.LiveJob]:
    """The unfinished children that only these finished jobs were waiting for."""
    if not (job_ids and (found := tx.column(AWAITED, {"ids": job_ids}))):
        return []
    locked = live_jobs.lock(tx, found)
    # Another caller may have asked for one of them before it was locked.
    abandoned = set(tx.column(AWAITED, {"ids": job_ids}))
    return [job for job in locked if job.id in abandoned]


def with_descendants(tx: Transaction, job_id: int) -> set[int]:
    """A job and the unfinished children that it waits for, at any depth."""
    found: set[int] = set()
    generation = {job_id}
    while generation:
        found |= generation
        generation = set(tx.column(PENDING_CHILDREN, {"ids": list(generation)})) - found
    return found


def to_retry(tx: Transaction, job_ids: Collection[int]) -> set[int]:
    """The failed and cancelled children that these jobs have not gone on without."""
    return set(tx.column(TO_RETRY, {"ids": list(job_ids)})) if job_ids else set()


def note_retried(tx: Transaction, job_ids: Collection[int]) -> None:
    """Parents that have not taken these children's outcomes yet wait for them again."""
    parameters = {"ids": list(job_ids)}
    if parent_ids := set(tx.column(PARENTS_OF_RETRIED, parameters)):
        live_jobs.lock(tx, parent_ids)
        tx.execute(REOPEN, parameters)


def page(tx: Transaction, parent_id: int, name: str, start: int, limit: int) -> list[Link]:
    parameters = {"id": parent_id, "name": name, "start": start, "limit": limit}
    return [Link(*row) for row in tx.execute(PAGE, parameters)]


def first_unsuccessful(tx: Transaction, parent_id: int, name: str) -> Link | None:
    rows = tx.execute(FIRST_UNSUCCESSFUL, {"id": parent_id, "name": name})
    return Link(*rows[0]) if rows else None


def needed(tx: Transaction, job_ids: list[int]) -> set[int]:
    """Those of the finished jobs whose parent is unfinished, or may yet be retried."""
    return set(tx.column(NEEDED, {"ids": job_ids})) if job_ids else set()


def remove(tx: Transaction, parent_ids: Collection[int]) -> None:
    tx.execute(REMOVE, {"ids": list(parent_ids)})
