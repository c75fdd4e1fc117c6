"""What a job or a batch is tied to: parents, dependants, callbacks, limits and rates."""

from dataclasses import dataclass

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine import format1_limits
from onward.engine.limits import permits
from onward.engine.limits.candidates import needs
from onward.tasks.call import JobLimit

#: No list here is longer.
MOST = 50
#: The search for failed jobs that block others ends after about this many.
MOST_ANCESTORS = 2_000

PARENTS = Sql("""
    SELECT kind, parent_id FROM onward_links
    WHERE waiter_id = :id AND kind <> 'guest' AND met = :met LIMIT :limit
""")
DEPENDANTS = Sql("""
    SELECT waiter_id FROM onward_links WHERE parent_id = :id AND kind = :kind
    ORDER BY waiter_id LIMIT :limit
""")
# A batch waits for the jobs that its duplicates found, and for whatever blocks its first members.
AWAITED_BY_BATCH = Sql("""
    SELECT 'job', parent_id FROM (
        SELECT parent_id FROM onward_links WHERE waiter_id = :id AND kind = 'guest' LIMIT :limit
    ) AS shared
    UNION ALL
    SELECT * FROM (
        SELECT kind, parent_id FROM onward_links
        WHERE waiter_id IN ids(:members) AND kind <> 'guest' AND NOT met LIMIT 1000
    ) AS parents
""")
# The oldest are the likeliest to be stuck.
FIRST_BLOCKED = Sql("""
    SELECT id FROM onward_jobs WHERE state = 'blocked' AND waits IS NULL ORDER BY id LIMIT 500
""")
UNMET_PARENTS = Sql("""
    SELECT kind, parent_id FROM onward_links WHERE waiter_id IN ids(:ids) AND NOT met LIMIT 2000
""")
FINISHED = Sql("SELECT id, state, behind_failure FROM onward_history WHERE id IN ids(:ids)")
IS_BEHIND_FAILURE = Sql("SELECT behind_failure FROM onward_history WHERE id = :id")
FIRST_MEMBERS = Sql("SELECT id, state FROM onward_jobs WHERE batch_id = :id ORDER BY id LIMIT 1000")
CALLBACK_JOBS = Sql("""
    SELECT id FROM onward_jobs WHERE reports_on = :id
    UNION ALL SELECT id FROM onward_history WHERE reports_on = :id
""")
WAIT_STATE = Sql("SELECT gates, cancelling, blockers FROM onward_jobs WHERE id = :id")
HOLDERS = Sql("SELECT id, gates FROM onward_jobs WHERE claim <> 0 AND gates IS NOT NULL")
NEXT_RELEASES = Sql("SELECT due_at, permits FROM onward_releases ORDER BY due_at LIMIT 10000")


@dataclass(frozen=True)
class FullLimit:
    limit: JobLimit
    #: For a limit, the running jobs that fill it; for a rate, when a permit is next free.
    holders: list[int]
    opens_at: float | None


@dataclass(frozen=True)
class WaitState:
    full_limits: list[FullLimit]
    cancelling: bool
    blockers: int


def wait_state(tx: Transaction, job_id: int) -> WaitState:
    for text, cancelling, blockers in tx.execute(WAIT_STATE, {"id": job_id}):
        return WaitState(_full(tx, needs(text).limits), bool(cancelling), blockers)
    return WaitState([], False, 0)


def _full(tx: Transaction, limits: list[JobLimit]) -> list[FullLimit]:
    held = [(job_id, it) for job_id, text in tx.execute(HOLDERS) for it in needs(text).limits]
    full = []
    for limit in limits:
        holders, opens_at = [], None
        if limit.per:
            taken, opens_at = _rate_in_use(tx, limit.key)
            taken = max(taken, format1_limits.starts(tx).get(limit.key, 0))
        else:
            holders = sorted(job_id for job_id, other in held if other.key == limit.key)
            taken = len(holders)
        if taken >= limit.capacity:
            full.append(FullLimit(limit, holders[:MOST], opens_at))
    return full


def _rate_in_use(tx: Transaction, key: str) -> tuple[int, float | None]:
    """Also returns when a permit is next free, unless very many releases come before that."""
    now = tx.now()
    used = sum(row[2] for row in tx.execute(permits.READ, {"keys": [key]}))
    for due_at, text in tx.execute(NEXT_RELEASES):
        if count := permits.read_permits(text).get(key):
            if due_at > now:
                return used, due_at
            used -= count
    return used, None


def is_behind_failure(tx: Transaction, job_id: int) -> bool:
    return any(tx.column(IS_BEHIND_FAILURE, {"id": job_id}))


def parents(tx: Transaction, job_id: int, *, met: bool) -> list[tuple[str, int]]:
    return tx.execute(PARENTS, {"id": job_id, "met": met, "limit": MOST})


def dependants(tx: Transaction, kind: str, parent_id: int) -> list[int]:
    return tx.column(DEPENDANTS, {"id": parent_id, "kind": kind, "limit": MOST})


def awaited_by_batch(tx: Transaction, batch_id: int) -> list[tuple[str, int]]:
    members = tx.execute(FIRST_MEMBERS, {"id": batch_id})
    blocked = [job_id for job_id, state in members if state == "blocked"]
    found = tx.execute(AWAITED_BY_BATCH, {"id": batch_id, "members": blocked, "limit": MOST})
    inside = {("job", job_id) for job_id, _ in members}
    return sorted(set(found) - inside)[:MOST]


def failed_blockers(tx: Transaction) -> list[int]:
    """Failed jobs that the oldest blocked ones wait for."""
    failed: set[int] = set()
    seen: set[int] = set()
    job_ids = tx.column(FIRST_BLOCKED)
    while job_ids and len(seen) < MOST_ANCESTORS:
        links = tx.execute(UNMET_PARENTS, {"ids": job_ids})
        awaited = {parent_id for kind, parent_id in links if kind == "job"} - seen
        seen |= awaited
        finished = tx.execute(FINISHED, {"ids": list(awaited)})
        failed.update(job_id for job_id, state, _ in finished if state == "failed")
        # The failed job is further up from a member that was cancelled behind it.
        job_ids = [job_id for job_id, _, behind_failure in finished if behind_failure]
    return sorted(failed)


def callback_jobs(tx: Transaction, batch_id: int) -> list[int]:
    return tx.column(CALLBACK_JOBS, {"id": batch_id})
