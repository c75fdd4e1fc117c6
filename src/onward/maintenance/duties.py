"""The leader's duties, each as a series of small transactions."""

import logging
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from onward.client.core import Client
from onward.client.hooks import DeleteBeforeRequest
from onward.database.effort import Abandoned
from onward.database.transaction import Transaction
from onward.errors import DatabaseError
from onward.jobs import batch_control, schedules
from onward.jobs.records import State
from onward.maintenance import leader, retention
from onward.maintenance.leader import Term
from onward.maintenance.retention import Place, Retention
from onward.tasks import checks

log = logging.getLogger("onward.maintenance")
T = TypeVar("T")

LARGEST_SWEEP = 5_000
SMALLEST_SWEEP = 10
BATCHES_AT_ONCE = 200
LONGEST_INTERVAL = 30.0


@dataclass(frozen=True)
class Policy:
    retention: Retention
    batch_stalled_after: float
    batch_expires_after: float

    @property
    def interval(self) -> float:
        """Often enough that no duty is late by much, measured against its own period."""
        periods = [self.batch_stalled_after, *self.retention.seconds_by_state().values()]
        return min(LONGEST_INTERVAL, max(min(periods) / 4, 0.25))


class Duties:
    """`term` is None for `app.maintain()`, which row locks alone keep safe beside a leader."""

    def __init__(self, client: Client, policy: Policy, called_off: threading.Event) -> None:
        self._client = client
        self._policy = policy
        self._called_off = called_off
        self._sweep = LARGEST_SWEEP
        self.term: Term | None = None

    def all(self) -> list[Iterator[None]]:
        """Each duty yields between its transactions, where the leader rests and renews its term."""
        return [self._watch_batches(), self._clean_jobs(), self._clean_batches()]

    def _run(self, operation: str, work: Callable[[Transaction], T]) -> T:
        return leader.bounded(self._client.database, operation, work, self.term, self._called_off)

    def _watch_batches(self) -> Iterator[None]:
        stalled, expires = self._policy.batch_stalled_after, self._policy.batch_expires_after
        for duty, age in (batch_control.report_stalled, stalled), (batch_control.expire, expires):
            work = partial(duty, age=age, limit=BATCHES_AT_ONCE)
            while self._run("watch unsealed batches", work) == BATCHES_AT_ONCE:
                yield

    def _clean_jobs(self) -> Iterator[None]:
        now = self._client.database.read("read the time", Transaction.now)
        kept = self._policy.retention.seconds_by_state()
        # SQLite counts milliseconds, and a job of this one is already past a retention of 0.
        cutoffs = {state: now - seconds + 0.0005 for state, seconds in kept.items()}
        places = dict.fromkeys(cutoffs, retention.START)
        while places:
            try:
                places = self._run("delete old jobs", partial(self._sweep_once, cutoffs, places))
            except (Abandoned, DatabaseError) as error:
                self._sweep = max(self._sweep // 4, SMALLEST_SWEEP)
                if not self._called_off.is_set():
                    reason = str(error) or "it passed its deadline"
                    log.warning(
                        "the cleaner will go on with %d jobs at once: %s", self._sweep, reason
                    )
                raise
            self._sweep = min(self._sweep * 2, LARGEST_SWEEP)
            yield

    def _sweep_once(
        self, cutoffs: dict[State, float], places: dict[State, Place], tx: Transaction
    ) -> dict[State, Place]:
        remaining = None

        def standard() -> int:
            nonlocal remaining
            deleted, remaining = retention.sweep_jobs(tx, cutoffs, self._sweep, places)
            return deleted

        instants = {state: checks.moment(cutoff) for state, cutoff in cutoffs.items()}
        request = DeleteBeforeRequest(instants, self._sweep)
        deleted = self._client.hooks.around_count("delete_before", tx, request, standard)
        if remaining is None:
            # A hook has replaced the sweep, and only its count says whether more is left.
            return places if deleted >= self._sweep else {}
        return remaining

    def _clean_batches(self) -> Iterator[None]:
        self._run("forget schedules", schedules.forget_undeclared)
        kept = self._policy.retention.seconds_by_state().get(State.SUCCEEDED)
        if kept is None:
            return
        cutoff = self._client.database.read("read the time", Transaction.now) - kept + 0.0005
        after: int | None = 0
        while after is not None:
            sweep = partial(
                retention.sweep_batches, cutoff=cutoff, limit=BATCHES_AT_ONCE, after=after
            )
            after = self._run("delete old batches", sweep)
            yield
