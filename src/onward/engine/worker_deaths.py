"""The last workers that were found dead, for operators. Rescue has removed their own rows."""

from dataclasses import dataclass
from datetime import datetime

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.tasks import checks

KEPT = 100


@dataclass(frozen=True)
class WorkerDeath:
    worker_id: int
    instance_id: str
    reason: str
    #: How many jobs it had claimed.
    jobs: int
    heartbeat_at: datetime
    found_at: datetime


_NEWEST = "FROM onward_worker_deaths ORDER BY found_at DESC"
# The offset leaves room for the row that is about to be added.
OLDEST_KEPT = Sql(f"SELECT found_at {_NEWEST} LIMIT 1 OFFSET {KEPT - 2}")
# A worker's id may come again after the database has been moved.
MAKE_ROOM = Sql("DELETE FROM onward_worker_deaths WHERE found_at < :oldest OR worker_id = :id")
RECORD = Sql("""
    INSERT INTO onward_worker_deaths (worker_id, instance_id, reason, heartbeat_at, found_at, jobs)
    VALUES (:id, :instance_id, :reason, :heard, {now},
            (SELECT count(*) FROM onward_jobs WHERE state = 'running' AND worker_id = :id))
""")
LIST = Sql(f"SELECT worker_id, instance_id, reason, jobs, heartbeat_at, found_at {_NEWEST}")


def record(tx: Transaction, worker_id: int, instance_id: str, reason: str, heard: float) -> None:
    oldest = max(tx.column(OLDEST_KEPT), default=0.0)
    tx.execute(MAKE_ROOM, {"id": worker_id, "oldest": oldest})
    tx.execute(
        RECORD, {"id": worker_id, "instance_id": instance_id, "reason": reason, "heard": heard}
    )


def list_all(tx: Transaction) -> list[WorkerDeath]:
    return [
        WorkerDeath(worker_id, name, reason, jobs, checks.moment(heard), checks.moment(found))
        for worker_id, name, reason, jobs, heard, found in tx.execute(LIST)
    ]
