"""Batches: exactly the right callbacks, each stored once, never early, and counts that add up."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from chaos.evidence import CLOCK_GRAIN, Evidence
from chaos.record import Saw
from chaos.snapshot import BatchRow, JobRow

CALLBACKS = ("success", "failure", "finish")


def counts_add_up(evidence: Evidence) -> Iterator[str]:
    members = _members(evidence)
    for name, batch in evidence.batches.items():
        states = Counter(member.state for member in members[name])
        due = states.total(), states["succeeded"], states["failed"], states["cancelled"]
        if batch.counts[1:] != due:
            yield f"{batch} counts {batch.counts[1:]}, but its members make {due}"
        for member in members[name]:
            if isinstance(member, JobRow) and member.batch_id != batch.id:
                yield f"{member} was added to {batch}, but is in batch {member.batch_id}"
    for saw in evidence.all(Saw):
        batch_row = evidence.batches.get(saw.batch)
        if batch_row and saw.counts != batch_row.counts:
            yield f"a callback saw {batch_row} as {saw.counts}, but it ended as {batch_row.counts}"


def right_callbacks_once(evidence: Evidence) -> Iterator[str]:
    members = _members(evidence)
    for name, batch in evidence.batches.items():
        clean = all(member.state == "succeeded" for member in members[name])
        due = ["success" if clean else "failure", "finish"] if batch.finished_at else []
        stored = [when for when, _ in _callbacks(evidence, name)]
        if stored != due:
            yield f"{batch} has the callbacks {stored}, not {due}"


def no_callback_early(evidence: Evidence) -> Iterator[str]:
    members = _members(evidence)
    sealed_at: dict[str, float] = defaultdict(lambda: math.inf)
    for offer in evidence.offers:
        for name in offer.seals:
            sealed_at[name] = min(sealed_at[name], offer.at)
    for name, batch in evidence.batches.items():
        for _, job in _callbacks(evidence, name):
            starts = (run.began for run in evidence.runs_of.get(job.id, ()))
            appeared = min([job.created_at, *starts]) + CLOCK_GRAIN
            if appeared < sealed_at[name]:
                yield f"{job} came before {batch} was sealed"
            for member in members[name]:
                if appeared < evidence.ended_at(member):
                    yield f"{job} came before {member} had ended"


def _members(evidence: Evidence) -> dict[str, list[JobRow | BatchRow]]:
    """Who is in which batch, by the producers' word."""
    members: dict[str, list[JobRow | BatchRow]] = defaultdict(list)
    for offer in evidence.offers:
        for promise in offer.promises:
            if promise.batch and (job := evidence.job(promise.ticket)):
                members[promise.batch].append(job)
        for name, parent in offer.batches.items():
            if parent and name in evidence.batches:
                members[parent].append(evidence.batches[name])
    return members


def _callbacks(evidence: Evidence, name: str) -> list[tuple[str, JobRow]]:
    return [
        (when, job) for when in CALLBACKS for job in evidence.by_ticket.get(f"{name}:{when}", ())
    ]
