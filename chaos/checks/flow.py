"""Limits, rates, unique keys, debouncing, pauses and schedules."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from chaos.evidence import CLOCK_GRAIN, Evidence, Run
from chaos.record import Answer, Calm, Offer, Paused, Promise
from chaos.snapshot import JobRow


def limits_hold(evidence: Evidence) -> Iterator[str]:
    holders: dict[str, list[Run]] = defaultdict(list)
    for run in evidence.runs.values():
        for key, capacity in run.limits.items():
            holders[key] = [*(other for other in holders[key] if other.ended > run.began), run]
            counted = [it for it in holders[key] if not evidence.is_excused(it, run.began)]
            if len(counted) > capacity:
                yield f"{key} allows {capacity}, but had {', '.join(map(str, counted))}"


def rates_hold(evidence: Evidence) -> Iterator[str]:
    """Exactly by the times of the claims, and by the record's with a window's allowance.

    Code starts some time after its claim, and on a busy machine no margin covers that.
    """
    claimed, began = defaultdict(list), defaultdict(list)
    for run in evidence.runs.values():
        if run.rate and (job := evidence.jobs.get(run.job_id)):
            if job.result == run.name:
                claimed[run.rate].append(min(job.started_at, run.began))
            if not evidence.may_have_lost_its_claim(run, run.began):
                began[run.rate].append(run.began)
    for starts, windows in (claimed, 1), (began, 2):
        for (key, count, per), times in starts.items():
            times.sort()
            for first, last in zip(times, times[count * windows :], strict=False):
                if last - first < per - CLOCK_GRAIN:
                    yield (
                        f"{key} allows {count} in {per:g} s, but had {count * windows + 1} "
                        f"in {last - first:.3f} s from {first:.3f}"
                    )


def unique_keys_hold(evidence: Evidence) -> Iterator[str]:
    # A job is surely unfinished from the first answer that names it until its last run ends.
    named_at: dict[str | None, dict[int, float]] = defaultdict(dict)
    for promise, _, answer, job in _merged_calls(evidence, "unique"):
        twin = evidence.promises.get(job.ticket or "")
        if not twin or twin.key != promise.key:
            yield f"the call {promise.ticket} was answered with {job}, which has another key"
        spans = named_at[promise.key]
        spans[job.id] = min(spans.get(job.id, math.inf), answer.at)
    for key, spans in named_at.items():
        holder, held_until = None, 0.0
        for job_id, since in sorted(spans.items(), key=lambda span: span[1]):
            run = evidence.accepted(evidence.jobs[job_id])
            until = run.ended if run else since
            if since < min(held_until, until):
                yield f"jobs {holder} and {job_id} both held the unique key {key} at {since:.3f}"
            if until > held_until:
                holder, held_until = job_id, until


def newest_debounced_call_runs(evidence: Evidence) -> Iterator[str]:
    calls = list(_merged_calls(evidence, "debounce"))
    answered_at = {promise.ticket: answer.at for promise, _, answer, _ in calls}
    for promise, offer, _, job in calls:
        run = evidence.accepted(job)
        if not run or run.began < offer.at:
            yield f"the call {promise.ticket} became {job}, which did not run after it"
        elif answered_at.get(job.ticket or "", math.inf) < offer.at:
            yield f"the call {promise.ticket} became {job}, which ran with older arguments"


def paused_queues_start_nothing(evidence: Evidence) -> Iterator[str]:
    pauses = defaultdict(list)
    for pause in evidence.all(Paused):
        pauses[pause.queue].append(pause)
    for job in evidence.jobs.values():
        for pause in pauses.get(job.queue, ()):
            if pause.since + CLOCK_GRAIN < job.started_at < pause.at - CLOCK_GRAIN:
                yield f"{job} was claimed {job.started_at - pause.since:.3f} s into a pause"


def each_tick_stored_once(evidence: Evidence) -> Iterator[str]:
    calm = max((entry.at for entry in evidence.all(Calm)), default=0)
    for name, beat in evidence.snapshot.beats.items():
        times = [job.created_at for job in evidence.jobs.values() if job.schedule == name]
        seconds = Counter(math.floor(at + CLOCK_GRAIN - beat) for at in times)
        for second, count in seconds.items():
            # A tick that is stored late lands beside the next, and leaves a gap just before.
            follows_a_gap = not (seconds[second - 1] and seconds[second - 2])
            if count > 1 + follows_a_gap:
                yield f"the schedule {name} has a tick too many at {beat + second:.3f}"
        if max(times, default=0) < calm:
            yield f"the schedule {name} did not tick again after the faults"


def _merged_calls(evidence: Evidence, fate: str) -> Iterator[tuple[Promise, Offer, Answer, JobRow]]:
    for offer in evidence.offers:
        answer = evidence.answers.get(offer.order)
        if answer and (job := evidence.jobs.get(answer.job_id or 0)):
            for promise in offer.promises:
                if promise.fate == fate:
                    yield promise, offer, answer, job
