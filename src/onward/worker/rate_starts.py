"""Tells rates when their jobs really started, which may be well after the claim."""

import math
from dataclasses import dataclass

from onward.client.client import Client
from onward.clock import DATABASE_CLOCK_STEP, monotonic
from onward.database.retry_policy import RetryPolicy
from onward.database.transaction import Transaction
from onward.engine.limits import rates
from onward.engine.limits.rates import START_ALLOWANCE, Window
from onward.workflows.run import Run

#: A task that has begun, and not ended, is taken to reach its first line within this long.
LONGEST_MARGIN = 0.025
LOOK_EVERY = 0.005


@dataclass(slots=True)
class _Pending:
    window: Window
    runs: list[Run]
    #: When its permits must be held for longer, if a run has still not started.
    renew_at: float

    def last_start(self) -> float:
        """A moment by which every run had started or will have, or infinity if that is unknown."""
        margin = min(self.window.per / 10, LONGEST_MARGIN)
        latest = -math.inf
        for run in self.runs:
            if run.began:
                latest = max(latest, run.ended or run.began + margin)
            elif not (run.ended or run.outcome):
                return math.inf
        return latest


class RateStarts:
    def __init__(self, client: Client, retry_policy: RetryPolicy) -> None:
        self._client = client
        self._retry_policy = retry_policy
        self._pending: list[_Pending] = []

    def expect(self, windows: list[Window], runs: list[Run]) -> None:
        if windows:
            by_id = {run.job.id: run for run in runs}
            renew_at = monotonic() + START_ALLOWANCE / 4
            self._pending += [
                _Pending(window, [by_id[it] for it in window.job_ids if it in by_id], renew_at)
                for window in windows
            ]

    def report(self) -> float:
        """Record the starts that are known. Returns the seconds until the next look."""
        if not self._pending:
            return math.inf
        now = monotonic()
        starts, waiting = [], []
        for pending in self._pending:
            if (at := pending.last_start()) <= now:
                starts.append((pending.window, at))
                continue
            waiting.append(pending)
            if pending.renew_at <= now:
                starts.append((pending.window, now + START_ALLOWANCE))
                pending.renew_at = now + START_ALLOWANCE / 4

        def work(tx: Transaction) -> None:
            moment = monotonic() - DATABASE_CLOCK_STEP
            rates.record_starts(tx, [(window, at - moment) for window, at in starts])

        if starts:
            self._client.database.run("record starts", work, retry_policy=self._retry_policy)
        self._pending = waiting
        return LOOK_EVERY if waiting else math.inf
