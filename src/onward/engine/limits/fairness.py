"""Fair keys take turns. A round goes through the keys in the order of an index, so nothing is
counted at the enqueue, and a turn costs one probe however many keys and jobs there are.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from operator import attrgetter
from typing import Any

import msgspec

from onward.database.sql import Probes, Sql, Walk
from onward.database.transaction import Transaction
from onward.engine.limits.candidates import COLUMNS, HEAD, TASK, Candidate

#: One read goes through no more priorities than this.
MOST_PRIORITIES = 8
#: Turns are remembered for this many priorities, since there may be as many as jobs.
REMEMBERED_PRIORITIES = 64
#: So many keys are found by a probe each. For more, so many jobs tell first how many a key has.
FEW_KEYS, SAMPLE_JOBS = 16, 256
#: A key with this added sorts after that key, and before every later one.
_NEXT = "\x01"

#: A round, a fair key, and how many turns that key has then had in the round.
Turn = tuple[int, str, int]

LATEST_STARTS = Sql("""
    SELECT 0 - priority, fair_key FROM (
        SELECT queue, priority, fair_key, started_at FROM onward_history
        WHERE state = 'succeeded' AND finished_at <= (SELECT {now})
        ORDER BY finished_at DESC LIMIT 100
    ) AS latest WHERE queue = :queue ORDER BY started_at, fair_key
""")


class Turns(msgspec.Struct, array_like=True):
    """How far the keys of one priority have come."""

    last: Turn = (0, "", 0)
    #: The least weight so far. It gets one turn in each round, and the others more in proportion.
    unit: int = 2**62

    def of(self, jobs: list[Candidate]) -> dict[int, Turn]:
        """By id, the next turns of jobs that are given oldest first."""
        by_key: dict[str, list[Candidate]] = {}
        for job in jobs:
            by_key.setdefault(job.fair_key, []).append(job)
        weights = [_weight(its_jobs[0]) for its_jobs in by_key.values()]
        unit = self.unit = min(self.unit, *weights)
        last_round, last_key, had = self.last
        turns = {}
        for (key, its_jobs), weight in zip(by_key.items(), weights, strict=True):
            # Before the round r, a key has had r * weight / unit turns, rounded up.
            next_round = last_round + (key < last_key)
            number = _divide_up(next_round * weight, unit) + had * (key == last_key)
            for job in its_jobs:
                its_round = number * unit // weight
                number += 1
                turns[job.id] = its_round, key, number - _divide_up(its_round * weight, unit)
        return turns


def resumed(tx: Transaction, queue: str) -> dict[int, Turns]:
    """By rank, turns that go on after the last key served.

    Workers that are often replaced would otherwise never get past the first keys.
    """
    latest: dict[int, str] = dict(tx.execute(LATEST_STARTS, {"queue": queue}))
    return {rank: Turns((0, key + _NEXT, 0)) for rank, key in latest.items()}


def _divide_up(number: int, divisor: int) -> int:
    return -(-number // divisor)


def _weight(job: Candidate) -> int:
    """In thousandths, since a rounding error would put a turn into the wrong round."""
    return round(1000 * job.weight) if job.weight else 1000


def in_order(
    jobs: Iterable[Candidate], turns: dict[int, Turns]
) -> tuple[list[Candidate], dict[int, Turn]]:
    """The jobs by priority, then by turn, then oldest first; and the turn of each, by its id."""
    ordered = sorted(jobs, key=attrgetter("rank", "id"))
    if not (turns or any(job.fair_key for job in ordered)):
        return ordered, {}
    by_rank = defaultdict(list)
    for job in ordered:
        by_rank[job.rank].append(job)
    ordered = []
    turn_of: dict[int, Turn] = {}
    for rank, its_jobs in by_rank.items():
        turn_of |= turns.setdefault(rank, Turns()).of(its_jobs)
        ordered += sorted(its_jobs, key=lambda job: turn_of[job.id])
    return ordered, turn_of


def advance(turns: dict[int, Turns], turn_of: dict[int, Turn], served: Iterable[Candidate]) -> None:
    """These jobs, which are in order, have had their turns."""
    if turn_of:
        for job in served:
            turns[job.rank].last = turn_of[job.id]
        for rank in list(turns)[:-REMEMBERED_PRIORITIES]:
            del turns[rank]


class Index:
    """Reads from an index on (`source`, priority, fair key, id) that has this condition."""

    def __init__(self, condition: str, source: str) -> None:
        column = TASK if source == "task" else source
        rows = f"FROM onward_jobs WHERE {condition} AND {column} = given.source"
        at_rank = f"{rows} AND 0 - priority = :rank"
        sources = "FROM rows(:sources, source text) AS given"
        self._next_ranks = Probes(f"""
            SELECT (SELECT 0 - priority {rows} AND 0 - priority > :rank
                    ORDER BY 0 - priority LIMIT 1) {sources}
        """)
        names = "pos, id, task, gates, last_key, weight, light, line, woken_at, ordered_key, queue"
        first = f"each(job, SELECT * {at_rank} AND fair_key %s ORDER BY fair_key, id LIMIT 1)"
        firsts = Walk(
            "firsts",
            f"source, number, {names}",
            f"SELECT given.source, 1, {COLUMNS} {sources} {first % '>= :start'}",
            f"""
            SELECT given.source, given.number + 1, {COLUMNS} FROM firsts AS given
            {first % "> given.last_key"} WHERE given.number < :count
            """,
        )
        self._firsts = Probes(f"SELECT {names} FROM firsts", firsts)
        self._jobs = Probes(f"""
            SELECT {COLUMNS} FROM rows(:keys, source text, key text) AS given
            each(job, SELECT * {at_rank} AND fair_key BETWEEN given.key AND given.key
                      ORDER BY fair_key, id LIMIT :count)
        """)
        self._firsts_among = Sql(f"""
            SELECT firsts.jobs, {COLUMNS} FROM (
                SELECT min(id) AS first, count(*) AS jobs FROM (
                    SELECT fair_key, id {at_rank.replace("given.source", ":source")}
                    AND fair_key >= :start ORDER BY fair_key, id LIMIT :rows
                ) AS some_jobs GROUP BY fair_key ORDER BY fair_key LIMIT :count
            ) AS firsts each(job, SELECT * FROM onward_jobs WHERE id = first)
        """)
        self._source = attrgetter(source)

    def read(
        self, tx: Transaction, queue: str, sources: list[str], turns: dict[int, Turns], count: int
    ) -> tuple[list[Candidate], int | None]:
        """About `count` jobs whose turn is next, and the first rank that may have more, if any."""
        given = {"queue": queue, "sources": sources, "rank": HEAD[0]}
        found: list[Candidate] = []
        for _ in range(MOST_PRIORITIES):
            ranks = tx.column(self._next_ranks, given)
            rank = min((it for it in ranks if it is not None), default=None)
            if rank is None:
                break
            given["rank"] = rank
            jobs, is_all = self._at_rank(tx, given, turns.get(rank, Turns()), count - len(found))
            found += jobs
            if not is_all or len(found) >= count:
                break
        return found, rank

    def _first_jobs(
        self, tx: Transaction, given: dict[str, Any], start: str, count: int
    ) -> list[Candidate]:
        """The first job of each of the next keys.

        While keys have few jobs each, reading past those is quicker than a probe for each key.
        """
        found: list[Candidate] = []
        given, size = given | {"source": given["sources"][0]}, SAMPLE_JOBS
        has_few_jobs = count > FEW_KEYS and len(given["sources"]) == 1
        while has_few_jobs:
            wanted = {"start": start, "count": count, "rows": size}
            rows = tx.execute(self._firsts_among, given | wanted)
            found += (Candidate(*row[1:]) for row in rows)
            count -= len(rows)
            if not count or sum(row[0] for row in rows) < size:
                return found
            start = max(job.fair_key for job in found) + _NEXT
            jobs_per_key = _divide_up(size, len(rows))
            has_few_jobs = jobs_per_key <= tx.dialect.rows_per_probe
            size = jobs_per_key * (count + FEW_KEYS)
        rows = tx.execute(self._firsts, given | {"start": start, "count": count})
        return found + [Candidate(*row) for row in rows]

    def _at_rank(
        self, tx: Transaction, given: dict[str, Any], turns: Turns, count: int
    ) -> tuple[list[Candidate], bool]:
        """Enough jobs of one priority for the next `count` turns, and whether that is all."""

        def firsts(start: str, count: int) -> list[Candidate]:
            return sorted(self._first_jobs(tx, given, start, count), key=attrgetter("fair_key"))

        # One key more, since the last one served may have no turn left in this round.
        start = turns.last[1]
        jobs = firsts(start, count + 1)
        missing = count + 1 - len({job.fair_key for job in jobs})
        if start and missing > 0:
            jobs += [job for job in firsts("", missing) if job.fair_key < start]
        weights = {job.fair_key: _weight(job) for job in jobs}
        if not weights:
            return [], True
        # Read as many jobs of each key as it has turns in the rounds that `count` jobs take.
        unit = min(turns.unit, *weights.values())
        rounds = _divide_up(count * unit, sum(weights.values()))
        by_count = defaultdict(list)
        for job in jobs:
            by_count[min(_divide_up(rounds * weights[job.fair_key], unit), count)].append(job)
        found = by_count.pop(1, [])
        is_all = not found
        for each, its_firsts in by_count.items():
            keys = [(self._source(job), job.fair_key) for job in its_firsts]
            rows = tx.execute(self._jobs, given | {"keys": keys, "count": each})
            found += (jobs := [Candidate(*row) for row in rows])
            is_all = is_all and each not in Counter((it.task, it.fair_key) for it in jobs).values()
        return found, is_all and len(weights) <= count
