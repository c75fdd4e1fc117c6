"""Choosing what to compare, and taking the measurements turn about."""

import statistics
import sys
from collections.abc import Collection
from dataclasses import dataclass, field

from bench.databases import DATABASES, Databases
from bench.errors import BenchError
from bench.sides import ONWARD, PEERS, Side
from bench.trial import Trial
from bench.workloads import WORKLOADS, Workload


@dataclass
class Entry:
    """One side's part in a contest."""

    side: Side
    size: int
    handler: str
    runtime: str = ""
    samples: list[float] = field(default_factory=list)
    error: str | None = None

    @property
    def median(self) -> float | None:
        return None if self.error or not self.samples else statistics.median(self.samples)


@dataclass
class Contest:
    """One workload on one database."""

    workload: Workload
    database: str
    entries: list[Entry]  # Onward's comes first

    def run(self, databases: Databases, runs: int) -> None:
        # A machine's speed drifts by the minute. Alternating spreads the drift over all sides.
        for run in range(1, runs + 1):
            for entry in self.entries:
                if entry.error:
                    continue
                try:
                    entry.samples.append(self._measure(entry, databases))
                    outcome = f"{entry.samples[-1]:,.2f} {self.workload.unit}"
                except BenchError as error:
                    outcome = entry.error = str(error)
                label = f"{self.workload.name} {self.database} {run}/{runs} {entry.side.name}"
                print(f"{label}: {outcome}", file=sys.stderr)

    def ratio(self, peer: Entry) -> float | None:
        ours, theirs = self.entries[0].median, peer.median
        return ours / theirs if ours and theirs and peer.side is not ONWARD else None

    def target(self, peer: Entry) -> float | None:
        return self.workload.targets.get(peer.side.name)

    def meets_target(self, peer: Entry) -> bool | None:
        ratio, target = self.ratio(peer), self.target(peer)
        if ratio is None or target is None:
            return None
        return ratio <= target if self.workload.lower_is_better else ratio >= target

    def _measure(self, entry: Entry, databases: Databases) -> float:
        programs = entry.side.environment(entry.side.name)
        entry.runtime = entry.runtime or programs.runtime_version()
        shape = self.workload.shape
        with databases.scratch(self.database, shape.round_trip) as database:
            trial = Trial(entry.side, programs, database, entry.handler, entry.size, shape)
            return self.workload.measure(trial)


def names() -> list[str]:
    """All that `choose` understands. Either half of `drain-sync` names it too."""
    workloads = sorted({name for workload in WORKLOADS for name in _names_of(workload)})
    return [*workloads, *DATABASES, ONWARD.name, *(peer.name for peer in PEERS)]


def choose(only: Collection[str], scale: float) -> list[Contest]:
    """Naming any workload, database or side leaves out the unnamed ones of that kind."""
    workloads = [each for each in WORKLOADS if _names_of(each) & set(only)] or WORKLOADS
    databases = [each for each in DATABASES if each in only] or DATABASES
    sides = [each for each in (ONWARD, *PEERS) if each.name in only] or PEERS
    contests = []
    for workload in workloads:
        for database in databases:
            able = [side for side in sides if database in side.databases and workload.suits(side)]
            if able and (database == "postgres" or not workload.shape.round_trip):
                entries = [
                    Entry(
                        side,
                        workload.size_for(side.name, scale),
                        side.handler_for(workload.handler),
                    )
                    for side in dict.fromkeys([ONWARD, *able])
                ]
                contests.append(Contest(workload, database, entries))
    return contests


def _names_of(workload: Workload) -> set[str]:
    return {workload.name, *workload.name.split("-")}
