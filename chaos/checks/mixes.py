"""What must hold of any mix. The checks of limits, rates, owners and branches cover mixes too."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, permutations

from chaos.mixed_jobs import MixedJobs
from chaos.observations import CLOCK_RESOLUTION, Observations
from chaos.record import Handled, Plan, Stranded


def no_mixed_job_lost(observations: Observations) -> Iterator[str]:
    mixes = observations.mixes
    for job_id in {*mixes.answers.values(), *mixes.own} - observations.jobs.keys():
        shapes = [mixes.plans[run.label].shape for run in mixes.runs(job_id) if run.label]
        is_forgotten = any(it.forgotten for it in shapes) and mixes.returned(job_id) < math.inf
        if not (is_forgotten or mixes.may_be_deleted(job_id)):
            yield f"job {job_id} is gone, though neither an operator nor retention could delete it"


def no_mixed_job_invented(observations: Observations) -> Iterator[str]:
    mixes = observations.mixes
    for label, job_ids in mixes.carriers.items():
        if label not in mixes.plans:
            yield f"the call {label} was rolled back or never made, but became jobs {job_ids}"
        elif len(job_ids | {mixes.job_of(label)}) > 1:
            yield f"the call {label} became jobs {job_ids | {mixes.job_of(label)}}"
    for label, job_id in mixes.answers.items():
        plan, own = mixes.plans[label], mixes.own.get(job_id)
        if own and own is not plan and not (plan.may_merge and _merge_key(plan) == _merge_key(own)):
            yield f"the call {label} was answered with job {job_id}, which has another key"


def mixed_jobs_end_as_planned(observations: Observations) -> Iterator[str]:
    """In the end an operator retries what has failed, until nothing fails any more."""
    mixes = observations.mixes
    for entry in observations.all(Stranded):
        if ("retry", entry.job_id) not in mixes.acted:
            yield f"job {entry.job_id} was not cancelled with its parent"
    for job in observations.jobs.values():
        if not (plan := mixes.plans.get(job.mixed or "")) or not job.finished_at:
            continue
        run, is_exact = observations.accepted(job), not mixes.may_be_cancelled(job.id)
        if job.state == "failed" or (job.state == "cancelled" and is_exact):
            yield f"{job} is {job.state} for no reason {job.last_error}"
        elif job.state == "succeeded" and not (run and run.label == plan.label):
            yield f"{job} has succeeded, but no run of it came to an end with {job.result!r}"
        elif run and is_exact and run.attempt != plan.failures + 1:
            yield f"{job} ended on attempt {run.attempt}, not {plan.failures + 1}"


def mixed_jobs_wait_their_turn(observations: Observations) -> Iterator[str]:
    """For a delay and for parents, but not past their expiry. A retry by hand changes all three."""
    mixes = observations.mixes
    for job_id, plan in mixes.own.items():
        began = mixes.began(plan.label) + CLOCK_RESOLUTION
        if began == math.inf or mixes.acted.get(("retry", job_id), math.inf) < began:
            continue
        if plan.delay and began < mixes.requests[plan.label].at + plan.delay:
            yield f"job {job_id} ({plan.label}) began before its delay was over"
        # A shared member of a cancelled batch stops waiting for the other members.
        for parent in () if mixes.met(plan.batch, "cancel", "delete") else plan.after:
            if began < _succeeded(mixes, parent):
                yield f"job {job_id} ({plan.label}) began before {parent} had succeeded"
        job = observations.jobs.get(job_id)
        if plan.expires and not (plan.after or plan.is_debounced) and job and not job.errors:
            due = mixes.answered_at[plan.label] + (plan.delay or 0)
            if len(mixes.runs(job_id)) == 1 and job.started_at > due + plan.expires:
                yield f"{job} was claimed at {job.started_at:.3f}, after it had expired"


def mixed_keys_hold(observations: Observations) -> Iterator[str]:
    mixes, ordered, unique = observations.mixes, defaultdict(list), defaultdict(list)
    for job_id, plan in mixes.own.items():
        if plan.shape.keyed in ("hold", "skip"):
            ordered[plan.key].append((job_id, plan))
        if plan.unique and not mixes.may_be_cancelled(job_id):
            unique[_merge_key(plan)].append((mixes.answered_at[plan.label], mixes.ended(job_id)))
    for key, jobs in ordered.items():
        for (first_id, first), (job_id, plan) in permutations(jobs, 2):
            if _is_ahead(mixes, first, plan) and not mixes.may_be_cancelled(first_id):
                over = mixes.returned if first.shape.keyed == "hold" else mixes.ended
                if mixes.began(plan.label) + CLOCK_RESOLUTION < over(first_id):
                    yield f"job {job_id} overtook job {first_id} under the key {key}"
    for key, spans in unique.items():
        for one, other in combinations(spans, 2):
            if (since := max(one[0], other[0])) < min(one[1], other[1]):
                yield f"two jobs held the unique key {key} at {since:.3f}"
    for label, job_id in mixes.answers.items():
        run = job_id in observations.jobs and observations.accepted(observations.jobs[job_id])
        if run and mixes.plans[label].is_debounced:
            asked_at = mixes.requests[label].at
            if run.began < asked_at or mixes.answered_at[run.label] < asked_at:
                yield f"the call {label} became job {job_id}, which ran with older arguments"


def mixed_batches_call_back(observations: Observations) -> Iterator[str]:
    mixes = observations.mixes
    rows = {batch.name: batch for batch in observations.snapshot.batches}
    for name in mixes.batches:
        labels = {when: f"{name}:{when}" for when in ("success", "failure", "finish")}
        stored = [when for when, label in labels.items() if mixes.job_of(label)]
        if name in rows and rows[name].finished_at:
            has_succeeded = rows[name].state == "succeeded" and rows[name].outcome != "cancelled"
            due = ["success" if has_succeeded else "failure", "finish"]
            if stored != due:
                yield f"{rows[name]} has the callbacks {stored}, not {due}"
        elif stored and not mixes.met(name, "delete"):
            yield f"the batch {name} has the callbacks {stored}, and is unfinished or gone"
        if "failure" in stored and not mixes.batch_may_fail(name):
            yield f"the batch {name} has failed for no reason"
        if mixes.began(labels["success"]) + CLOCK_RESOLUTION < _succeeded(mixes, name):
            yield f"the batch {name} reported success before all its members had succeeded"
        began = min(mixes.began(label) for label in labels.values()) + CLOCK_RESOLUTION
        for job_id in _surely_members(mixes, name):
            if not mixes.may_be_cancelled(job_id) and began < mixes.ended(job_id):
                yield f"a callback of the batch {name} began before job {job_id} had ended"


def mixed_workflows_follow_their_scripts(observations: Observations) -> Iterator[str]:
    mixes, received = observations.mixes, set()
    sent = {
        (request.action.job_id, request.operation)
        for request in observations.requests
        if request.action and getattr(observations.responses.get(request.operation), "stored", True)
    }
    for job in observations.jobs.values():
        if job.state != "succeeded" or not (plan := mixes.plans.get(job.mixed or "")):
            continue
        names = [f"{plan.label} {n}" for n, it in enumerate(plan.script) if it[0] == "publish"]
        if job.stream != list(enumerate(names, 1)):
            yield f"{job} has the stream {job.stream}, not {names}"
        for number, (verb, children) in enumerate(plan.script):
            child_ids = [mixes.job_of(child.label) for child in children]
            if None in child_ids:
                yield f"{job} has succeeded without the children of its call {number}"
            for given in observations.branches.get((job.id, f"{verb} {plan.label} {number}"), ()):
                if given and verb == "receive":
                    if (job.id, given) not in sent or given in received:
                        yield f"{job} received {given}, which was not sent or is received twice"
                    received.add(given)
                elif given and children:
                    if [observations.runs[run].job_id for run in given.split()] != child_ids:
                        yield f"{job} was given {given} for the children {child_ids}"
                elif children and not any(map(mixes.may_not_succeed, child_ids)):
                    yield f"{job} was told that one of the children {child_ids} had failed"


def failures_are_handled_once(observations: Observations) -> Iterator[str]:
    mixes, handlers = observations.mixes, defaultdict(set)
    for entry in observations.all(Handled):
        handlers[entry.job_id].add(entry.handler_id)
        if not (entry.found or mixes.may_be_deleted(entry.job_id)):
            yield f"job {entry.job_id} was gone before its failure handler was done"
    for job_id, plan in mixes.own.items():
        due = plan.failures // plan.attempts if plan.shape.handled else 0
        if len(handlers[job_id]) != due and not mixes.may_be_cancelled(job_id):
            yield f"job {job_id} has had the failure handlers {handlers[job_id]}, and not {due}"


def secrets_stay_hidden(observations: Observations) -> Iterator[str]:
    for job in observations.jobs.values():
        if job.shows_secret:
            yield f"{job} shows its secret"


def _merge_key(plan: Plan) -> object:
    return plan.key if plan.is_debounced else (plan.shape, plan.unique)


def _surely_members(mixes: MixedJobs, batch: str) -> list[int]:
    """A call that got no answer may not have been stored, and a nested batch may be called off."""
    return [
        job_id
        for plan in mixes.members[batch]
        if (job_id := mixes.job_of(plan.label)) and not mixes.met(plan.batch, "cancel", "delete")
    ]


def _succeeded(mixes: MixedJobs, label: str) -> float:
    """The earliest that a job or a batch can have succeeded."""
    job_ids = _surely_members(mixes, label) if label in mixes.batches else [mixes.job_of(label)]
    return max(map(mixes.returned, job_ids), default=0)


def _is_ahead(mixes: MixedJobs, one: Plan, other: Plan) -> bool:
    request = mixes.requests[other.label]
    if request is mixes.requests[one.label]:
        return request.plans.index(one) < request.plans.index(other)
    return mixes.answered_at[one.label] < request.at
