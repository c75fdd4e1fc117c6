"""A job has one owner at a time, and only the owner's writes count."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, pairwise

from chaos.evidence import Evidence
from chaos.record import Stepped


def no_stale_write_accepted(evidence: Evidence) -> Iterator[str]:
    """The stored result must be that of the last run to be given the job."""
    for job in evidence.jobs.values():
        if not (accepted := evidence.accepted(job)):
            continue
        for other in evidence.runs_of[accepted.job_id]:
            # A worker that was frozen just after its claim starts last, and yet is the stale one.
            if other.began > accepted.began and not evidence.may_have_lost_its_claim(
                other, by=accepted.began
            ):
                yield f"{job} has the result of {accepted}, though it had moved on to {other}"


def runs_do_not_overlap(evidence: Evidence) -> Iterator[str]:
    for runs in evidence.runs_of.values():
        for earlier, later in combinations(runs, 2):
            if later.began < earlier.ended and not any(
                evidence.is_excused(run, later.began) for run in (earlier, later)
            ):
                yield f"{later} overlaps {earlier}, whose worker was alive and in touch"


def no_rerun_without_cause(evidence: Evidence) -> Iterator[str]:
    """Work that was done is done again only if its worker died or lost touch before saying so."""
    for runs in evidence.runs_of.values():
        for earlier, later in pairwise(runs):
            signal = evidence.signalled.get(earlier.life)
            died_at = signal.at if signal else math.inf
            if (
                earlier.outcome == "returned"
                and later.began < died_at
                and not any(evidence.is_excused(run, later.began) for run in (earlier, later))
            ):
                yield f"{later} repeats {earlier}, whose worker was alive and in touch"


def steps_keep_their_results(evidence: Evidence) -> Iterator[str]:
    values = defaultdict(set)
    for step in evidence.all(Stepped):
        values[step.job_id].add(step.value)
    for job_id, given in values.items():
        if len(given) > 1:
            yield f"the step of job {job_id} has had the results {sorted(given)}"


def effects_happen_once(evidence: Evidence) -> Iterator[str]:
    """Writes that commit with a cursor, or with the job's end."""
    written = defaultdict(list)
    for ticket, item in evidence.snapshot.effects:
        written[ticket].append(item)
    for ticket, promise in evidence.promises.items():
        if promise.effects and (job := evidence.job(ticket)):
            items = sorted(written[ticket])
            if items != list(range(promise.effects)):
                yield f"{job} should have written {promise.effects} items once each, not {items}"
