"""Failed jobs, grouped by task and by what went wrong.

A group is counted from its index up to a cap, and estimated past that, so a large one costs little.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from onward.database.sql import Probes, Sql
from onward.database.transaction import Transaction
from onward.engine import failure_groups
from onward.engine.error_gist import gist
from onward.monitoring import sampling
from onward.monitoring.sampling import Count, Precision
from onward.tasks import checks

#: How many jobs with no stored group one call reads.
MOST_UNGROUPED = 10_000
#: The groups share this many ids, and each has at least a few.
MOST_IDS, FEWEST_IDS = 1_000, 5

#: Rows read at once in looking for groups, and rows that the large groups then share.
STEP, BUDGET = 1_000, 60_000
SAMPLE = 2_000

# With `+ 0`, no planner goes through the table by id.
_IN_RANGE = "state = 'failed' AND id + 0 >= :floor AND id + 0 < :before"
_TALLY = f"""
    SELECT error_group, count(*), min(finished_at), max(finished_at), min(id), max(id) FROM (
        SELECT error_group, id, finished_at FROM onward_history
        WHERE {_IN_RANGE} AND %s LIMIT :limit
    ) AS job GROUP BY error_group
"""
FOLLOWING = Sql(_TALLY % "error_group > :number ORDER BY error_group, id")
OLDEST_OF = Sql(_TALLY % "error_group = :number ORDER BY id")
NEWEST_OF = Sql(_TALLY % "error_group = :number ORDER BY id DESC")
PROBE = Sql("SELECT error_group FROM onward_history WHERE id IN ids(:ids)")
NEWEST = Probes(f"""
    SELECT given.number, job.id FROM rows(:groups, number bigint) AS given each(job,
        SELECT id FROM onward_history WHERE {_IN_RANGE} AND error_group = given.number
        ORDER BY id DESC LIMIT :limit
    )
""")


@dataclass(frozen=True)
class FailureGroup:
    task: str
    #: The last error with its particulars left out, as in `HTTPError: 429 for order …`.
    error: str
    #: The whole message of the newest job.
    example: str
    count: Count
    #: The newest first. With over 1,000 failed jobs in all, only some.
    job_ids: list[int]
    first_at: datetime
    last_at: datetime


@dataclass(frozen=True)
class Failures:
    #: The largest first.
    groups: list[FailureGroup]
    #: How many smaller groups the limit has left out.
    omitted: int
    #: Set only while many jobs of format 1 have no group yet. Pass it as `before` to go on.
    before: int | None


@dataclass
class _Tally:
    count: int
    first: float
    last: float
    lowest_id: int = 0
    highest_id: int = 0
    precision: Precision = "exact"
    job_ids: list[int] = field(default_factory=list)


def grouped(tx: Transaction, before: int, limit: int) -> Failures:
    ungrouped = failure_groups.ungrouped(tx, MOST_UNGROUPED + 1, before)
    floor = ungrouped[MOST_UNGROUPED - 1] if len(ungrouped) > MOST_UNGROUPED else None
    bounds = {"floor": floor or 0, "before": before}
    tallies = _stored_groups(tx, bounds)
    _count_in(tx, tallies, ungrouped[:MOST_UNGROUPED])

    largest = sorted(tallies, key=lambda it: (-tallies[it].count, tallies[it].first, it))[:limit]
    are_few = sum(tally.count for tally in tallies.values()) <= MOST_IDS
    most = MOST_IDS if are_few else max(MOST_IDS // len(largest), FEWEST_IDS)
    for number, job_id in tx.execute(NEWEST, {**bounds, "groups": largest, "limit": most}):
        tallies[number].job_ids.append(job_id)
    # The jobs of a group may have been retried since it was counted.
    by_newest = {max(it.job_ids): it for it in map(tallies.__getitem__, largest) if it.job_ids}
    examples = {it.id: it for it in failure_groups.read(tx, by_newest)}
    groups = [
        FailureGroup(
            example.task,
            gist(example.message),
            example.message or "",
            Count(tally.count, tally.precision),
            sorted(set(tally.job_ids), reverse=True)[:most],
            checks.moment(tally.first),
            checks.moment(tally.last),
        )
        for job_id, tally in by_newest.items()
        if (example := examples.get(job_id))
    ]
    return Failures(groups, len(tallies) - len(largest), floor)


def _stored_groups(tx: Transaction, bounds: dict[str, int]) -> dict[int, _Tally]:
    def read(statement: Sql, number: int, limit: int) -> dict[int, _Tally]:
        rows = tx.execute(statement, bounds | {"number": number, "limit": limit})
        return {its: _Tally(*rest) for its, *rest in rows}

    tallies: dict[int, _Tally] = {}
    # Read the index a step at a time. Each step skips the rest of the group in which the last one
    # ended, and `cut` lists those groups, to be counted on their own below.
    cut = [-1]
    while True:
        tallies |= (found := read(FOLLOWING, cut[-1], STEP))
        if sum(tally.count for tally in found.values()) < STEP:
            break
        cut.append(max(found))

    large, budget = {}, BUDGET
    for left, number in zip(range(len(cut) - 1, 0, -1), cut[1:], strict=True):
        cap = max(budget // left, STEP)
        tally = tallies[number] = read(OLDEST_OF, number, cap + 1).get(number, tallies[number])
        budget -= tally.count
        if tally.count > cap:
            newest = read(NEWEST_OF, number, STEP).get(number, tally)
            tally.first, tally.last = min(tally.first, newest.first), max(tally.last, newest.last)
            tally.count, tally.highest_id, large[number] = cap, newest.highest_id, tally
    if large:
        _estimate(tx, large)
    return tallies


def _estimate(tx: Transaction, large: dict[int, _Tally]) -> None:
    low = min(tally.lowest_id for tally in large.values())
    ids, stride = sampling.spread(low, max(it.highest_id for it in large.values()), SAMPLE)
    hits = Counter(tx.column(PROBE, {"ids": ids}))
    for number, tally in large.items():
        count = sampling.beyond(tally.count, hits[number], stride)
        tally.count, tally.precision = int(count), count.precision


def _count_in(tx: Transaction, tallies: dict[int, _Tally], job_ids: list[int]) -> None:
    for start in range(0, len(job_ids), failure_groups.AT_ONCE):
        for job in failure_groups.read(tx, job_ids[start : start + failure_groups.AT_ONCE]):
            number = failure_groups.number(job.task, job.message)
            tally = tallies.setdefault(number, _Tally(0, job.at, job.at))
            tally.count += 1
            tally.first, tally.last = min(tally.first, job.at), max(tally.last, job.at)
            tally.job_ids.append(job.id)
