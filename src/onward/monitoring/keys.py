"""The busiest fair keys, and the ordered keys that failed jobs hold."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from onward.database.sql import Probes, Sql
from onward.database.transaction import Transaction
from onward.engine.claiming.claim import WOKEN
from onward.engine.limits import ordered
from onward.engine.limits.wait_queues import WAITING
from onward.engine.store.queries import LIVE
from onward.monitoring import job_counts, sampling
from onward.monitoring.sampling import Count
from onward.tasks import checks
from onward.tasks.call import ORDERED_LIMIT

MOST_FAIR_KEYS = 10
MOST_HELD_KEYS = 1_000
#: No count reads more rows than this.
CAP = 10_000


def _by_fair_key(rows: str) -> Sql:
    return Sql(f"""
        SELECT queue, fair_key, count(*)
        FROM (SELECT queue, fair_key FROM onward_jobs WHERE {rows} LIMIT :cap) AS job GROUP BY 1, 2
    """)


READY = (
    _by_fair_key(f"{WOKEN} ORDER BY queue"),
    _by_fair_key(f"{WAITING} AND fair_key <> '' ORDER BY line, 0 - priority"),
)
RUNNING = _by_fair_key("state = 'running' ORDER BY worker_id DESC")
SAMPLED = _by_fair_key("id IN ids(:ids) AND concat(state, '') = 'ready'")
HELD = Sql("""
    SELECT ordered_key, id, task, finished_at FROM onward_history WHERE holds_key
    ORDER BY ordered_key LIMIT :limit
""")
BEHIND = Probes("""
    SELECT given.key, (
        SELECT count(*) FROM (
            SELECT 1 FROM onward_jobs WHERE ordered_key = given.key
            ORDER BY holds_key DESC, id LIMIT :cap
        ) AS job
    ) FROM rows(:keys, key text) AS given
""")
OF_JOB = Sql(f"""
    SELECT fair_key, name, coalesce({ordered.FAILED_HOLDER}, (SELECT id {ordered.FIRST}))
    FROM (
        SELECT fair_key, ordered_key AS name FROM onward_jobs WHERE id = :id
        UNION ALL SELECT fair_key, ordered_key FROM onward_history WHERE id = :id
    ) AS given
""")


@dataclass(frozen=True)
class FairKey:
    queue: str
    key: str
    ready: Count
    running: int


@dataclass(frozen=True)
class HeldKey:
    """An ordered key under which nothing runs until its failed job is dealt with."""

    key: str
    job_id: int
    task: str
    failed_at: datetime
    #: The unfinished jobs with this key.
    waiting: Count


@dataclass(frozen=True)
class JobKeys:
    fair: str | None = None
    ordered: str | None = None
    #: The job whose turn it is under the ordered key.
    first: int | None = None


def busiest_fair_keys(tx: Transaction) -> list[FairKey]:
    """Those with the most ready jobs. Past the cap, a sample of ids finds and estimates them."""

    def count(statement: Sql, **given: object) -> Counter[tuple[str, str]]:
        rows = tx.execute(statement, {"cap": CAP, **given})
        return Counter({(queue, key): jobs for queue, key, jobs in rows})

    woken, waiting = map(count, READY)
    seen, running = woken + waiting, count(RUNNING)
    ready = {key: Count(jobs) for key, jobs in seen.items()}
    if CAP in (woken.total(), waiting.total()):
        [(low, high)] = tx.execute(job_counts.ID_RANGE[LIVE])
        ids, stride = sampling.spread(low or 0, high or 0, job_counts.SAMPLE)
        hits = count(SAMPLED, ids=ids, cap=len(ids))
        ready = {
            it: sampling.beyond(max(seen[it], hits[it]), hits[it], stride) for it in seen | hits
        }
    found = [
        FairKey(queue, key, ready.get((queue, key), Count()), running[queue, key])
        for queue, key in ready.keys() | running.keys()
        if key
    ]
    return busiest(found)


def busiest(keys: list[FairKey]) -> list[FairKey]:
    return sorted(keys, key=lambda it: (-it.ready, -it.running, it.queue, it.key))[:MOST_FAIR_KEYS]


def held_keys(tx: Transaction) -> list[HeldKey]:
    if not (held := tx.execute(HELD, {"limit": MOST_HELD_KEYS})):
        return []
    cap = CAP // len(held)
    behind: dict[str, int] = dict(
        tx.execute(BEHIND, {"keys": [row[0] for row in held], "cap": cap + 1})
    )
    return [
        HeldKey(
            key.removeprefix(ORDERED_LIMIT),
            job_id,
            task,
            checks.moment(failed_at),
            Count(behind[key]) if behind[key] <= cap else Count(cap, "at_least"),
        )
        for key, job_id, task, failed_at in held
    ]


def of_job(tx: Transaction, job_id: int) -> JobKeys:
    for fair_key, key, first in tx.execute(OF_JOB, {"id": job_id}):
        return JobKeys(fair_key or None, key and key.removeprefix(ORDERED_LIMIT), first)
    return JobKeys()
