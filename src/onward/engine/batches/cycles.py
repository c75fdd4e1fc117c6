"""Refuses a job that would wait for itself, through a batch or a parent job that waits for it."""

from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.batches.dependencies import Node, descendants
from onward.errors import InvalidArgument, InvalidState
from onward.tasks.call import ORDERED_LIMIT
from onward.tasks.checks import MAX_INTEGER


def _edges(*selects: str) -> Sql:
    """Rows of (kind, id, other kind, other id). Each query follows an index up to the limit."""
    return Sql(" UNION ALL ".join(f"SELECT * FROM ({it} LIMIT :limit) AS edges" for it in selects))


def _in_order(other: str) -> str:
    """From each ordered job to another with its key."""
    return f"""
        SELECT 'job' AS a, job.id, 'job' AS b, (
            SELECT id FROM onward_jobs WHERE ordered_key = job.ordered_key {other} LIMIT 1
        ) AS other
        FROM onward_jobs AS job
        WHERE id IN ids(:jobs) AND concat(ordered_key, '') <> '' AND :in_order
    """


#: A key may have any number of jobs, so a search follows their order for only this many steps.
MOST_STEPS_IN_ORDER = 20
FIRST_SEARCH_ROWS = 16
_LAST = "ORDER BY holds_key, id DESC"
_WAITS = "AND holds_key = false AND id"
LAST_OF_KEYS = Sql(f"""
    SELECT (SELECT id FROM onward_jobs WHERE ordered_key = given.key {_LAST} LIMIT 1), given.key
    FROM rows(:keys, key text) AS given
""")
# Each of the given jobs and batches, beside each one that cannot end before it does. A link that
# no longer matters gives NULL and is not filtered out, so that the limit bounds the rows read.
_WAITER = "CASE kind WHEN 'guest' THEN 'batch' ELSE 'job' END"
_UNFINISHED_WAITER = "(SELECT id FROM onward_jobs WHERE id = waiter_id)"
WAITING_FOR = _edges(
    "SELECT 'batch' a, id, 'batch' b, parent_id FROM onward_batches WHERE id IN ids(:batches)",
    "SELECT 'job' AS a, id, 'batch' AS b, batch_id FROM onward_jobs WHERE id IN ids(:jobs)",
    f"""
    SELECT 'job' AS a, parent_id, {_WAITER} AS b,
           CASE kind WHEN 'guest' THEN waiter_id ELSE {_UNFINISHED_WAITER} END
    FROM onward_links WHERE parent_id IN ids(:jobs) AND kind IN ('guest', 'job') ORDER BY parent_id
    """,
    f"""
    SELECT 'batch' AS a, parent_id, 'job' AS b, {_UNFINISHED_WAITER}
    FROM onward_links WHERE parent_id IN ids(:batches) AND kind = 'batch' ORDER BY parent_id
    """,
    """
    SELECT 'job' AS a, child_id, 'job' AS b, CASE WHEN state IS NULL THEN parent_id END
    FROM onward_children WHERE child_id IN ids(:jobs) ORDER BY child_id
    """,
    _in_order(
        f"{_WAITS} > CASE WHEN job.holds_key THEN 0 ELSE job.id END ORDER BY holds_key DESC, id"
    ),
    _in_order(_LAST),
)
# The same edges the other way round. Nothing that a member of `:batch` waits for is read, since a
# member that waited for its own batch would have been refused.
AWAITED_BY = _edges(
    """
    SELECT 'batch' AS a, parent_id, 'batch' AS b, id FROM onward_batches
    WHERE parent_id IN ids(:batches) ORDER BY parent_id
    """,
    """
    SELECT 'batch' AS a, batch_id, 'job' AS b, id FROM onward_jobs
    WHERE batch_id IN ids(:batches) ORDER BY batch_id
    """,
    """
    SELECT 'job' AS a, waiter_id, kind, CASE WHEN kind <> 'guest' AND NOT met THEN parent_id END
    FROM onward_jobs AS job each(link, SELECT * FROM onward_links WHERE waiter_id = job.id)
    WHERE job.id IN ids(:jobs) AND coalesce(batch_id, 0) <> :batch
    """,
    """
    SELECT 'batch' AS a, waiter_id, 'job' AS b, CASE kind WHEN 'guest' THEN parent_id END
    FROM onward_links WHERE waiter_id IN ids(:batches) ORDER BY waiter_id
    """,
    """
    SELECT 'job' AS a, parent_id, 'job' AS b, child_id FROM onward_children
    WHERE parent_id IN ids(:jobs) AND state IS NULL ORDER BY parent_id
    """,
    _in_order(f"{_WAITS} < job.id AND NOT job.holds_key {_LAST}"),
    _in_order("ORDER BY holds_key DESC, id"),
)
BATCH_STATES = Sql("SELECT id, state FROM onward_batches WHERE id IN ids(:ids)")


def refuse_awaited_by(
    tx: Transaction, owner: Node, parents: set[Node], ordered_keys: Collection[str] = ()
) -> set[Node]:
    """A batch or a job is to wait for new jobs, which have these parents and ordered keys.

    A new job has no dependants, so that is the only way in which it can close a cycle.
    Returns all that the new jobs wait for directly.
    """
    lasts = tx.execute(LAST_OF_KEYS, {"keys": list(ordered_keys)}) if ordered_keys else []
    key_of: dict[Node, str] = {("job", job_id): key for job_id, key in lasts if job_id}
    awaited = parents | key_of.keys()
    batch_id = owner[1] if owner[0] == "batch" else -1
    # The graph may be huge from either end, so both are searched, under a limit that grows.
    limit = FIRST_SEARCH_ROWS
    while awaited:
        if (waiting := _reach(tx, WAITING_FOR, {owner}, batch_id, limit)) is not None:
            culprit = min(awaited & waiting.keys(), default=None)
        elif (needed := _reach(tx, AWAITED_BY, awaited, batch_id, limit)) is not None:
            culprit = needed.get(owner)
        else:
            limit *= 4
            continue
        if culprit is None:
            break
        job = f"a job that waits for {culprit[0]} {culprit[1]}"
        if culprit in key_of:
            job += f" under the ordered key {key_of[culprit].removeprefix(ORDERED_LIMIT)!r}"
        raise InvalidArgument(
            f"{owner[0]} {owner[1]} cannot {'hold' if owner[0] == 'batch' else 'wait for'} {job}, "
            f"which cannot end before the {owner[0]} does: neither would ever finish"
        )
    return awaited


def _reach(
    tx: Transaction, edges: Sql, starts: set[Node], batch_id: int, limit: int
) -> dict[Node, Node] | None:
    """All that the edges lead to, each with its start. None if that takes `limit` rows or more."""
    origins = {node: node for node in starts}
    reached, steps = starts, 0
    while reached:
        steps += 1
        given = {"batch": batch_id, "limit": limit, "in_order": steps <= MOST_STEPS_IN_ORDER}
        rows = tx.execute(edges, _ids(reached) | given)
        if (limit := limit - len(rows)) <= 0:
            return None
        reached = set()
        for kind, number, other_kind, other_id in rows:
            if other_id and (other := (other_kind, other_id)) not in origins:
                origins[other] = origins[kind, number]
                reached.add(other)
    return origins


def _ids(nodes: set[Node]) -> dict[str, object]:
    return {
        "jobs": [number for kind, number in nodes if kind == "job"],
        "batches": [number for kind, number in nodes if kind == "batch"],
    }


def refuse_retried(tx: Transaction, job_ids: Collection[int]) -> None:
    """While a job was cancelled, what it waits for may have come to wait for it."""
    graph = _graph(tx, {("job", job_id) for job_id in job_ids})
    if batch_ids := [number for kind, number in graph if kind == "batch"]:
        for batch_id, state in tx.execute(BATCH_STATES, {"ids": batch_ids}):
            if state == "finished":
                del graph["batch", batch_id]
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle: list[Node] = error.args[1]
            for job_id in sorted(n for kind, n in cycle if kind == "job" and n in job_ids):
                through = min(number for kind, number in cycle if kind == "batch")
                raise InvalidState(
                    f"job {job_id} cannot be retried now: through batch {through} it would wait "
                    "for itself, and neither would ever finish"
                ) from None


def waiting_for(tx: Transaction, job_ids: Collection[int]) -> set[Node]:
    """The jobs, and all that cannot end before they do."""
    return set(_graph(tx, {("job", job_id) for job_id in job_ids}))


def _graph(tx: Transaction, reached: set[Node]) -> dict[Node, list[Node]]:
    """These and all that wait for them, each with those that wait for it directly."""
    graph: dict[Node, list[Node]] = {}
    while reached:
        graph |= {node: [] for node in reached}
        ids = _ids(reached) | {"limit": MAX_INTEGER, "in_order": False}
        reached = set()
        for kind, number, waiting_kind, waiting_id in tx.execute(WAITING_FOR, ids):
            if waiting_id:
                graph[kind, number].append((waiting_kind, waiting_id))
                reached.add((waiting_kind, waiting_id))
        # A chain of jobs is read in one statement, however long it is.
        further = [n for kind, n in reached if kind == "job" and (kind, n) not in graph]
        reached |= {("job", job_id) for job_id in descendants(tx, "job", further)}
        reached = {node for node in reached if node not in graph}
    return graph
