"""What becomes of a job whose run ended without success.

Three budgets are kept apart: errors spend attempts, crashes spend a crash budget, and
interruptions are free. Saved progress restores the first two.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine import secret_keys
from onward.engine.lifecycle.archive import Completion
from onward.engine.limits import permits
from onward.engine.store import live_jobs, queries, wakeups
from onward.engine.store.live_jobs import LiveJob
from onward.engine.workflows import checkpoints, clearing, waits
from onward.events import JobEventName
from onward.records import State, with_error
from onward.tasks.retry import Backoff

#: After this many crashes a job runs alone in a process, so that the next can only be its fault.
SUSPECT_CRASHES = 2
#: After this many it waits ever longer, so that it outlasts other jobs that keep killing workers.
PROMPT_CRASHES = 5
#: A job that kills the whole worker even from a process of its own fails after this many.
MAX_CRASHES = 15

EXPIRED = "expired: it had not started within `expires` of being due"


class Cause(Enum):
    #: It was claimed, and never started.
    GIVEN_BACK = auto()
    #: It was claimed, and it was too late to start.
    EXPIRED = auto()
    SNOOZED = auto()
    #: It stopped at a checkpoint.
    YIELDED = auto()
    #: It waits for a time, a message or its children.
    PARKED = auto()
    RESTARTED = auto()
    #: It needs a secret key that its worker lacks.
    KEY_MISSING = auto()
    #: It was stopped wherever it was.
    STOPPED = auto()
    ERROR = auto()
    #: Its worker died, which any of that worker's jobs may have caused, or none.
    WORKER_DIED = auto()
    #: The process that ran nothing else died.
    RUNNER_DIED = auto()


_NEVER_STARTED = (Cause.GIVEN_BACK, Cause.EXPIRED)


@dataclass(slots=True)
class Outcome:
    cause: Cause
    message: str = ""
    traceback: str = ""
    #: For an error: None if it is not worth a retry.
    retry: Backoff | None = None
    wait: float = 0.0
    max_resumptions: int | None = None
    #: The error says that the code no longer reaches a started step. A retry goes on without it.
    forget_started_steps: bool = False
    #: Whether a whole call of a bulk task went wrong, which fails none of its jobs for good.
    shared: bool = False
    #: The dotted name of the class that the task raised.
    exception: str | None = None
    #: JSON: what it is parked for, and what it restarts with.
    waits: str | None = None
    arguments: str | None = None
    secret_keys: str = ""


#: A job's id, the claim that it must be under, and what happened.
Report = tuple[int, int, Outcome]

RECORD = Sql("""
    UPDATE onward_jobs
    SET state = given.state, claim = given.claim, attempt = given.attempt, errors = given.errors,
        failures = given.failures, crashes = given.crashes, resumptions = given.resumptions,
        light = light AND given.crashes = 0, waits = given.waits,
        worker_id = CASE WHEN given.claim <> 0 THEN worker_id END,
        started_at = CASE WHEN given.started OR given.attempt > 0 THEN started_at END,
        first_started_at = given.first_started_at,
        expires = CASE WHEN given.started THEN NULL
                       WHEN given.wait > 0 THEN expires - ({now} + given.wait - run_at)
                       ELSE expires END,
        run_at = CASE WHEN given.wait > 0 THEN {now} + given.wait ELSE run_at END
    FROM rows(:rows, id bigint, state text, claim bigint, attempt integer, errors text,
              failures integer, crashes integer, resumptions integer, started boolean,
              first_started_at double precision, waits text, wait double precision) AS given
    WHERE same_row(onward_jobs, given.id)
""")
_EVENTS: dict[Cause, JobEventName] = {
    Cause.SNOOZED: "job_interrupted",
    Cause.YIELDED: "job_interrupted",
    Cause.STOPPED: "job_interrupted",
    Cause.PARKED: "job_parked",
    Cause.ERROR: "job_retrying",
    Cause.WORKER_DIED: "job_rescued",
    Cause.RUNNER_DIED: "job_rescued",
}


@dataclass
class Recorded:
    requeued: list[int] = field(default_factory=list)
    #: Jobs that are still under their claim, for the caller to end.
    completions: dict[State, list[Completion]] = field(default_factory=dict)


def record(tx: Transaction, reports: Sequence[Report]) -> Recorded:
    """Requeue the jobs that go on. Skips those that are locked, or whose claim is lost."""
    recorded = Recorded()
    by_run = {(job_id, claim): outcome for job_id, claim, outcome in reports}
    locked = live_jobs.lock_free(tx, [job_id for job_id, _ in by_run])
    jobs = [job for job in locked if (job.id, job.claim) in by_run]
    if not jobs:
        return recorded
    now = tx.now()
    parking = {it.id: text for it in jobs if (text := by_run[it.id, it.claim].waits)}
    parked = waits.parked_states(tx, parking, now)
    rows = []
    events: dict[JobEventName, list[int]] = {}
    requeued = []
    for job in jobs:
        outcome = by_run[job.id, job.claim]
        if started := outcome.cause not in _NEVER_STARTED:
            job.first_started_at = job.first_started_at or job.started_at
        state, wait = _next_state(job, outcome, now)
        if outcome.forget_started_steps:
            checkpoints.forget_unfinished(tx, job.id)
        secret_keys.require(tx, job.id, outcome.secret_keys)
        if state.is_finished:
            recorded.completions.setdefault(state, []).append((job.id, job.claim, None))
        else:
            state, wait = parked.get(job.id, (state, wait))
            if outcome.arguments is not None:
                clearing.restart(tx, job.id, outcome.arguments)
                job.failures = job.crashes = job.resumptions = 0
                job.first_started_at = None
            job.state, job.claim = state, 0
            requeued.append(job)
            if outcome.cause in _EVENTS:
                events.setdefault(_EVENTS[outcome.cause], []).append(job.id)
        rows.append(
            (
                job.id,
                job.state,
                job.claim,
                job.attempt,
                job.errors,
                job.failures,
                job.crashes,
                job.resumptions,
                started,
                job.first_started_at,
                outcome.waits,
                wait,
            )
        )
    tx.execute(RECORD, {"rows": rows})
    permits.release(tx, [job.limits for job in requeued], ran=True)
    wakeups.signal_requeued(tx, [job.queue for job in requeued if job.state == State.READY])
    if delays := [row[-1] for row in rows if row[-1]]:
        tx.signal(wakeups.due_in(min(delays)))
    for name, job_ids in events.items():
        queries.announce(tx, name, job_ids)
    recorded.requeued = [job.id for job in requeued]
    return recorded


def _next_state(job: LiveJob, outcome: Outcome, now: float) -> tuple[State, float]:
    """Update the job's counts and errors. Returns its next state, and how long it waits first."""
    cause, message, wait = outcome.cause, outcome.message, outcome.wait
    goes_on = True
    if cause is Cause.ERROR:
        job.failures += 1
        elapsed = now - (job.first_started_at or now)
        backoff = outcome.retry and outcome.retry.wait_after(job.failures, elapsed)
        goes_on, wait = backoff is not None, backoff or 0.0
        goes_on |= outcome.shared
    elif cause in (Cause.WORKER_DIED, Cause.RUNNER_DIED):
        job.crashes += 1
        at_fault = cause is Cause.RUNNER_DIED and job.crashes > SUSPECT_CRASHES
        goes_on = outcome.shared or not (job.once or at_fault or job.crashes >= MAX_CRASHES)
        if job.crashes > PROMPT_CRASHES:
            wait = 2.0 ** (job.crashes - PROMPT_CRASHES)
        if not goes_on and job.once:
            message += "; on_crash='fail' allows no rerun"
        elif not goes_on:
            message += f"; giving up after {job.crashes} crashes"
    elif cause is Cause.STOPPED and job.once and not job.cancelling:
        goes_on = False
        message = "stopped halfway by its worker's shutdown; on_crash='fail' allows no rerun"
    elif cause is Cause.YIELDED:
        job.resumptions += 1
        if outcome.max_resumptions is not None and job.resumptions > outcome.max_resumptions:
            goes_on = False
            message = f"interrupted again after max_resumptions={outcome.max_resumptions}"

    if message:
        details = outcome.traceback or message
        started_at = None if cause in _NEVER_STARTED else job.started_at
        run = outcome.exception, job.worker_id, started_at
        job.errors = with_error(job.errors, job.attempt, now, message, details, *run)
    is_free = goes_on and not job.cancelling and cause is not Cause.ERROR
    if is_free or cause in _NEVER_STARTED:
        # The claim has counted an attempt, which this run does not spend.
        job.attempt -= 1
    if job.cancelling or cause is Cause.EXPIRED:
        return State.CANCELLED, 0.0
    if not goes_on:
        return State.FAILED, 0.0
    return State.SCHEDULED if wait else State.READY, wait
