"""How many jobs there are, by queue and state.

Each state is counted through its own index, up to a cap. Past the cap, a sample of ids gives an
estimate. So the cost does not grow with the tables, and workers maintain no counter.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from onward.database.sql import Probes, Sql
from onward.database.transaction import Transaction
from onward.engine.claiming.claim import NEVER_WAITED, WOKEN
from onward.engine.claiming.due import ready_queues
from onward.engine.limits.candidates import TASK
from onward.engine.limits.wait_queues import WAITING
from onward.engine.store.queries import HISTORY, LIVE
from onward.monitoring import sampling
from onward.monitoring.sampling import Count
from onward.records import State

CAP = 10_000
#: Ready jobs are counted for each queue. Many deep queues share this many rows.
READY_ROWS = 30_000
#: Rows read where not all can be: for the queues of a state, and the tasks at a queue's head.
PARTIAL_READ = 1_000
MOST_QUEUES = 500
SAMPLE = 2_000

READY_QUEUES = ready_queues("GROUP BY name LIMIT :limit")
_IN_QUEUE = f"FROM onward_jobs WHERE {NEVER_WAITED} AND queue = given.name"
_HEAD = f"{_IN_QUEUE} ORDER BY -priority, id LIMIT :cap"
_WOKEN = f"""
    FROM onward_jobs WHERE {WOKEN} AND queue = given.name AND line IS NOT NULL
    ORDER BY {TASK}, 0 - priority LIMIT :cap
"""
DEPTHS = Probes(f"""
    SELECT given.name, (SELECT count(*) FROM (SELECT 1 {_HEAD}) AS job)
                       + (SELECT count(*) FROM (SELECT 1 {_WOKEN}) AS job)
    FROM rows(:queues, name text) AS given
""")
_OLDEST = """
    SELECT given.name, task, min(run_at) FROM rows(:queues, name text) AS given
    each(job, SELECT task, run_at %s) GROUP BY 1, 2
"""
HEADS = Probes(f"{_OLDEST % _HEAD} UNION {_OLDEST % _WOKEN}")
# In a long queue, the job that has waited longest may be of the lowest priority, far from the head.
FIRST_OF_LOWEST_PRIORITY = Probes(f"""
    SELECT given.name, (
        SELECT run_at {_IN_QUEUE}
        AND -priority = (SELECT -priority {_IN_QUEUE} ORDER BY -priority DESC LIMIT 1)
        ORDER BY id LIMIT 1
    ) FROM rows(:queues, name text) AS given
""")


class _StateCounter:
    """Counts the jobs in one index by queue, which the index does not hold."""

    def __init__(self, table: str, condition: str, order: str) -> None:
        first = f"FROM {table} WHERE {condition} ORDER BY {order} LIMIT :cap"
        self._total = Sql(f"SELECT count(*) FROM (SELECT 1 {first}) AS job")
        self._by_queue = Sql(
            f"SELECT queue, count(*) FROM (SELECT queue {first}) AS job GROUP BY 1"
        )

    def take(self, tx: Transaction) -> tuple[Counter[str], int]:
        """Also returns the total, which is past the cap if not every job was seen."""
        [total] = tx.column(self._total, {"cap": CAP + 1})
        cap = CAP if total <= CAP else min(PARTIAL_READ, CAP)
        counts: Counter[str] = Counter(
            dict(tx.execute(self._by_queue, {"cap": cap}) if total else ())
        )
        return counts, counts.total() if total <= CAP else total


def _unsuccessful(state: State) -> _StateCounter:
    return _StateCounter(HISTORY, f"state = '{state}' AND state <> 'succeeded'", "finished_at DESC")


IN_WAIT_QUEUES = _StateCounter(LIVE, WAITING, "line")
BY_STATE = {
    State.SCHEDULED: _StateCounter(LIVE, "state = 'scheduled'", "run_at DESC"),
    State.BLOCKED: _StateCounter(LIVE, "state = 'blocked'", "id DESC"),
    State.RUNNING: _StateCounter(LIVE, "state = 'running'", "worker_id DESC"),
    State.SUCCEEDED: _StateCounter(HISTORY, "state = 'succeeded'", "finished_at DESC"),
    State.FAILED: _unsuccessful(State.FAILED),
    State.CANCELLED: _unsuccessful(State.CANCELLED),
}
ID_RANGE = {
    table: Sql(f"SELECT (SELECT min(id) FROM {table}), (SELECT max(id) FROM {table})")
    for table in (LIVE, HISTORY)
}
PROBE = {
    table: Sql(f"SELECT queue, state FROM {table} WHERE id IN ids(:ids)")
    for table in (LIVE, HISTORY)
}


@dataclass
class JobCounts:
    totals: dict[State, Count] = field(default_factory=dict)
    queues: dict[str, dict[State, Count]] = field(default_factory=dict)
    #: By queue, of the ready jobs that wait for no limit: their tasks, and the earliest due time.
    ready_tasks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    ready_since: dict[str, float] = field(default_factory=dict)


def take(tx: Transaction, also: set[str]) -> JobCounts:
    """`also` names queues to report even if they have no jobs."""
    result = JobCounts()
    seen, totals = {}, {}
    for state, counter in BY_STATE.items():
        seen[state], totals[state] = counter.take(tx)
    cut_short = {state for state, total in totals.items() if total > CAP}
    seen[State.READY], deep, saw_all = _ready(tx, result)
    totals[State.READY] = seen[State.READY].total()
    if not saw_all:
        cut_short.add(State.READY)

    uncertain = cut_short | ({State.READY} if deep else set())
    hits: dict[State, Counter[str]] = defaultdict(Counter)
    strides = {}
    for table in {_table(state) for state in uncertain}:
        [(low, high)] = tx.execute(ID_RANGE[table])
        ids, strides[table] = sampling.spread(low or 0, high or 0, SAMPLE)
        for queue, state in tx.execute(PROBE[table], {"ids": ids}):
            hits[State(state)][queue] += 1

    names = sorted(also.union(*seen.values(), *hits.values()))
    result.queues = {name: {} for name in names}
    for state in State:
        counts, stride = seen[state], strides.get(_table(state), 0)
        for name in names:
            result.queues[name][state] = (
                sampling.beyond(_capped(counts[name]), hits[state][name], stride)
                if state in cut_short or (state is State.READY and name in deep)
                else Count(counts[name])
            )
        result.totals[state] = (
            sampling.beyond(_capped(totals[state]), hits[state].total(), stride)
            if state in uncertain
            else Count(counts.total())
        )
    return result


def _ready(tx: Transaction, result: JobCounts) -> tuple[Counter[str], list[str], bool]:
    """The counts, the queues that go on past the cap, and whether all else was seen."""
    names = tx.column(READY_QUEUES, {"limit": MOST_QUEUES})
    cap = min(CAP, READY_ROWS // max(len(names), 1))
    counts: Counter[str] = Counter(dict(tx.execute(DEPTHS, {"queues": names, "cap": cap + 1})))
    head_size = min(cap // 3, PARTIAL_READ)
    for name, task, since in tx.execute(HEADS, {"queues": names, "cap": head_size}):
        result.ready_tasks[name].append(task)
        result.ready_since[name] = min(since, result.ready_since.get(name, math.inf))
    longer = [name for name in names if counts[name] > head_size]
    for name, since in tx.execute(FIRST_OF_LOWEST_PRIORITY, {"queues": longer}) if longer else []:
        if since is not None:
            result.ready_since[name] = min(since, result.ready_since.get(name, math.inf))
    waiting, total = IN_WAIT_QUEUES.take(tx)
    deep = [name for name in names if counts[name] > cap]
    return counts + waiting, deep, len(names) < MOST_QUEUES and total <= CAP


def _capped(count: int) -> int:
    """Without the one row past the cap that showed there were more."""
    return CAP if count == CAP + 1 else count


def _table(state: State) -> str:
    return HISTORY if state.is_finished else LIVE
