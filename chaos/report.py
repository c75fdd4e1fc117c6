"""What a run amounted to. One that met too few hazards proves nothing, however clean it is."""

from collections import Counter
from collections.abc import Iterator

from chaos.checks import CHECKS
from chaos.evidence import Evidence
from chaos.record import Calm, Fault
from chaos.settings import Settings

SHOWN = 5
#: With this many faults, some worker is sure to wake up with a stale claim.
ENOUGH_FOR_STALE_RUNS = 100


def stale_runs(evidence: Evidence) -> int:
    """Runs that came to their end, and so tried to write, after another had taken the job."""
    return sum(
        run.outcome != "killed" and any(run.began < it.began < run.ended for it in runs)
        for runs in evidence.runs_of.values()
        for run in runs
    )


def shortfalls(evidence: Evidence, settings: Settings) -> Iterator[str]:
    for what, count, least in [
        ("faults", len(evidence.all(Fault)), settings.faults),
        ("jobs", len(evidence.jobs), settings.jobs),
        ("batches", len(evidence.batches), settings.batches),
        ("stale runs", stale_runs(evidence), int(settings.faults >= ENOUGH_FOR_STALE_RUNS)),
    ]:
        if count < least:
            yield f"there were {count:,} {what}, and the run needs {least:,}"


def describe(evidence: Evidence, violations: dict[str, list[str]]) -> Iterator[str]:
    calm = max(entry.at for entry in evidence.all(Calm))
    answers = [evidence.answers.get(offer.order) for offer in evidence.offers]
    tallies = {
        "faults": Counter(fault.kind for fault in evidence.all(Fault)),
        "transactions": Counter(
            "unanswered" if not answer else "stored" if answer.stored else "rolled back"
            for answer in answers
        ),
        "jobs": Counter(job.state for job in evidence.jobs.values()),
        "batches": Counter(batch.state for batch in evidence.batches.values()),
        "runs": Counter(run.outcome for run in evidence.runs.values()),
    }
    for what, tally in tallies.items():
        parts = ", ".join(f"{count:,} {kind}" for kind, count in tally.most_common())
        yield f"{tally.total():>9,} {what}: {parts}"
    amid_faults = sum(runs[0].began < calm for runs in evidence.runs_of.values())
    yield f"{amid_faults:>9,} jobs had started before the faults were over"
    yield f"{stale_runs(evidence):>9,} runs went on after their job had moved to another"
    yield f"{len(evidence.snapshot.effects):>9,} effects were committed with a cursor or an end"
    for check in CHECKS:
        found = violations.get(check.__name__, [])
        title = check.__name__.replace("_", " ")
        yield f"   FAILED {title}: {len(found):,}" if found else f"       ok {title}"
        yield from (f"            {violation}" for violation in found[:SHOWN])
