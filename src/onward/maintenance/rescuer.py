"""Deciding who is dead. Every worker watches all others, so rescue never waits for a leader."""

import math
from dataclasses import dataclass
from functools import partial

from onward.client.client import Client
from onward.clock import monotonic
from onward.database.retry_policy import RetryPolicy
from onward.database.transaction import Transaction
from onward.maintenance import rescue
from onward.maintenance.rescue import Registered

#: The part of its lease that a worker has to get its lock back: 10 s of the default 60.
RECONNECTION_SHARE = 1 / 6
ORPHANS_EVERY = 3.0


@dataclass
class _Suspicion:
    """What has been seen of a worker since its last heartbeat. The next one clears it."""

    heartbeat_at: float
    silent_for: float
    lock_free_for: float | None = None
    #: It has our instance id, and has shown no sign of life since our boot.
    replaced: bool = False


class Rescuer:
    def __init__(self, client: Client, instance_id: str | None) -> None:
        #: Whether a worker that holds jobs is within seconds of being taken for dead.
        self.expects_rescue = False
        self._client = client
        self._instance_id = instance_id
        self._suspicions: dict[int, _Suspicion] = {}
        self._has_looked = False
        self._orphans_at = 0.0

    def look(self, own_id: int, watched_for: float | None, retry_policy: RetryPolicy) -> None:
        """Look once, and rescue what is dead.

        `watched_for` is the time since the last look, or None if this process could not have
        written throughout. Then the others may have been cut off too, so it does not count.
        """
        database = self._client.database
        workers, living, uptime = database.read("watch workers", _read_workers, retry_policy)
        others = [worker for worker in workers if worker.id != own_id]
        self._suspicions = {
            worker.id: self._suspect(worker, worker.id in living, watched_for) for worker in others
        }
        self._has_looked = True
        suspects = []
        for worker in others:
            suspicion = self._suspicions[worker.id]
            if why := self._reason_dead(worker, suspicion, uptime):
                if not rescue.remove_dead(self._client, worker, why, retry_policy):
                    self._orphans_at = 0
            elif suspicion.lock_free_for is not None or suspicion.silent_for >= _overdue(worker):
                suspects.append(worker.id)
        if monotonic() >= self._orphans_at and rescue.rescue_orphans(self._client, retry_policy):
            self._orphans_at = monotonic() + ORPHANS_EVERY
        self.expects_rescue = bool(suspects) and database.read(
            "watch workers", partial(rescue.hold_jobs, worker_ids=suspects), retry_policy
        )

    def _suspect(self, worker: Registered, living: bool, watched_for: float | None) -> _Suspicion:
        known = self._suspicions.get(worker.id)
        if known is None or known.heartbeat_at != worker.heartbeat_at:
            # Silence from before our boot counts, but leaves the worker time to reconnect.
            most = (watched_for or 0) if self._has_looked else _overdue(worker)
            known = _Suspicion(worker.heartbeat_at, min(max(worker.silent_for, 0), most))
            known.replaced = not self._has_looked and worker.instance_id == self._instance_id
        else:
            known.silent_for += watched_for or 0
        if living or not worker.has_lock:
            known.lock_free_for, known.replaced = None, False
        elif known.lock_free_for is None or watched_for is None:
            known.lock_free_for = 0
        else:
            known.lock_free_for += watched_for
        return known

    def _reason_dead(self, worker: Registered, suspicion: _Suspicion, uptime: float) -> str | None:
        reconnection = worker.lease * RECONNECTION_SHARE
        if suspicion.lock_free_for is not None:
            if self._client.database.dialect.free_lock_is_proof:
                return "its process is gone"
            if suspicion.replaced and uptime >= reconnection:
                return "a worker of the same name has booted, and its connection is gone"
            if suspicion.lock_free_for >= reconnection:
                return f"its connection has been gone for {reconnection:.3g} s"
        if suspicion.silent_for >= worker.lease:
            return f"no heartbeat for {worker.lease:g} s"
        return None


def _overdue(worker: Registered) -> float:
    """The seconds of silence after which only its time to reconnect is left of its lease."""
    return worker.lease * (1 - RECONNECTION_SHARE)


def _read_workers(tx: Transaction) -> tuple[list[Registered], set[int], float]:
    workers = rescue.registered(tx)
    lockers = [worker.id for worker in workers if worker.has_lock]
    living = tx.dialect.living(tx, lockers) if lockers else set()
    return workers, living, tx.dialect.uptime(tx) if len(living) < len(workers) else math.inf
