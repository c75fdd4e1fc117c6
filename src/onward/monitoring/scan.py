"""Every job that matches a query, a page at a time, each page in a transaction of its own."""

import heapq
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from onward.database.transaction import Transaction
from onward.engine.changes import targets
from onward.engine.changes.targets import Target
from onward.engine.store import queries
from onward.engine.store.queries import Filter
from onward.monitoring.query import Query
from onward.records import State
from onward.tasks import checks

#: Ids in memory at a time, which the batches of a tree share.
IDS_AT_ONCE, FEWEST_IDS = 20_000, 20

Read = Callable[[Callable[[Transaction], Any]], Any]


def matching_jobs(read: Read, query: Query, states: Collection[State]) -> Iterator[list[Target]]:
    """Newest first, so that no job is met that is made meanwhile."""
    query = read(query.resolved)
    matching = query.matching
    tables = tuple(sorted({table for state in states for table in Filter(state).tables}))
    # One batch's index gives its members in order, and that of several does not.
    filters = [replace(matching, batch=it, batches=None) for it in matching.batches or ()]
    size = max(IDS_AT_ONCE // max(len(filters), 1), FEWEST_IDS)
    streams = [
        _ids(read, replace(query, matching=it), tables, size) for it in filters or [matching]
    ]
    merged = heapq.merge(*streams, reverse=True)

    def page(tx: Transaction, job_ids: list[int]) -> list[Target]:
        # Read the jobs before matching their errors. One that fails again in between then has an
        # older time in its target, and is passed over as having run since.
        found = [job for job in targets.read(tx, job_ids) if job.state in states]
        kept = set(query.among(tx, [job.id for job in found]))
        return [job for job in found if job.id in kept]

    while job_ids := list(islice(merged, targets.PART)):
        yield read(partial(page, job_ids=job_ids))


def _ids(read: Read, query: Query, tables: tuple[str, ...], size: int) -> Iterator[int]:
    condition = f"{query.matching.condition} AND {query.text_condition} AND id < :next"
    statement = queries.newest_statement(tables, condition, "id")
    parameters = {**query.parameters, "limit": size, "next": checks.MAX_ID}
    while True:
        found = sorted(read(lambda tx: tx.column(statement, parameters)), reverse=True)[:size]
        yield from found
        if len(found) < size:
            return
        parameters["next"] = found[-1]
