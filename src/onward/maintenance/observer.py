"""Deciding who is dead. Every worker watches all others, so rescue never waits for a leader."""

import math
import time
from dataclasses import dataclass

from onward.client.core import Client
from onward.database.effort import Effort
from onward.database.transaction import Transaction
from onward.maintenance import rescue
from onward.maintenance.rescue import Registered

#: The part of its lease that a worker has to get its lock back: 10 s of the default 60.
RECONNECTION_SHARE = 1 / 6
#: How long after its boot a worker takes a free lock under its own name for death.
BOOT_WINDOW = 2.0
ORPHANS_EVERY = 3.0


@dataclass
class _Suspicion:
    heartbeat_at: float
    silent_for: float
    lock_free_for: float | None = None


class Observer:
    def __init__(self, client: Client, instance_id: str | None) -> None:
        self._client = client
        self._instance_id = instance_id
        self._suspicions: dict[int, _Suspicion] = {}
        self._booted = time.monotonic()
        self._namesakes: set[int] | None = None
        self._orphans_at = 0.0

    def look(self, own_id: int, watched_for: float | None, effort: Effort) -> None:
        """Look once, and rescue what is dead.

        `watched_for` is the time since the last look, or None if this process could not have
        written throughout. Then the others may have been just as helpless, so it does not count.
        """
        workers, living, uptime = self._client.database.read("watch workers", _survey, effort)
        others = [worker for worker in workers if worker.id != own_id]
        first_look = self._namesakes is None
        if self._namesakes is None:
            self._namesakes = {w.id for w in others if w.instance_id == self._instance_id}
        self._suspicions = {
            worker.id: self._suspect(worker, worker.id in living, watched_for, first_look)
            for worker in others
        }
        for worker in others:
            why = self._verdict(worker, uptime)
            if why and not rescue.bury(self._client, worker, why, effort):
                self._orphans_at = 0
        if time.monotonic() >= self._orphans_at and rescue.rescue_orphans(self._client, effort):
            self._orphans_at = time.monotonic() + ORPHANS_EVERY

    def _suspect(
        self, worker: Registered, living: bool, watched_for: float | None, first_look: bool
    ) -> _Suspicion:
        known = self._suspicions.get(worker.id)
        if known is None or known.heartbeat_at != worker.heartbeat_at:
            # Silence from before our boot counts, short of a last chance to be heard.
            credit = worker.lease * (1 - RECONNECTION_SHARE) if first_look else watched_for or 0
            free_for = known.lock_free_for if known else None
            known = _Suspicion(worker.heartbeat_at, min(worker.silent_for, credit), free_for)
        else:
            known.silent_for += watched_for or 0
        if living or not worker.has_lock:
            known.lock_free_for = None
        elif known.lock_free_for is None or watched_for is None:
            known.lock_free_for = 0
        else:
            known.lock_free_for += watched_for
        return known

    def _verdict(self, worker: Registered, uptime: float) -> str | None:
        suspicion = self._suspicions[worker.id]
        reconnection = worker.lease * RECONNECTION_SHARE
        assert self._namesakes is not None
        if suspicion.lock_free_for is not None:
            if self._client.database.dialect.free_lock_is_proof:
                return "its process is gone"
            if uptime >= reconnection and worker.id in self._namesakes:
                return "a worker of the same name has booted, and its connection is gone"
            if suspicion.lock_free_for >= reconnection:
                return f"its connection has been gone for {reconnection:.0f} s"
        elif time.monotonic() - self._booted > BOOT_WINDOW:
            # It was alive at our boot, so from now on it is judged like any other.
            self._namesakes.discard(worker.id)
        if min(suspicion.silent_for, worker.silent_for) >= worker.lease:
            return f"no heartbeat for {worker.lease:g} s"
        return None


def _survey(tx: Transaction) -> tuple[list[Registered], set[int], float]:
    workers = rescue.registered(tx)
    lockers = [worker.id for worker in workers if worker.has_lock]
    living = tx.dialect.living(tx, lockers) if lockers else set()
    return workers, living, tx.dialect.uptime(tx) if len(living) < len(workers) else math.inf
