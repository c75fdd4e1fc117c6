"""Moving jobs that end to the history, with all that follows from it, in one transaction."""

from collections.abc import Collection, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from onward.database.sql import Move, Sql
from onward.database.transaction import Transaction
from onward.engine import failure_groups, format1_limits
from onward.engine.batches import batches, dependencies, failed_parents, shared_jobs
from onward.engine.lifecycle import own_options
from onward.engine.limits import permits
from onward.engine.store import live_jobs, queries, wakeups
from onward.engine.workflows import children
from onward.events import JobEventName
from onward.records import State

#: A job's id, the claim that it must be under (0 for none), and its result.
Completion = tuple[int, int, str | None]

#: The columns that a job takes to the history, and that a retry brings back unchanged.
KEPT_COLUMNS = (
    "id",
    "task",
    "queue",
    "priority",
    "args",
    "attempt",
    "created_at",
    "started_at",
    "batch_id",
    "reports_on",
    "token",
    "once",
    "watched",
    "checkpointed",
    "unique_key",
    "gates",
    "fair_key",
    "weight",
    "ordered_key",
    "skips",
    "holds_key",
    "secret_keys",
    "progress",
    "meta",
    "errors",
    "options",
    "tick",
)
ARCHIVE = Move(
    given="rows(:spans, low bigint, high bigint, claim bigint, result text)",
    source="onward_jobs",
    condition="moved.id BETWEEN given.low AND given.high AND moved.claim = given.claim",
    columns=(*KEPT_COLUMNS, "run_at", "worker_id", "expires"),
    target="onward_history",
    values={
        "result": "result",
        "state": "CAST(:state AS text)",
        "finished_at": "{now}",
        "holds_key": "moved.holds_key AND NOT moved.skips AND CAST(:state AS text) = 'failed'",
    },
    summary="""
        list_of(id), list_of(batch_id, batch_id IS NOT NULL), list_of(id, watched),
        list_of(gates, gates IS NOT NULL), list_of(id, options IS NOT NULL)
    """,
)
ASK_TO_STOP = Sql("UPDATE onward_jobs SET cancelling = true WHERE id IN ids(:ids)")

_EVENTS: dict[State, JobEventName] = {
    State.SUCCEEDED: "job_succeeded",
    State.FAILED: "job_failed",
    State.CANCELLED: "job_cancelled",
}


class Ended(NamedTuple):
    ids: list[int]
    #: A batch's id for each of them that is a member.
    memberships: list[int]
    #: Those that have links.
    watched: list[int]
    limits: list[str]
    with_options: list[int]


def end_runs(tx: Transaction, state: State, completions: Sequence[Completion]) -> list[int]:
    """End running jobs. Returns those that were still under their claim, and were not locked."""
    ended = _archive(tx, state, completions)
    permits.release(tx, ended.limits, ran=True)
    cancel_waiting(tx, _follow_up(tx, state, ended))
    return ended.ids


def ask_to_stop(tx: Transaction, jobs: Sequence[live_jobs.LiveJob]) -> None:
    """Cancel those of the locked jobs that are running. They end once their code has stopped."""
    if running := [job.id for job in jobs if job.state == State.RUNNING]:
        tx.execute(ASK_TO_STOP, {"ids": running})
        tx.signal(wakeups.CANCEL)


def cancel_waiting(tx: Transaction, job_ids: Collection[int]) -> None:
    """Cancel those of the jobs that are not running, and whatever waits for them."""
    # A loop, since a chain of dependants may be longer than any stack.
    while job_ids:
        job_ids = _cancel(tx, job_ids, live_jobs.lock(tx, job_ids))


def cancel_locked(tx: Transaction, jobs: Sequence[live_jobs.LiveJob]) -> None:
    """The same for jobs that have just been locked."""
    if jobs:
        cancel_waiting(tx, _cancel(tx, (), jobs))


def _cancel(
    tx: Transaction, job_ids: Collection[int], locked: Sequence[live_jobs.LiveJob]
) -> set[int]:
    """Returns the jobs that can now never run."""
    jobs = [job for job in locked if job.state != State.RUNNING]
    format1_limits.before_cancelling(tx, [job.id for job in jobs if job.limits])
    ended = _archive(tx, State.CANCELLED, [(job.id, 0, None) for job in jobs])
    tx.cancelled += len(ended.ids)
    permits.release(tx, ended.limits, ran=False)
    failed_parents.unmark(tx, set(job_ids).difference(ended.ids))
    return _follow_up(tx, State.CANCELLED, ended)


def cancel_behind_failure(tx: Transaction, job_ids: Collection[int]) -> None:
    """These jobs wait for a failed one. Cancel the members among them, until that is retried.

    Batches that merely wait for one of the jobs stop waiting, and count it in the same way.
    """
    jobs = [job for job in live_jobs.lock(tx, job_ids) if job.state == State.BLOCKED]
    if not jobs:
        return
    ended = _archive(tx, State.CANCELLED, [(job.id, 0, None) for job in jobs if job.batch_id])
    batch_ids = ended.memberships + shared_jobs.stop_waiting_for(tx, [job.id for job in jobs])
    permits.release(tx, ended.limits, ran=False)
    failed_parents.mark(tx, ended.ids)
    children.note_ended(tx, ended.watched)
    failed_parents.count(tx, batch_ids)
    cancel_waiting(tx, batches.count_ended(tx, [(it, State.CANCELLED) for it in batch_ids]))


def _archive(tx: Transaction, state: State, completions: Sequence[Completion]) -> Ended:
    if not completions:
        return Ended([], [], [], [], [])
    ended = Ended(*tx.lists(ARCHIVE, {"spans": _spans(completions), "state": state.value}))
    if ended.ids:
        wakeups.signal_ended(tx, "job", ended.ids)
        queries.announce(tx, _EVENTS[state], ended.ids)
        if state is State.FAILED:
            failure_groups.assign(tx, ended.ids)
        own_options.apply(tx, state, ended.ids if state is State.FAILED else ended.with_options)
    return ended


def _spans(completions: Sequence[Completion]) -> list[list[Any]]:
    """Consecutive ids with one claim and result, as ranges. A range costs one index lookup."""
    spans: list[list[Any]] = []
    span: list[Any] = [0, -1, 0, None]
    for job_id, claim, result in sorted(completions, key=itemgetter(0)):
        if job_id == span[1] + 1 and claim == span[2] and result == span[3]:
            span[1] = job_id
        else:
            span = [job_id, job_id, claim, result]
            spans.append(span)
    return spans


def _follow_up(tx: Transaction, state: State, ended: Ended) -> set[int]:
    """Tell batches, dependants, parents and children. Returns the jobs that can now never run."""
    watched = ended.watched
    memberships = ended.memberships + shared_jobs.stop_waiting_for(tx, watched)
    to_cancel = batches.count_ended(tx, [(batch_id, state) for batch_id in memberships])
    children.note_ended(tx, watched)
    if state is State.SUCCEEDED:
        dependencies.satisfy(tx, "job", watched)
        return to_cancel
    abandoned = children.lock_abandoned(tx, watched)
    ask_to_stop(tx, abandoned)
    to_cancel |= {job.id for job in abandoned}
    if state is State.FAILED:
        cancel_behind_failure(tx, failed_parents.lock_descendants(tx, watched))
    else:
        to_cancel |= dependencies.descendants(tx, "job", watched)
    return to_cancel
