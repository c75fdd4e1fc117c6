"""The registered workers. A running job whose worker is not among them is rescued."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import msgspec

from onward.database.sql import Row, Sql
from onward.database.transaction import Transaction
from onward.engine import pauses
from onward.tasks import checks
from onward.tasks.call import as_text
from onward.tasks.codec.keyring import NEEDS, unmet


@dataclass(frozen=True)
class WorkerInfo:
    """A worker process. `queues` is None if it serves them all."""

    id: int
    instance_id: str
    host: str
    pid: int
    concurrency: int
    queues: list[str] | None
    tasks: list[str]
    started_at: datetime
    heartbeat_at: datetime
    #: Seconds since its last heartbeat, and how many it may go without one.
    silent_for: float
    lease: float
    stopping: bool
    #: The ids of its secret keys.
    secret_keys: list[str]


@dataclass(frozen=True)
class Registration:
    instance_id: str
    host: str
    pid: int
    concurrency: int
    lease: float
    #: Identifies it before it has an id: to its supervisor, and to a retry of the registration.
    ticket: str
    queues: list[str] | None
    tasks: list[str]
    secret_keys: list[str]


REGISTER = Sql("""
    INSERT INTO onward_workers
        (instance_id, host, pid, concurrency, lease, ticket, queues, tasks,
         started_at, heartbeat_at, format, secret_keys)
    VALUES (:instance_id, :host, :pid, :concurrency, :lease, :ticket, :queues, :tasks,
            {now}, {now}, 2, :secret_keys)
    RETURNING id
""")
HEARTBEAT = Sql("""
    UPDATE onward_workers SET heartbeat_at = {now}, has_lock = :has_lock, stopping = :stopping
    WHERE id = :id RETURNING id
""")
LIST = Sql("""
    SELECT id, instance_id, host, pid, concurrency, queues, tasks, started_at, heartbeat_at,
           {now} - heartbeat_at, lease, stopping, secret_keys
    FROM onward_workers ORDER BY id
""")
REMOVE_BY_TICKET = Sql("DELETE FROM onward_workers WHERE ticket = :ticket")
REMOVE = Sql("DELETE FROM onward_workers WHERE id = :id")


def can_run(task: str, tasks: Collection[str], secret_keys: Collection[str]) -> bool:
    """`task` may be followed by the secret keys that a job needs."""
    return task.partition(NEEDS)[0] in tasks and not unmet(task, secret_keys)


class Service:
    """Which jobs some worker would claim."""

    def __init__(self, tx: Transaction) -> None:
        self._paused = pauses.paused(tx)
        self._workers = [worker for worker in list_all(tx) if not worker.stopping]

    def covers(self, queue: str, task: str) -> bool:
        return queue not in self._paused and any(
            can_run(task, it.tasks, it.secret_keys) and (it.queues is None or queue in it.queues)
            for it in self._workers
        )


def register(tx: Transaction, registration: Registration) -> int:
    tx.execute(REMOVE_BY_TICKET, {"ticket": registration.ticket})
    queues = None if registration.queues is None else as_text(registration.queues)
    lists = {"queues": queues, "tasks": as_text(registration.tasks)}
    lists["secret_keys"] = " ".join(registration.secret_keys)
    return int(tx.column(REGISTER, vars(registration) | lists)[0])


def heartbeat(tx: Transaction, worker_id: int, *, has_lock: bool, stopping: bool) -> bool:
    """False if the worker has been taken for dead."""
    return bool(
        tx.execute(HEARTBEAT, {"id": worker_id, "has_lock": has_lock, "stopping": stopping})
    )


def remove(tx: Transaction, worker_id: int) -> None:
    tx.execute(REMOVE, {"id": worker_id})


def list_all(tx: Transaction) -> list[WorkerInfo]:
    return list(map(_info, tx.execute(LIST)))


def _info(row: Row) -> WorkerInfo:
    worker_id, instance_id, host, pid, concurrency, queues, tasks, *rest = row
    started_at, heartbeat_at, silent_for, lease, stopping, secret_keys = rest
    return WorkerInfo(
        worker_id,
        instance_id,
        host,
        pid,
        concurrency,
        msgspec.json.decode(queues or "null"),
        msgspec.json.decode(tasks),
        checks.moment(started_at),
        checks.moment(heartbeat_at),
        silent_for,
        lease,
        bool(stopping),
        secret_keys.split(),
    )
