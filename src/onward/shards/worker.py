"""A worker over several shards: a consumer for each, and one set of slots."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

from onward.client.client import Client
from onward.clock import monotonic
from onward.errors import DatabaseUnavailable, OnwardError, ShardUnavailable
from onward.maintenance.duties import Policy
from onward.shards import router, threads
from onward.shards.open_calls import ShardCall, open_calls
from onward.shards.selection import Selection
from onward.shards.shard import ANNOUNCE_AGAIN_AFTER, PATIENCE, Shard, missing
from onward.shards.slots import SLOW_AFTER, LendingSlots, ShardClaimer, SharedPrefetch, Turns
from onward.worker.consumer import TIME_TO_UNWIND, Consumer
from onward.worker.loop import Loop
from onward.worker.settings import Settings
from onward.worker.worker import Worker
from onward.workflows.run import Run

log = logging.getLogger("onward.worker")

#: How long the boot waits for a silent shard. One that answers later is joined then.
BOOT_PATIENCE = 2.0
#: How often it tries the shards that it has not joined, and reads Citus's catalogue.
LOOK_EVERY = 2.0
#: How long it leaves a shard alone that answers and cannot be served, as when it is misconfigured.
REJOIN_AFTER = 30.0


class ShardedWorker(Worker):
    _slots: LendingSlots
    _make_slots = LendingSlots

    def __init__(self, selection: Selection, settings: Settings, policy: Policy) -> None:
        super().__init__(selection.router.layout.root, settings, policy)
        self._selection = selection
        self._turns, self._prefetch = Turns(), SharedPrefetch()
        self._consumer_of: dict[Client, Consumer] = {}
        #: The threads that start consumers, each of which may be waiting for its database.
        self._joining: dict[Client, Future[None]] = {}
        self._adding = threading.Lock()
        #: The shards that have not been joined, or were lost during a burst, with the reasons.
        self._missing: dict[str, str] = {}
        self._chores = (
            _Chore(self._context, self._join_missing),
            _Chore(self._context, self._lend_slots),
            _Chore(self._context, self._announce_shards),
        )
        #: The runs whose slots are lent, each with the call in which it waits.
        self._lent: dict[Run, ShardCall] = {}

    def _register(self, token: str | None, wait_for_database: bool) -> None:
        self._token = token
        down = self._boot_shards(PATIENCE if self.settings.burst else BOOT_PATIENCE, late=False)
        while not self._consumers and not self._stop_asked.wait(1):
            down = self._boot_shards(PATIENCE, late=True)
            if not wait_for_database:
                break
        if not self._consumers:
            raise ShardUnavailable(down)

    def _boot_shards(self, patience: float, *, late: bool) -> dict[str, str]:
        """Register on the shards that answer. Returns the others, each with the reason."""
        shards, down = self._selection.split(patience)
        try:
            threads.side_by_side(partial(self._boot_shard, down=down, late=late), shards)
        except Exception:
            # Such as for a wrong order of the shards.
            threads.side_by_side(Consumer.close, self._consumer_of.values())
            raise
        self._consumers += [self._consumer_of[it] for it in shards if it.shard not in down]
        self._note_missing(down)
        return down

    def _boot_shard(self, shard: Shard, down: dict[str, str], *, late: bool) -> None:
        context = f"{self._context}, shard {shard.shard}"
        claimer = partial(ShardClaimer, self._turns)
        consumer = Consumer(
            shard, self.settings, context, self._token, self._on_unfit, self._prefetch, claimer
        )
        heartbeat = consumer.heartbeat
        policy = replace(heartbeat.retry_policy, called_off=self._stop_asked)
        try:
            heartbeat.boot(replace(policy, give_up_after=PATIENCE))
        except DatabaseUnavailable as error:
            down[shard.shard] = str(error)
        else:
            heartbeat.waited_for_database |= late
            self._consumer_of[shard] = consumer

    def _note_missing(self, down: dict[str, str]) -> None:
        for name in down.keys() - self._missing.keys():
            log.warning("the shard %s is missing, and its jobs wait: %s", name, down[name])
        self._missing = down

    def _in_each_database(self, action: Callable[[Client], None]) -> None:
        def if_it_answers(shard: Shard) -> None:
            if not missing([shard]):
                action(shard)

        threads.side_by_side(if_it_answers, self._selection.shards())

    @property
    def _shown(self) -> str:
        return router.shown(self._joined())

    def _joined(self) -> list[Shard]:
        return [it for it in self._selection.router.layout.known if it in self._consumer_of]

    def _slot_listeners(self) -> tuple[Callable[[Run], None], Callable[[], None]]:
        def finish(run: Run) -> None:
            self._turns.ended += 1
            self._consumer_of[run.client].completer.add(run)

        return finish, self._turns.wake

    def _start_consumers(self) -> None:
        for consumer in self._consumers:
            self._joining[consumer.client] = threads.start(partial(self._start, consumer))
        for chore in self._chores:
            chore.start()

    def _start(self, consumer: Consumer) -> None:
        try:
            consumer.start()
        except BaseException as error:
            self._on_broken(error)

    def _announce_shards(self) -> float:
        threads.side_by_side(partial(Shard.announce, before_a_job=False), self._joined())
        return ANNOUNCE_AGAIN_AFTER

    def _join_missing(self) -> float:
        selection = self._selection
        # A consumer waits out an outage by itself, but a burst must not wait for it.
        shards = [
            it for it in selection.shards() if self.settings.burst or it not in self._consumer_of
        ]
        down = missing(shards)
        for shard in shards:
            is_joining = shard in self._joining and not self._joining[shard].done()
            if not (shard.shard in down or shard in self._consumer_of or is_joining):
                self._joining[shard] = threads.start(partial(self._join, shard))
        self._note_missing(down)
        return LOOK_EVERY

    def _join(self, shard: Shard) -> None:
        try:
            self._boot_shard(shard, {}, late=True)
        except OnwardError as error:
            log.error("the shard %s cannot be served: %s", shard.shard, error)
            self._stop_asked.wait(REJOIN_AFTER)
        if consumer := self._consumer_of.get(shard):
            with self._adding:
                if is_wanted := not (self._stop_asked.is_set() or self._slots.closed):
                    consumer.open(self._slots, self._policy)
                    self._consumers.append(consumer)
            if not is_wanted:
                return consumer.close()
            log.info("worker %d now serves the shard %s too", self.id, shard.shard)
            self._start(consumer)

    def _lend_slots(self) -> float:
        """Jobs that wait for a shard that is down must not fill the slots that the others need."""
        calls, before = open_calls.copy(), monotonic() - SLOW_AFTER
        self._lent = {run: call for run, call in self._lent.items() if call in calls}
        slow = [it for it in calls if it.since < before and it.run.client in self._consumer_of]
        shards = {it.shard for it in slow if isinstance(it.shard, Shard)}
        down = missing(shards, BOOT_PATIENCE)
        for call in slow:
            run, is_down = call.run, isinstance(call.shard, Shard) and call.shard.shard in down
            its_jobs = run.bulk.runs if run.bulk else [run]
            is_ours = its_jobs[0] in self._consumer_of[run.client].held
            if is_down and is_ours and run not in self._lent and not run.ended:
                (loan := calls[call]).append(self._slots.take_back)
                if loan[0]:
                    self._lent[run] = call
                    self._slots.lend()
        return SLOW_AFTER

    def _is_drained(self, wait: float) -> bool:
        self._stop_asked.wait(wait / 4)
        ended = self._turns.ended
        joining = self._joining.copy().items()
        is_drained = all(it.done() or shard.shard in self._missing for shard, it in joining)
        for consumer in list(self._consumers):
            claimer = consumer.claimer
            assert isinstance(claimer, ShardClaimer)
            if consumer.client.shard not in self._missing:
                if claimer.checked_at != ended:
                    claimer.wake()
                is_drained &= claimer.checked_at == ended and claimer.drained.is_set()
                is_drained &= not consumer.held
        return is_drained and ended == self._turns.ended

    def ask_to_stop(self, *, hurry: bool = False) -> None:
        self._stop_asked.set()
        for chore in self._chores:
            chore.stop()
        # With the lock, `_join` either sees the stop or has added its consumer already.
        with self._adding:
            super().ask_to_stop(hurry=hurry)

    def _close_consumers(self) -> None:
        threads.side_by_side(Consumer.close, self._consumers)
        for chore in self._chores:
            chore.join(TIME_TO_UNWIND)


class _Chore(Loop):
    """Calls a function over and over. That returns the seconds until its next call."""

    role = "shards"

    def __init__(self, context: str, look: Callable[[], float]) -> None:
        super().__init__(context)
        self._look = look

    def run_once(self) -> float:
        return self._look()
