"""What has finished lately, period by period, read from history."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.jobs import sampling
from onward.jobs.records import State
from onward.jobs.sampling import Count
from onward.tasks import checks

#: A period with more jobs than this is estimated from a sample of ids.
CAP = 250
SAMPLE = 4_000


@dataclass(frozen=True)
class Period:
    start: datetime
    seconds: float
    succeeded: Count
    failed: Count
    #: The mean seconds from due to started, of the jobs that succeeded. None if none did.
    waited: float | None


def _by_period(condition: str) -> Sql:
    within = f"""
        FROM onward_history WHERE {condition}
        AND finished_at >= given.since AND finished_at < given.since + :seconds
    """
    first = f"{within} ORDER BY finished_at LIMIT :cap"
    select = f"""
        SELECT given.since, count(*), avg(started_at - run_at), min(job.id), max(job.id),
               (SELECT id {within} ORDER BY finished_at DESC LIMIT 1)
        FROM rows(:starts, since double precision) AS given
    """
    return Sql(
        postgres=f"{select}, LATERAL (SELECT id, started_at, run_at {first}) AS job GROUP BY 1",
        sqlite=f"""
            {select} CROSS JOIN onward_history AS job WHERE job.id IN (SELECT id {first}) GROUP BY 1
        """,
    )


BY_PERIOD = {
    State.SUCCEEDED: _by_period("state = 'succeeded'"),
    State.FAILED: _by_period("state = 'failed' AND state <> 'succeeded'"),
}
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
    counts: dict[int, Count] = defaultdict(Count)
    waited: dict[int, float] = {}
    busy: dict[int, list[float]] = {}
    bounds = []
    parameters = {"starts": starts, "seconds": float(seconds), "cap": CAP + 1}
    for start, count, wait, *ids in tx.execute(BY_PERIOD[state], parameters):
        counts[int(start)] = Count(count)
        if wait is not None:
            waited[int(start)] = max(wait, 0.0)
        if count > CAP:
            busy[int(start)] = []
            bounds += ids
    if busy:
        ids, stride = sampling.spread(min(bounds), max(bounds), SAMPLE)
        for found, finished_at, wait in tx.execute(PROBE, {"ids": ids}):
            start = int(finished_at) // seconds * seconds
            if found == state and start in busy:
                busy[start].append(max(wait or 0.0, 0.0))
        for start, waits in busy.items():
            counts[start] = sampling.estimate(max(len(waits) * stride, CAP))
            if len(waits) >= sampling.FEWEST_HITS:
                waited[start] = sum(waits) / len(waits)
    return counts, waited
