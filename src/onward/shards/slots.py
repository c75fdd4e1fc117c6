"""One worker's slots, shared by the claimers of all its shards."""

import math
import threading
from collections import deque
from typing import Any

from onward.clock import monotonic
from onward.worker.claimer import LONGEST_BACKLOG, Claimer
from onward.worker.poller import ReadyQueue
from onward.worker.prefetch import Prefetch
from onward.worker.slots import Slots
from onward.workflows.run import Run

#: A claimer or a job that has waited this long for its database may have to give up its slots.
SLOW_AFTER = 0.25
#: How often a job that wants its slot back looks for a free one.
REPAY_EVERY = 0.05


class SharedPrefetch(Prefetch):
    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()

    def learn(self, runs: list[Run]) -> None:
        with self._lock:
            super().learn(runs)

    def ahead(self, ended: int) -> int:
        with self._lock:
            return super().ahead(ended)


class LendingSlots(Slots):
    """A job that only waits for a database can lend its slot, and goes on once it has one again."""

    def __init__(self, *given: Any) -> None:
        super().__init__(*given)
        self._lenders: deque[threading.Event] = deque()

    def lend(self) -> None:
        with self._lock:
            self.count += 1
            self.free += 1
        self.add([])
        self._on_space()

    def take_back(self) -> None:
        self._lenders.append(repaid := threading.Event())
        while not repaid.is_set():
            self._repay(from_free=True)
            repaid.wait(REPAY_EVERY)

    def _repay(self, *, from_free: bool) -> bool:
        """Give the first lender a slot: a free one, or else the one whose run has just ended."""
        with self._lock:
            if not self._lenders or (from_free and not self.free):
                return False
            self.count -= 1
            self.free -= from_free
            self._lenders.popleft().set()
            return True

    def _next(self) -> Run | None:
        return None if self._lenders and self._repay(from_free=False) else super()._next()


class Turns:
    """The claimers that have jobs to claim. Whoever has claimed goes to the back."""

    def __init__(self) -> None:
        #: How many runs all claimers have handed to the slots, and how many of those have ended.
        self.started = self.ended = 0
        self.lock = threading.Lock()
        #: An ordered set.
        self.queue: dict[ShardClaimer, None] = {}

    def allot(self, claimer: "ShardClaimer", ahead: int) -> tuple[int, int]:
        """Its share of the free slots, and of the jobs that may be claimed ahead."""
        with self.lock:
            slow_before = monotonic() - SLOW_AFTER
            active = [it for it in self.queue if it is claimer or it.busy_since > slow_before]
            asking = [it for it in active if not (it.is_claiming or it.reserved)]
            free = max(claimer.slots.free - sum(it.reserved for it in active), 0)
            share, place = math.ceil(free / len(asking)), asking.index(claimer)
            claimer.reserved = max(min(share, free - place * share), 0)
            # Only the first may prefetch, or the others' jobs could take every slot before it.
            return claimer.reserved, 0 if place else math.ceil(ahead / len(active))

    def wake(self, but: "ShardClaimer | None" = None) -> None:
        for claimer in self.queue.copy():
            if claimer is not but:
                claimer.wake()


class ShardClaimer(Claimer):
    def __init__(self, turns: Turns, *given: Any) -> None:
        super().__init__(*given)
        self._turns = turns
        #: When its current round began. Infinite between rounds.
        self.busy_since = math.inf
        self.is_claiming = False
        #: The free slots that it was allotted for this round.
        self.reserved = 0
        #: `turns.ended` when it last began to make sure that its shard is empty.
        self.checked_at = -1
        self._has_asked = self._was_idle = False

    def run_once(self) -> float:
        turns = self._turns
        self.busy_since, self._has_asked, self._was_idle = monotonic(), False, False
        keeps_place = False
        try:
            wait = super().run_once()
            keeps_place = bool(self._poller.ready) and self._has_asked
        finally:
            with turns.lock:
                has_moved = self.reserved or self.is_claiming
                if not keeps_place and self in turns.queue:
                    del turns.queue[self]
                    has_moved = True
                self.busy_since, self.is_claiming, self.reserved = math.inf, False, 0
            if has_moved:
                turns.wake(but=self)
        if not self._poller.ready:
            return wait
        return 0 if self._was_idle else min(wait, SLOW_AFTER)

    def _demand(self) -> tuple[int, int]:
        self._was_idle = not self._poller.ready
        if self._was_idle or self._backlog() > LONGEST_BACKLOG + self.slots.count:
            return self.slots.free, 0
        # Join the queue before counting the slots, so as to be woken for one freed meanwhile.
        with self._turns.lock:
            self._turns.queue.setdefault(self)
        self._has_asked, self._claimed = True, self._turns.started
        free, limit = super()._demand()
        slots, ahead = self._turns.allot(self, limit - free) if limit else (0, 0)
        return min(slots, limit), min(slots + ahead, limit)

    def _claim_from(self, queue: ReadyQueue, worker_id: int, free: int, limit: int) -> None:
        with self._turns.lock:
            del self._turns.queue[self]
            self._turns.queue[self], self.is_claiming = None, True
        self._turns.wake(but=self)
        super()._claim_from(queue, worker_id, free, limit)

    def _start(self, runs: list[Run]) -> None:
        with self._turns.lock:
            self._turns.started += len(runs)
        super()._start(runs)

    def _end_burst(self, wait: float) -> float:
        # A job of any shard may have enqueued on this one.
        if (ended := self._turns.ended) != self.checked_at:
            self.drained.clear()
            self.checked_at, self._polled_all = ended, False
        return super()._end_burst(wait)
