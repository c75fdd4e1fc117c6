"""What a run amounted to. One that met too few hazards proves nothing, however clean it is."""

from collections import Counter
from collections.abc import Iterator

from chaos.checks import CHECKS, shards
from chaos.observations import Observations
from chaos.record import Fault, FaultsOver, Followed
from chaos.settings import Settings

SHOWN = 5
#: With this many faults, some worker is sure to wake up with a stale claim, and some order to end
#: while its stream is read.
LONG_RUN = 100


def stale_runs(observations: Observations) -> int:
    """Runs that came to their end, and so tried to write, after another had taken the job."""
    return sum(
        run.outcome != "killed" and any(run.began < it.began < run.ended for it in runs)
        for runs in observations.runs_of.values()
        for run in runs
    )


def orders_across_the_deploy(observations: Observations) -> int:
    """Those that began before any worker had the new step, and then ran it."""
    deploys = [fault.since for fault in observations.all(Fault) if fault.kind == "deploy"]
    return sum(
        observations.runs_of[job.id][0].began < min(deploys, default=0)
        for job, _ in observations.orders
        if observations.branches[job.id, "insurance"]
    )


def exactly_checked(observations: Observations) -> int:
    """The jobs of mixes that nothing gave cause to be cancelled."""
    mixes = observations.mixes
    return sum(not mixes.may_be_cancelled(job_id) for job_id in mixes.own)


def shortfalls(observations: Observations, settings: Settings) -> Iterator[str]:
    is_long = int(settings.faults >= LONG_RUN)
    for what, count, least in [
        ("faults", len(observations.all(Fault)), settings.faults),
        ("jobs", len(observations.jobs), settings.jobs),
        ("batches", len(observations.batches), settings.batches),
        ("orders", len(observations.orders), settings.orders),
        ("orders that met the deploy", orders_across_the_deploy(observations), settings.orders > 0),
        ("jobs of mixes with a known end", exactly_checked(observations), settings.mixes),
        ("stale runs", stale_runs(observations), is_long),
        ("streams followed", len(observations.all(Followed)), min(is_long, settings.orders)),
    ]:
        if count < least:
            yield f"there were {count:,} {what}, and the run needs {least:,}"


def describe(observations: Observations, violations: dict[str, list[str]]) -> Iterator[str]:
    faults_over = max(entry.at for entry in observations.all(FaultsOver))
    responses = [observations.responses.get(request.operation) for request in observations.requests]
    tallies = {
        "faults": Counter(fault.kind for fault in observations.all(Fault)),
        "transactions": Counter(
            "unanswered" if not response else "stored" if response.stored else "rolled back"
            for response in responses
        ),
        "jobs": Counter(job.state for job in observations.jobs.values()),
        "batches": Counter(batch.state for batch in observations.batches.values()),
        "orders": Counter(
            job.stream[-1][1] if job.stream else job.state for job, _ in observations.orders
        ),
        "jobs of mixes": Counter(job.state for job in observations.jobs.values() if job.mixed),
        "acts of operators": Counter(
            request.action.verb
            for request, response in zip(observations.requests, responses, strict=True)
            if request.action and response and response.stored
        ),
        "runs": Counter(run.outcome for run in observations.runs.values()),
    }
    for what, tally in tallies.items():
        parts = ", ".join(f"{count:,} {kind}" for kind, count in tally.most_common())
        yield f"{tally.total():>9,} {what}: {parts}"
    amid_faults = sum(runs[0].began < faults_over for runs in observations.runs_of.values())
    yield f"{amid_faults:>9,} jobs had started before the faults were over"
    yield f"{stale_runs(observations):>9,} runs went on after their job had moved to another"
    effects = len(observations.snapshot.effects)
    yield f"{effects:>9,} effects were committed with a cursor, an end or a message"
    yield f"{orders_across_the_deploy(observations):>9,} orders were under way at the deploy"
    yield f"{len(observations.all(Followed)):>9,} streams were followed to their end"
    yield f"{exactly_checked(observations):>9,} jobs of mixes had only one right way to end"
    for fault, shard, pause in shards.pauses(observations):
        stopped = f"{fault.shard} was stopped for {fault.at - fault.since:.1f} s"
        yield f"{pause * 1000:>9,.0f} ms at most between starts on {shard}, while {stopped}"
    for check in CHECKS:
        found = violations.get(check.__name__, [])
        title = check.__name__.replace("_", " ")
        yield f"   FAILED {title}: {len(found):,}" if found else f"       ok {title}"
        yield from (f"            {violation}" for violation in found[:SHOWN])
