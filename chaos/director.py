"""One run: start everything, inflict the faults, let the queue come to rest, gather evidence."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from chaos import faults, record, shop, snapshot
from chaos.dials import Dials
from chaos.evidence import Evidence
from chaos.faults import Planned, Saboteur
from chaos.fleet import Slot
from chaos.record import Answer, Calm, Offer, Paused, Record
from chaos.settings import PAUSED_QUEUE, PRODUCERS, Settings
from onward import App, DatabaseError
from rig import Postgres

T = TypeVar("T")

#: By how many faults the orders may run ahead of one that is late.
LEAD = 10
#: A fault waits a little while more jobs than this are ready.
BACKLOG = 8_000
#: With no progress for this many seconds, what is left counts as stuck.
STUCK_AFTER = 40.0


def run(database: str, settings: Settings, folder: Path) -> Evidence:
    """`database` is "sqlite" or "postgres". The folder is empty, and gets the record and logs."""
    with ExitStack() as stack:
        server = stack.enter_context(Postgres()) if database == "postgres" else None
        url = server.create_database() if server else f"sqlite:///{folder}/jobs.db"
        app = stack.enter_context(closing(App(url)))
        app.migrate()
        with shop.transaction(url) as connection:
            connection.execute(shop.CREATE_EFFECTS)
        log = stack.enter_context(closing(Record(folder)))
        Director(app, url, server, settings, folder, log).direct()
        if server:
            (folder / "postgres.log").write_text(server.log())
        return Evidence(record.read(folder), snapshot.take(app, url), settings.lease)


class Director:
    def __init__(
        self,
        app: App,
        url: str,
        server: Postgres | None,
        settings: Settings,
        folder: Path,
        log: Record,
    ) -> None:
        self._app = app
        self._settings = settings
        self._record = log
        self._dials = Dials(folder)
        self._saboteur = Saboteur(app, url, server, settings.lease)
        self._to_come = faults.plan(settings, url)
        self._over = threading.Event()
        place = settings, url, folder, log
        self._workers = [Slot.worker(n, *place) for n in range(settings.workers)]
        self._producers = [Slot.producer(n, *place) for n in range(PRODUCERS)]
        self._slots = {slot.name: slot for slot in self._workers + self._producers}

    def direct(self) -> None:
        with ExitStack() as stack:
            for slot in self._slots.values():
                stack.enter_context(slot)
            for slot in self._slots.values():
                slot.wait_until_up()
            self._storm()
            for slot in self._producers:
                slot.kill()
            self._come_to_rest()
            for slot in self._workers:
                slot.wait_until_up()
                slot.terminate()
            for slot in self._workers:
                slot.wait_for_the_terminated()

    def _storm(self) -> None:
        targets = {fault.target for fault in self._to_come}
        plans = [[f for f in self._to_come if f.target == target] for target in targets]
        with ThreadPoolExecutor(len(plans) + 1) as threads:
            try:
                strikes = [threads.submit(self._strike, plan) for plan in plans]
                pauses = threads.submit(self._pause_now_and_then)
                self._pace(strikes)
            finally:
                self._over.set()
        for thread in *strikes, pauses:
            thread.result()

    def _pace(self, strikes: list[Future[None]]) -> None:
        began = time.monotonic()
        lead = LEAD / max(self._settings.faults, 1)
        standstill = _Standstill()
        while self._dials.progress < 1 or not all(strike.done() for strike in strikes):
            for strike in filter(Future.done, strikes):
                strike.result()
            if standstill.is_long((self._dials.progress, len(self._to_come))):
                return
            next_mark = min((fault.mark for fault in list(self._to_come)), default=1)
            by_the_clock = (time.monotonic() - began) / self._settings.seconds
            self._dials.allowed = min(by_the_clock, next_mark + lead)
            time.sleep(0.02)

    def _strike(self, plan: list[Planned]) -> None:
        """One target's faults come one after another. Those of different targets overlap."""
        for fault in plan:
            while self._dials.progress < fault.mark and not self._over.wait(0.02):
                pass
            if self._over.is_set():
                return
            if slot := self._slots.get(fault.target):
                slot.wait_until_up()
            # Otherwise the faults could be over before most of the jobs had run.
            faults.give_time(lambda: self._app.jobs.count(state="ready") < BACKLOG, 5)
            self._to_come.remove(fault)
            self._record.note(self._saboteur.inflict(fault, slot))

    def _pause_now_and_then(self) -> None:
        queues = self._app.queues
        while not self._over.wait(2):
            _insist(lambda: queues.pause(PAUSED_QUEUE))
            since = time.time()
            self._over.wait(1.5)
            self._record.note(Paused(PAUSED_QUEUE, since))
            _insist(lambda: queues.resume(PAUSED_QUEUE))

    def _come_to_rest(self) -> None:
        """No worker is restarted from here on, since a boot would hide a lost wake-up."""
        app = self._app
        self._record.note(calm := Calm())
        for batch in _insist(lambda: app.batches.list(state="open", limit=100_000)):
            # Its producer died. An operator seals it, and only then may it finish.
            self._record.note(Offer(order := f"seal {batch.name}", seals=[str(batch.name)]))
            _insist(batch.seal)
            self._record.note(Answer(order, stored=True))

        def silent_schedules() -> int:
            return sum(not it.last_at or it.last_at.timestamp() < calm.at for it in listed())

        listed = app.schedules.list
        _wait_for_none(silent_schedules)
        for schedule in _insist(listed):
            _insist(partial(app.schedules.pause, schedule.name))
        _wait_for_none(lambda: snapshot.count_unsettled(app))


class _Standstill:
    def __init__(self) -> None:
        self._last: object = None
        self._since = time.monotonic()

    def is_long(self, state: object) -> bool:
        if state != self._last:
            self._last, self._since = state, time.monotonic()
        return time.monotonic() - self._since > STUCK_AFTER


def _wait_for_none(count: Callable[[], int]) -> None:
    """Gives up without a word if the count stops falling: what is left is the checker's to name."""
    standstill = _Standstill()
    least = _insist(count)
    while least and not standstill.is_long(least):
        time.sleep(0.2)
        least = min(least, _insist(count))


def _insist(action: Callable[[], T]) -> T:
    """The director's own calls meet the faults too, and all of them can be repeated."""
    for _ in range(5):
        with suppress(DatabaseError):
            return action()
        time.sleep(0.5)
    return action()
