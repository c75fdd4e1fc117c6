"""Claiming: from ready to running, under a number that every later write of the run must match."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import starmap
from operator import attrgetter
from typing import Any

import msgspec

from onward.clock import monotonic
from onward.database.sql import Sql, Take
from onward.database.transaction import Transaction
from onward.engine.limits import permits
from onward.engine.limits.candidates import HEAD, Candidate, Position
from onward.engine.limits.fairness import Turns
from onward.engine.limits.wait_queues import LEAVE
from onward.engine.store import live_jobs, payloads, wakeups
from onward.engine.workers import can_run
from onward.records import with_error
from onward.tasks.job_options import JobOptions

#: Seconds until the next try for a job whose row another transaction holds.
LOCKED_ROW_WAIT = 0.05


class Details(msgspec.Struct, array_like=True):
    failures: int = 0
    options: JobOptions | None = None
    #: Times on `monotonic()`, which all processes of a host share.
    expires_at: float | None = None
    first_started_at: float | None = None


class Claimed(msgspec.Struct, gc=False):
    id: int
    task: str
    args: str
    priority: int
    attempt: int
    crashes: int
    checkpointed: bool | int
    batch_id: int | None
    reports_on: int | None
    meta: str | None
    token: int | None
    run_at: float
    #: `Details`, or None for most jobs. They share a column, since each one slows every claim.
    details_json: str | None

    @property
    def details(self) -> Details:
        return msgspec.json.decode(self.details_json or "[]", type=Details)


@dataclass(slots=True)
class Request:
    worker_id: int
    claim: int
    queue: str
    #: The tasks that the worker knows, and those among them that it may prefetch.
    tasks: list[str]
    short_tasks: list[str]
    #: How many jobs can start at once, and how many may be claimed in all.
    free: int
    limit: int
    #: Only a hint: it lets PostgreSQL skip index entries that an old snapshot keeps alive.
    position: Position = HEAD
    #: How many more jobs an admission reads than it may claim.
    look_ahead: int = 0
    #: Whether the queue is known to have no ready jobs but woken ones.
    only_woken: bool = False
    #: By negated priority: which fair key was served last.
    turns: dict[int, Turns] = field(default_factory=dict)
    #: The ids of the worker's secret keys.
    secret_keys: Collection[str] = ()

    def can_run(self, tasks: Iterable[str]) -> set[str]:
        """Those of these Candidates' tasks that the worker knows, and has the keys for."""
        return {it for it in set(tasks) if can_run(it, self.tasks, self.secret_keys)}

    def parameters(self) -> dict[str, Any]:
        return {
            "worker": self.worker_id,
            "claim": self.claim,
            "queue": self.queue,
            "tasks": self.tasks,
            "short": self.short_tasks,
            "clock": monotonic(),
            "free": self.free,
            "limit": self.limit,
            "rank": self.position[0],
            "after": self.position[1],
        }


_ON_OUR_CLOCK = "coalesce(CAST({} - {{now}} + CAST(:clock AS double precision) AS text), 'null')"
_COMPUTED = {
    "args": payloads.args_of("onward_jobs"),
    "run_at": "coalesce(tick, run_at)",
    "details_json": f"""
        CASE WHEN failures > 0 OR options IS NOT NULL
                  OR coalesce(expires, first_started_at) IS NOT NULL
        THEN concat('[', CAST(failures AS text), ',', coalesce(options, 'null'),
                    ',', {_ON_OUR_CLOCK.format("run_at + expires")},
                    ',', {_ON_OUR_CLOCK.format("first_started_at")}, ']') END
    """,
}
_CLAIMED = ", ".join(_COMPUTED.get(name, name) for name in Claimed.__struct_fields__)
#: Claims see two kinds of ready job, each in an index of its own: those in no wait queue, and
#: those that have been woken in one.
NEVER_WAITED = "state = 'ready' AND line IS NULL"
WOKEN = "state = 'ready' AND woken_at IS NOT NULL"
MAY_CLAIM = """
    NOT EXISTS (SELECT 1 FROM onward_pauses WHERE queue = :queue)
    AND EXISTS (SELECT 1 FROM onward_workers WHERE id = :worker)
"""
_ANY_WOKEN = f"EXISTS (SELECT 1 FROM onward_jobs WHERE {WOKEN} AND queue = :queue)"
_NEEDS_ADMISSION = "gates IS NOT NULL OR NOT (task IN texts(:tasks))"
_START = """
    state = 'running', claim = :claim, worker_id = :worker, attempt = attempt + 1,
    started_at = {now}, debounce_key = NULL
"""
# The claim stops short of a job that needs an admission, and of one that must not be prefetched
# once the free slots are taken.
TAKE = Take(
    table="onward_jobs",
    condition=f"""
        {NEVER_WAITED} AND queue = :queue AND {MAY_CLAIM} AND NOT {_ANY_WOKEN}
        AND hint((-priority, id) > (CAST(:rank AS integer), CAST(:after AS bigint)))
    """,
    rank="-priority",
    stop=_NEEDS_ADMISSION,
    stop_ahead="NOT (light AND task IN texts(:short))",
    changes=_START,
    returning=_CLAIMED,
)
NEXT_NEEDS_ADMISSION = Sql(f"""
    SELECT CASE WHEN {_ANY_WOKEN} THEN true ELSE (
        SELECT {_NEEDS_ADMISSION} FROM onward_jobs WHERE {NEVER_WAITED} AND queue = :queue
        ORDER BY -priority, id LIMIT 1
    ) END
    WHERE {MAY_CLAIM}
""")
# `concat` hides the state from the planner, which would otherwise read that state's whole index.
_READY = "FROM onward_jobs WHERE id IN ids(:ids) AND concat(state, '') = 'ready'"
TAKE_THESE = Sql(f"""
    UPDATE onward_jobs SET {_START}, {LEAVE}, holds_key = ordered_key IS NOT NULL
    WHERE at_rows(
        SELECT {{row_id}} {_READY} AND concat(queue, '') = :queue AND {MAY_CLAIM} {{skip_locked}}
    )
    RETURNING {_CLAIMED}
""")
LOCK_READY = Sql(f"""
    SELECT list_of(id), list_of(id, debounce_key IS NOT NULL),
           list_of(gates, debounce_key IS NOT NULL)
    FROM (SELECT id, gates, debounce_key {_READY} {{skip_locked}}) AS free
""")
STILL_READY = Sql(f"SELECT id {_READY}")
UNDER_CLAIMS = Sql("""
    SELECT id, claim FROM onward_jobs
    WHERE state = 'running' AND worker_id = :worker AND claim IN ids(:claims)
""")
RESCHEDULE = Sql(f"""
    UPDATE onward_jobs
    SET state = 'scheduled', run_at = {{now}} + :wait, {LEAVE},
        expires = expires - ({{now}} + :wait - run_at)
    WHERE id IN ids(:ids)
""")


def take(tx: Transaction, request: Request) -> list[Claimed]:
    """Claim plain jobs from the head of a queue, in one statement. They come in queue order."""
    jobs = sorted(starmap(Claimed, tx.execute(TAKE, request.parameters())), key=attrgetter("id"))
    jobs.sort(key=attrgetter("priority"), reverse=True)
    return jobs


def next_needs_admission(tx: Transaction, request: Request) -> bool | None:
    """Whether `take` would stop at the head of the queue. None if there is no job to claim."""
    return next(iter(tx.column(NEXT_NEEDS_ADMISSION, request.parameters())), None)


def take_these(tx: Transaction, request: Request, job_ids: list[int]) -> list[Claimed]:
    """Claim those of the admitted jobs that are not locked. They come in the order given."""
    rows = tx.execute(TAKE_THESE, request.parameters() | {"ids": job_ids}) if job_ids else []
    by_id = {row[0]: row for row in rows}
    return [Claimed(*by_id[job_id]) for job_id in job_ids if job_id in by_id]


def lock_ready(tx: Transaction, jobs: Collection[Candidate]) -> tuple[set[int], set[int]]:
    """Returns those that it locked, and those that are still ready but cannot be had now."""
    limits = {job.id: job.limits for job in jobs}
    if not limits:
        return set(), set()
    job_ids, *debounced = tx.lists(LOCK_READY, {"ids": list(limits)})
    # A newer call may have replaced a debounced job's limits.
    free = set(job_ids) - {it for it, text in zip(*debounced, strict=True) if text != limits[it]}
    others = list(limits.keys() - free)
    return free, set(tx.column(STILL_READY, {"ids": others}) if others else ())


def under_claims(tx: Transaction, worker_id: int, claims: list[int]) -> list[tuple[int, int]]:
    return tx.execute(UNDER_CLAIMS, {"worker": worker_id, "claims": claims})


def postpone(tx: Transaction, job_id: int, wait: float, message: str, traceback: str) -> None:
    """Move a ready job that cannot be claimed out of the way of those behind it."""
    for job in live_jobs.lock_free(tx, [job_id]):
        if job.state == "ready":
            errors = with_error(job.errors, job.attempt + 1, tx.now(), message, traceback)
            live_jobs.set_errors(tx, {job_id: errors})
            reschedule(tx, [job], wait)


def reschedule(tx: Transaction, jobs: list[live_jobs.LiveJob], wait: float) -> None:
    """Make locked, ready jobs due again after `wait` seconds. They expire no later for it."""
    if jobs:
        tx.execute(RESCHEDULE, {"ids": [job.id for job in jobs], "wait": wait})
        permits.release(tx, [job.limits for job in jobs], ran=False)
        tx.signal(wakeups.due_in(wait))
