"""What has finished lately, period by period, read from history."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from onward.database.sql import Probes, Sql
from onward.database.transaction import Transaction
from onward.monitoring import sampling
from onward.monitoring.sampling import Count
from onward.records import State
from onward.tasks import checks

#: A period with more jobs than this is estimated from a sample of ids.
CAP = 1_000
#: How many of a period's first and last jobs are read, for waiting times and the range of ids.
EDGE = 50
SAMPLE = 4_000


@dataclass(frozen=True)
class Period:
    start: datetime
    seconds: float
    succeeded: Count
    failed: Count
    #: The mean seconds from due to started, of a sample of the jobs that succeeded, if any did.
    waited: float | None


class _Statements:
    def __init__(self, condition: str) -> None:
        within = f"""
            FROM onward_history WHERE {condition}
            AND finished_at >= given.since AND finished_at < given.since + :seconds
            ORDER BY finished_at
        """
        periods = "FROM rows(:starts, since double precision) AS given"
        self.counts = Probes(f"""
            SELECT given.since, (SELECT count(*) FROM (SELECT 1 {within} LIMIT :cap) AS job)
            {periods}
        """)
        select = f"SELECT given.since, avg(started_at - run_at), min(job.id), max(job.id) {periods}"
        #: The first and the last jobs of each period.
        self.edges = [
            Probes(f"{select} each(job, SELECT id, started_at, run_at {edge}) GROUP BY 1")
            for edge in (f"{within} LIMIT {EDGE}", f"{within} DESC LIMIT {EDGE}")
        ]


CONDITIONS = {
    State.SUCCEEDED: "state = 'succeeded'",
    State.FAILED: "state = 'failed' AND state <> 'succeeded'",
}
BY_STATE = {state: _Statements(condition) for state, condition in CONDITIONS.items()}
PROBE = Sql("""
    SELECT state, finished_at, started_at - run_at FROM onward_history WHERE id IN ids(:ids)
""")


def recent(tx: Transaction, seconds: int, periods: int) -> list[Period]:
    """Oldest first. The last one is still going on."""
    last = int(tx.now()) // seconds * seconds
    starts = [last - n * seconds for n in reversed(range(periods))]
    succeeded, waited = _series(tx, State.SUCCEEDED, starts, seconds)
    failed, _ = _series(tx, State.FAILED, starts, seconds)
    return [
        Period(checks.moment(start), seconds, succeeded[start], failed[start], waited.get(start))
        for start in starts
    ]


def _series(
    tx: Transaction, state: State, starts: list[int], seconds: int
) -> tuple[dict[int, Count], dict[int, float]]:
    statements = BY_STATE[state]
    parameters = {"starts": starts, "seconds": float(seconds), "cap": CAP + 1}
    counts = {int(start): Count(n) for start, n in tx.execute(statements.counts, parameters)}
    busy: dict[int, list[float]] = {start: [] for start in starts if counts[start] > CAP}
    waits: dict[int, list[float]] = defaultdict(list)
    bounds = []
    parameters["starts"] = starts if state is State.SUCCEEDED else list(busy)
    for statement in statements.edges:
        for start, wait, *ids in tx.execute(statement, parameters):
            waits[int(start)].append(wait or 0.0)
            bounds += ids if start in busy else []
    if bounds:
        ids, stride = sampling.spread(min(bounds), max(bounds), SAMPLE)
        for found, finished_at, wait in tx.execute(PROBE, {"ids": ids}):
            start = int(finished_at) // seconds * seconds
            if found == state and start in busy:
                busy[start].append(wait or 0.0)
        for start, sample in busy.items():
            counts[start] = sampling.estimate(max(len(sample) * stride, CAP))
            if len(sample) >= sampling.FEWEST_HITS:
                waits[start] = sample
    return counts, {start: max(sum(some) / len(some), 0.0) for start, some in waits.items()}
