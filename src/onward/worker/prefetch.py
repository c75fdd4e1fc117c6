"""How far ahead a worker may claim, from how fast its jobs have been going."""

import math
from collections import defaultdict

from onward.clock import monotonic
from onward.workflows.run import Run

#: Claim ahead only what will start within this long.
HORIZON = 0.05
MOST_AHEAD = 3_000
# A rare long run among many short ones holds one slot, and says little about the rest.
_LONGEST_COUNTED = 5 * HORIZON
# A task's average so far weighs as much as this many new runs.
_MEMORY = 20
# It claims ahead at most this many times the jobs that have just ended.
_FASTEST_GROWTH = 8


class Prefetch:
    def __init__(self) -> None:
        self.short_tasks: list[str] = []
        self._durations: dict[str, float] = {}
        #: About how many jobs ended within the last horizon.
        self._recent = 0.0
        #: Jobs a second, from the first start to the last end of the latest runs.
        self._pace = 0.0
        self._ended = 0
        self._at = monotonic()

    def learn(self, runs: list[Run]) -> None:
        samples = defaultdict(list)
        first_start, last_end = math.inf, 0.0
        for run in runs:
            # A bulk task's jobs are claimed only to fill a call.
            if (ended := run.ended) and not run.definition.bulk:
                taken = ended - run.started
                samples[run.job.task].append(
                    taken if taken < _LONGEST_COUNTED else _LONGEST_COUNTED
                )
                if run.started < first_start:
                    first_start = run.started
                last_end = ended
        if last_end > first_start:
            self._pace = sum(map(len, samples.values())) / (last_end - first_start)
        durations = self._durations
        for task, taken_each in samples.items():
            memory = _MEMORY if task in durations else 0
            total = sum(taken_each) + memory * durations.get(task, 0)
            durations[task] = total / (len(taken_each) + memory)
        self.short_tasks = [task for task, duration in durations.items() if duration < HORIZON]

    def ahead(self, ended: int) -> int:
        """About as many as ended within the last horizon, given how many have ended in all."""
        now = monotonic()
        fading = (now - self._at) / HORIZON
        if ended > self._ended:
            # That time was spent on the database, and a slow link must not pass for slow jobs.
            fading = min(fading, 0.5)
        # The newly ended are taken as spread evenly over the time since the last call.
        share = -math.expm1(-fading) / fading if fading else 1
        self._recent = self._recent * math.exp(-fading) + (ended - self._ended) * share
        self._ended, self._at = ended, now
        # Few may have ended only because few were claimed. Their pace shows what the slots can do.
        possible = min(self._pace * HORIZON, _FASTEST_GROWTH * self._recent)
        return min(int(max(self._recent, possible)), MOST_AHEAD) if self.short_tasks else 0
