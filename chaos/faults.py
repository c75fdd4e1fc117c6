"""The faults: which, where and when is drawn from the seed."""

import itertools
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from random import Random

from chaos import shop
from chaos.fleet import Slot
from chaos.record import DATABASE, Fault
from chaos.settings import LONG_JOBS, PRODUCERS, Settings, is_proxied
from onward import App, DatabaseError
from rig import Postgres

# Each kind, with its weight and whom it strikes: workers, producers or the database.
_SIGNALS = [
    ("kill", 15, "worker"),
    ("kill", 5, "producer"),
    ("terminate", 8, "worker"),
    ("freeze", 6, "worker"),
    ("stall", 18, "worker"),
    ("stall", 9, "producer"),
]
_NETWORK = [
    ("cut", 8, "worker"),
    ("cut", 4, "producer"),
    ("partition", 5, "worker"),
    ("silence", 3, "worker"),
    ("drop_reply", 14, "worker"),
    ("drop_reply", 8, "producer"),
    ("drop_request", 3, "worker"),
    ("drop_request", 3, "producer"),
]
_SQLITE = [*_SIGNALS, ("hold_write_lock", 0.4, DATABASE)]
_POSTGRES = [*_SIGNALS, *_NETWORK, ("restart", 2.5, DATABASE)]
# Commits, and the statements that commit by themselves: a claim and an enqueue.
_PATTERNS = {"worker": [b"COMMIT", b"state = 'running'"], "producer": [b"COMMIT", b"INSERT INTO"]}
TRAP_WAIT = 3.0
#: How long a worker that comes back is left alone, so that it tries its stale writes.
RESPITE = 0.3


@dataclass(frozen=True)
class Planned:
    kind: str
    target: str
    #: The share of the orders after which it strikes.
    mark: float
    #: From 0 to 1: decides its length, or which variety it is.
    roll: float


def plan(settings: Settings, url: str) -> list[Planned]:
    """Every kind comes once, if there is room, and the rest in proportion to their weights."""
    random = Random(f"{settings.seed}/faults")
    table = _SQLITE if shop.is_sqlite(url) else _POSTGRES
    rest = max(settings.faults - len(table), 0)
    total = sum(weight for _, weight, _ in table)
    chosen = table + [row for row in table for _ in range(int(rest * row[1] / total))]
    chosen += random.choices(_SIGNALS, k=max(settings.faults - len(chosen), 0))
    random.shuffle(chosen)

    # Targets take turns, since the one with the most faults decides how long the run is.
    turns = {row: itertools.count(random.randrange(100)) for row in table}

    def target(row: tuple[str, float, str]) -> str:
        if (role := row[2]) == DATABASE:
            return role
        numbers = range(settings.workers if role == "worker" else PRODUCERS)
        exposed = [number for number in numbers if is_proxied(number) or row not in _NETWORK]
        return f"{role}{exposed[next(turns[row]) % len(exposed)]}"

    return [
        Planned(row[0], target(row), 0.05 + 0.9 * place / settings.faults, random.random())
        for place, row in enumerate(chosen[: settings.faults])
    ]


class Saboteur:
    """Has a method for each kind of fault, which returns when that fault is over."""

    def __init__(self, app: App, url: str, server: Postgres | None, lease: float) -> None:
        self._app = app
        self._url = url
        self._server = server
        self._lease = lease

    def inflict(self, fault: Planned, slot: Slot | None) -> Fault:
        since = time.time()
        starved = getattr(self, fault.kind)(*([slot] if slot else []), fault.roll)
        return Fault(fault.kind, fault.target, since, starved or [])

    def kill(self, slot: Slot, roll: float) -> None:
        slot.kill()
        slot.start(namesake=roll < 0.5)

    def terminate(self, slot: Slot, roll: float) -> None:
        """A rolling deploy: the successor boots while the old worker is still stopping."""
        slot.terminate()
        slot.start(namesake=roll < 0.5)

    def stall(self, slot: Slot, roll: float) -> None:
        """A freeze too short to cost a worker its jobs, perhaps in mid-transaction."""
        slot.freeze()
        time.sleep(self._lease * (0.02 + 0.15 * roll))
        slot.thaw()

    def freeze(self, slot: Slot, roll: float) -> None:
        """A freeze past the lease, so that the worker wakes up with stale claims."""
        self._wait_for_long_jobs(slot)
        self.freeze_for_rescue(slot)
        time.sleep(self._lease * 0.8)
        self._wait_for_rescue(slot, roll)
        slot.thaw()
        time.sleep(RESPITE)

    def freeze_for_rescue(self, slot: Slot) -> None:
        if not shop.is_sqlite(self._url):
            return slot.freeze()
        # Frozen with SQLite's one write lock, it would keep everyone from taking its jobs.
        with closing(shop.connect(self._url)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            slot.freeze()

    def hold_write_lock(self, roll: float) -> list[int]:
        """A write by the application that outlasts the lease, and must cost nobody a job.

        On an overloaded machine a worker may have lost the race for the lock for much of its
        short lease already. Those are returned, since nothing is promised to them.
        """
        with closing(shop.connect(self._url)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            workers = self._app.workers.list()
            time.sleep(self._lease + roll)
        return [worker.pid for worker in workers if worker.silent_for > self._lease / 4]

    def restart(self, roll: float) -> None:
        assert self._server
        self._server.restart("immediate" if roll < 0.5 else "fast")

    def cut(self, slot: Slot, roll: float) -> None:
        assert slot.proxy
        slot.proxy.cut()

    def partition(self, slot: Slot, roll: float) -> None:
        """The worker lives on, out of reach for long enough to lose its jobs."""
        assert slot.proxy
        self._wait_for_long_jobs(slot)
        slot.proxy.refuse()
        slot.proxy.cut()
        self._wait_for_rescue(slot, roll)
        slot.proxy.refuse(False)
        time.sleep(RESPITE)

    def silence(self, slot: Slot, roll: float) -> None:
        assert slot.proxy
        slot.proxy.swallow()
        time.sleep(self._lease * (0.2 + 0.5 * roll))
        slot.proxy.cut()

    def drop_reply(self, slot: Slot, roll: float) -> None:
        assert slot.proxy
        patterns = _PATTERNS[slot.role]
        slot.proxy.drop_reply(patterns[int(roll * len(patterns))]).wait(TRAP_WAIT)

    def drop_request(self, slot: Slot, roll: float) -> None:
        assert slot.proxy
        slot.proxy.drop_request(b"COMMIT").wait(TRAP_WAIT)

    def _worker_ids(self, slot: Slot) -> list[int]:
        return [worker.id for worker in self._app.workers.list() if worker.pid == slot.pid]

    def _wait_for_long_jobs(self, slot: Slot) -> None:
        def has_some() -> bool:
            ids = self._worker_ids(slot)
            running = self._app.jobs.list(state="running", limit=1000)
            return any(job.worker_id in ids and job.priority >= LONG_JOBS for job in running)

        give_time(has_some, 1)

    def _wait_for_rescue(self, slot: Slot, roll: float) -> None:
        """Until it is taken for dead, and others are in the middle of its jobs."""
        give_time(lambda: not self._worker_ids(slot), self._lease)
        time.sleep(0.2 + 0.4 * roll)


def give_time(condition: Callable[[], bool], seconds: float) -> None:
    """Other faults may keep the condition from coming true. This one then goes on without it."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(DatabaseError):
            if condition():
                return
        time.sleep(0.1)
