"""What was stored is there, once, and ends as it should."""

from collections.abc import Iterator

from chaos.evidence import CLOCK_GRAIN, Evidence
from chaos.record import Misbehaved, Promise
from chaos.snapshot import BatchRow, JobRow

MERGED = ("unique", "debounce")


def none_lost(evidence: Evidence) -> Iterator[str]:
    for offer in evidence.offers:
        answer = evidence.answers.get(offer.order)
        tickets = [promise.ticket for promise in offer.promises if promise.fate not in MERGED]
        missing = [ticket for ticket in tickets if not evidence.job(ticket)]
        missing += [name for name in offer.batches if name not in evidence.batches]
        if missing and answer and answer.stored:
            yield f"order {offer.order} was acknowledged, but {missing[:5]} are not there"
        elif 0 < len(missing) < len(tickets) + len(offer.batches):
            yield f"order {offer.order} was stored in part, without {missing[:5]}"
        elif answer and answer.job_id and answer.job_id not in evidence.jobs:
            yield f"order {offer.order} was answered with job {answer.job_id}, which is not there"
    for job_id in evidence.runs_of.keys() - evidence.jobs.keys():
        yield f"job {job_id} ran, and is not there"


def none_invented(evidence: Evidence) -> Iterator[str]:
    for ticket, jobs in evidence.by_ticket.items():
        if len(jobs) > 1:
            yield f"{ticket} is stored {len(jobs)} times: {[job.id for job in jobs]}"
        if ticket not in evidence.promises and ticket.partition(":")[0] not in evidence.batches:
            yield f"nobody asked for {jobs[0]}"
    if len(evidence.batches) < len(evidence.snapshot.batches):
        yield "a batch is stored twice"
    for offer in evidence.offers:
        answer = evidence.answers.get(offer.order)
        if answer and not answer.stored:
            there = [promise.ticket for promise in offer.promises if evidence.job(promise.ticket)]
            there += [name for name in offer.batches if name in evidence.batches]
            if there:
                yield f"order {offer.order} was rolled back or refused, but {there[:5]} are there"


def none_stuck(evidence: Evidence) -> Iterator[str]:
    for job in evidence.jobs.values():
        promise = evidence.promises.get(job.ticket or "")
        waits = promise and any(
            isinstance(parent, JobRow) and parent.state in ("failed", "blocked")
            for parent in _parents(evidence, promise)
        )
        if not job.finished_at and not (job.state == "blocked" and waits):
            yield f"{job} is still {job.state}"
    for batch in evidence.batches.values():
        if not batch.finished_at:
            yield f"{batch} is still {batch.state}"


def each_ends_as_it_should(evidence: Evidence) -> Iterator[str]:
    cancelled = {ticket for offer in evidence.offers for ticket in offer.cancels}
    for job in evidence.jobs.values():
        promise = evidence.promises.get(job.ticket or "") or Promise("")
        due = _due_states(evidence, promise)
        if job.ticket in cancelled and job.state == "cancelled":
            continue
        if job.state not in due and (job.finished_at or due == ["cancelled"]):
            yield f"{job} is {job.state}, not {' or '.join(due)} {job.last_error}"
        elif job.state in ("succeeded", "failed") and promise.attempt not in (0, job.attempt):
            yield f"{job} ended on attempt {job.attempt}, not {promise.attempt}"
        elif job.state == "succeeded" and not _succeeded_in_the_record(evidence, job):
            yield f"{job} has succeeded, but no run of it came to an end with {job.result!r}"
        elif promise.fate == "once" and len(evidence.runs_of.get(job.id, ())) > 1:
            yield f"{job} has on_crash='fail', and was started twice"


def none_starts_early(evidence: Evidence) -> Iterator[str]:
    for job_id, (first, *_) in evidence.runs_of.items():
        job = evidence.jobs.get(job_id)
        if not (promise := job and evidence.promises.get(job.ticket or "")):
            continue
        if first.began + CLOCK_GRAIN < promise.not_before:
            yield f"{first} began {promise.not_before - first.began:.3f} s before its time"
        for parent in _parents(evidence, promise):
            if parent.state != "succeeded" or first.began + CLOCK_GRAIN < evidence.ended_at(parent):
                yield f"{first} began before {parent} had succeeded"


def no_process_gives_up(evidence: Evidence) -> Iterator[str]:
    for entry in evidence.all(Misbehaved):
        yield f"{entry.life} {entry.how}"


def _parents(evidence: Evidence, promise: Promise) -> list[JobRow | BatchRow]:
    found = (evidence.job(name) or evidence.batches.get(name) for name in promise.after)
    return [parent for parent in found if parent]


def _due_states(evidence: Evidence, promise: Promise) -> list[str]:
    parents = _parents(evidence, promise)
    for parent in parents:
        if parent.state == "cancelled" or (
            isinstance(parent, BatchRow) and parent.state == "failed"
        ):
            return ["cancelled"]
    if any(parent.state != "succeeded" for parent in parents):
        # Cancelling a failed parent cancels what waits for it.
        given_up = any(set(promise.after) & set(offer.cancels) for offer in evidence.offers)
        return ["blocked", "cancelled"] if given_up else ["blocked"]
    return {"fails": ["failed"], "once": ["succeeded", "failed"]}.get(promise.fate, ["succeeded"])


def _succeeded_in_the_record(evidence: Evidence, job: JobRow) -> bool:
    run = evidence.accepted(job)
    return run is not None and run.job_id == job.id and run.outcome != "killed"
