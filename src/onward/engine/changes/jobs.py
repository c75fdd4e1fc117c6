"""Retrying, cancelling or deleting the jobs of one part that are still as they were named."""

import msgspec

from onward.database.transaction import Transaction
from onward.engine.changes import targets
from onward.engine.changes.result import ChangeResult, counting_effects, moved_on
from onward.engine.changes.targets import Part, Target
from onward.engine.lifecycle import archive, cancel, delete, retry
from onward.engine.store import queries
from onward.records import State

SHARED = "had also been asked for from outside the batch"
_SINGLY = {"retry": retry.retry, "cancel": cancel.cancel, "delete": delete.delete}


class Rule(msgspec.Struct, frozen=True):
    action: str
    #: A job may move between these until it is changed.
    states: tuple[State, ...]
    #: Whether the jobs were named by id, and are changed as `app.jobs.retry(id)` would.
    by_id: bool = False


def change(tx: Transaction, rule: Rule, part: Part, within: set[int] | None = None) -> ChangeResult:
    """`within` are the batches that the jobs must still be in."""
    result, locked = ChangeResult(), targets.lock(tx, part)
    moved = _states(tx, [job_id for job_id in part.ids if job_id not in locked])
    jobs = []
    for job_id in part.ids:
        if (job := locked.get(job_id)) is None:
            was_finished = job_id in moved and job_id not in part.unfinished
            result.pass_over("had been retried" if was_finished else moved_on(moved.get(job_id)))
        elif reason := _why_not(job, rule, part, within):
            result.pass_over(reason)
        else:
            jobs.append(job)
    if jobs:
        with counting_effects(tx, result):
            _act(tx, rule, jobs)
        _count_outcomes(tx, rule.action, jobs, result)
    return result


def _states(tx: Transaction, job_ids: list[int]) -> dict[int, str]:
    return dict(tx.execute(queries.STATES, {"ids": job_ids})) if job_ids else {}


def _why_not(job: Target, rule: Rule, part: Part, within: set[int] | None) -> str | None:
    has_run_since = job.ran_at > part.latest
    if job.is_finished and has_run_since:
        return f"had been retried, and had {'failed' if job.state == 'failed' else 'ended'} again"
    if job.state not in rule.states:
        return moved_on(job.state)
    if has_run_since and rule.action == "retry":
        return "had run again"
    return SHARED if within is not None and job.batch_id not in within else None


def _act(tx: Transaction, rule: Rule, jobs: list[Target]) -> None:
    action, hooks, job_ids = rule.action, tx.context.hooks, [job.id for job in jobs]
    # Deleting by a filter has a hook of its own, around the whole change.
    if rule.by_id or (action != "delete" and hooks.wraps(action)):
        for job_id in sorted(job_ids, reverse=True):
            hooks.around_job(action, tx, job_id, _SINGLY[action])
    elif action == "cancel":
        cancel.cancel_many(tx, job_ids)
    elif action == "delete":
        archive.cancel_waiting(tx, [job.id for job in jobs if not job.is_finished])
        delete.purge(tx, delete.lock_finished(tx, job_ids))
    else:
        # Cancelled ones first, since a failed job's retry brings back those that wait for it.
        for state in State.SCHEDULED, State.CANCELLED, State.FAILED:
            if in_state := [job.id for job in jobs if job.state == state]:
                retry.retry_locked(tx, in_state, state)


def _count_outcomes(tx: Transaction, action: str, jobs: list[Target], result: ChangeResult) -> None:
    """From what is stored now, since a hook or a held key may have left a job as it was."""
    states = _states(tx, [job.id for job in jobs])
    unchanged = []
    for job in jobs:
        state = states.get(job.id)
        if action != "retry" and not job.is_finished and state in (None, State.CANCELLED):
            # `counting_effects` counted the job itself among those that were cancelled with it.
            result.also_cancelled = max(result.also_cancelled - 1, 0)
        if action == "cancel" and job.is_finished:
            result.pass_over(moved_on(state))
        elif action == "cancel" and state == State.RUNNING:
            result.asked_to_stop += 1
        elif state == job.state or (action == "retry" and state == State.CANCELLED):
            unchanged.append(job.id)
        else:
            result.changed += 1
    behind = retry.waiting_for_retry(tx, unchanged) if action == "retry" else set()
    result.pass_over("had to wait for the retry of a failed job", len(behind))
    reason = "had been kept by a hook"
    if action == "retry" and not tx.context.hooks.wraps(action):
        reason = "had a unique key that an unfinished job holds"
    result.pass_over(reason, len(unchanged) - len(behind))
