"""Searches that read a bounded number of rows. An index on arguments would slow workers."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice

from onward.database.sql import Probes, Sql
from onward.database.transaction import Transaction
from onward.engine.claiming.claim import WOKEN
from onward.engine.limits.wait_queues import WAITING
from onward.engine.store import by_meta, queries
from onward.engine.store.queries import Filter
from onward.monitoring.query import Query
from onward.records import JobRecord, State
from onward.tasks import checks

#: Rows of each table that one search reads, in steps, since the first usually fills the page.
STEPS = (2_000, 48_000)
#: Fewer where the rows lie far apart or text is compared, and fewest where both are so.
COSTLY_STEPS = (1_000, 9_000)
COSTLIEST_STEPS = (500, 1_500)
#: A state or a tree of batches with no more jobs than this is read whole, through its own index.
FEW = 5_000
#: How many of the jobs that SQL finds are checked for their text or error, and how many at once.
MOST_CHECKED, CHECKED_AT_ONCE = 1_000, 100

_READY = "SELECT id FROM onward_jobs WHERE state = 'ready' AND line IS NULL"
_IN_WAIT_QUEUES = Sql(f"SELECT id FROM onward_jobs WHERE {WAITING} ORDER BY line LIMIT :limit")
_WOKEN = Sql(f"SELECT id FROM onward_jobs WHERE {WOKEN} ORDER BY queue DESC LIMIT :limit")
_READY_IN_QUEUE = Sql(f"{_READY} AND queue = :queue ORDER BY -priority DESC, id DESC LIMIT :limit")
_IN_STATE = {
    State.READY: Sql(f"{_READY} ORDER BY queue DESC LIMIT :limit"),
    State.RUNNING: Sql(
        "SELECT id FROM onward_jobs WHERE state = 'running' ORDER BY worker_id DESC LIMIT :limit"
    ),
    State.SCHEDULED: Sql(
        "SELECT id FROM onward_jobs WHERE state = 'scheduled' ORDER BY run_at DESC LIMIT :limit"
    ),
}
_INDEXED_BY_ID = (State.BLOCKED, State.FAILED, State.CANCELLED)


def search(tx: Transaction, query: Query, limit: int) -> tuple[list[JobRecord], int | None]:
    """The newest matches, and the `before` to go on with, or None if there are no more."""
    query = query.resolved(tx)
    most = max(limit + 1, MOST_CHECKED if query.text or query.error else 0)
    found: list[int] = []
    before = None
    for candidates, floor in _windows(tx, query, most):
        candidates = sorted(candidates, reverse=True)[:most]
        before = candidates[-1] if len(candidates) == most else floor
        for start in range(0, len(candidates), CHECKED_AT_ONCE):
            if len(found) <= limit:
                found += query.among(tx, candidates[start : start + CHECKED_AT_ONCE])
        if len(found) > limit or len(candidates) == most:
            break
    newest = reversed(queries.get_brief(tx, found[:limit]))
    # One may have changed its state since it was found.
    records = [job for job in newest if query.matching.state in (None, job.state)]
    return records, found[limit - 1] if len(found) > limit else before


def _windows(tx: Transaction, query: Query, most: int) -> Iterator[tuple[list[int], int | None]]:
    """The newest jobs that may match in ever older ranges of ids, each with its lowest id."""
    matching, has_text = query.matching, query.text_condition
    matching = replace(
        matching, before=checks.MAX_ID if matching.before is None else matching.before
    )
    parameters = {**query.parameters, **matching.parameters, "limit": most}
    few = _all_in_state(tx, matching)
    if few is None and matching.batches:
        few = _all_members(tx, matching)
    if few is not None:
        statement = _among(matching.tables, matching.condition, has_text)
        ids = tx.column(statement, {**parameters, "ids": few})
        yield by_meta.among(tx, ids, query.meta) if query.meta else ids, None
        return
    in_window = f"{has_text} AND id >= :floor"
    statement = queries.newest_statement(
        matching.tables, f"{matching.condition} AND {in_window}", "id"
    )
    cost = bool(query.text or query.meta) + (matching.state in _INDEXED_BY_ID)
    for rows in (STEPS, COSTLY_STEPS, COSTLIEST_STEPS)[cost]:
        if matching.batches:
            matching = replace(matching, before=_newest_member(tx, matching) + 1)
        floor = _floor(tx, matching, rows)
        window = parameters | {"floor": floor or 0, "before": matching.before}
        if query.meta:
            matches = by_meta.matches(tx, matching, query.meta, in_window, window)
            yield [*islice(matches, most)], floor
        else:
            yield tx.column(statement, window), floor
        if floor is None:
            return
        matching = replace(matching, before=floor)


def _all_in_state(tx: Transaction, matching: Filter) -> list[int] | None:
    if matching.state not in _IN_STATE:
        return None
    parameters = {"queue": matching.queue, "limit": FEW + 1}
    ready = matching.state is State.READY
    statement = _READY_IN_QUEUE if ready and matching.queue else _IN_STATE[matching.state]
    ids = tx.column(statement, parameters)
    if ready and len(ids) <= FEW:
        ids += tx.column(_IN_WAIT_QUEUES, parameters) + tx.column(_WOKEN, parameters)
    return ids if len(ids) <= FEW else None


def _all_members(tx: Transaction, matching: Filter) -> list[int] | None:
    ids = _members(tx, matching, FEW + 1, FEW + 1)
    return ids if len(ids) <= FEW else None


def _newest_member(tx: Transaction, matching: Filter) -> int:
    return max(_members(tx, matching, 1, len(matching.batches or ())), default=0)


def _members(tx: Transaction, matching: Filter, each: int, limit: int) -> list[int]:
    """The newest of each batch."""
    indexed = Filter(_indexed_in_batch(matching), before=matching.before)
    parameters: dict[str, object] = {"batches": matching.batches, "before": matching.before}
    parameters |= {"each": each, "limit": limit}
    statements = (_of_batches(table, indexed.condition) for table in matching.tables)
    return [job_id for statement in statements for job_id in tx.column(statement, parameters)]


@cache
def _of_batches(table: str, condition: str) -> Sql:
    return Probes(f"""
        SELECT job.id FROM rows(:batches, batch bigint) AS given each(job,
            SELECT id FROM {table} WHERE batch_id = given.batch AND {condition}
            ORDER BY id DESC LIMIT :each
        ) LIMIT :limit
    """)


def _indexed_in_batch(matching: Filter) -> State | None:
    return matching.state if matching.state in (State.FAILED, State.CANCELLED) else None


@cache
def _among(tables: tuple[str, ...], condition: str, text_condition: str) -> Sql:
    columns = "id, state, task, queue, batch_id"
    if tables == (queries.HISTORY,):
        columns += ", error_group"
    rows = " UNION ALL ".join(
        f"SELECT {columns} FROM {table} AS job WHERE id IN ids(:ids) AND {text_condition}"
        for table in tables
    )
    # MATERIALIZED, so that the rows are found by id and not through the condition.
    return Sql(f"WITH job AS MATERIALIZED ({rows}) SELECT id FROM job WHERE {condition}")


def _floor(tx: Transaction, matching: Filter, rows: int) -> int | None:
    """The id down to which no table has more than `rows` rows to read. None if that is all."""
    if matching.batch is not None:
        indexed = Filter(_indexed_in_batch(matching), batch=matching.batch)
    else:
        state = matching.state if matching.state in _INDEXED_BY_ID else None
        indexed = Filter(state, error_group=matching.error_group)
    indexed = replace(indexed, before=matching.before)
    parameters = {**indexed.parameters, "rows": rows}
    floors = [
        floor
        for table in matching.tables
        for floor in tx.column(_nth(table, indexed.condition), parameters)
    ]
    return max(floors, default=None)


@cache
def _nth(table: str, condition: str) -> Sql:
    return Sql(f"SELECT id FROM {table} WHERE {condition} ORDER BY id DESC LIMIT 1 OFFSET :rows")
