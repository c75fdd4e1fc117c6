"""Messages to jobs. All writes lock the job, so a topic's order is that of the commits."""

from collections.abc import Collection
from typing import NamedTuple

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.store import live_jobs
from onward.engine.workflows import waits
from onward.errors import InvalidState
from onward.records import with_error

MAX_UNREAD = 10_000

# A write, since a lock would not stop a caller under REPEATABLE READ that cannot see the last
# message. `watched` also tells deletion to look for messages.
LOCK_RECIPIENT = Sql("UPDATE onward_jobs SET watched = true WHERE id = :id RETURNING state, waits")
HAS_KEY = Sql("SELECT 1 FROM onward_message_keys WHERE job_id = :id AND message_key = :key")
ADD_KEY = Sql("""
    INSERT INTO onward_message_keys (job_id, message_key) VALUES (:id, :key)
    ON CONFLICT DO NOTHING RETURNING job_id
""")
_TOPIC = "FROM onward_messages WHERE job_id = :id AND topic = :topic"
_FIRST = f"coalesce((SELECT position {_TOPIC} ORDER BY position LIMIT 1), 1)"
_LAST = f"coalesce((SELECT position {_TOPIC} ORDER BY position DESC LIMIT 1), 0)"
_INSERT = """
    INSERT INTO onward_messages (job_id, topic, value, position, sent_at)
    SELECT CAST(:id AS bigint), CAST(:topic AS text), CAST(:value AS text)
"""
# Messages leave only from the front, so their positions have no gaps.
APPEND = Sql(f"""
    {_INSERT}, {_LAST} + 1, {{now}} WHERE {_LAST} - {_FIRST} + 1 < :most RETURNING position
""")
PREPEND = Sql(f"{_INSERT}, {_FIRST} - 1, CAST(:sent_at AS double precision)")
TAKE = Sql(f"""
    DELETE {_TOPIC} AND position = {_FIRST} AND sent_at <= coalesce(:deadline, sent_at)
    RETURNING topic, value, sent_at
""")
UNREAD = Sql("""
    SELECT topic, value, sent_at FROM onward_messages WHERE job_id = :id
    ORDER BY topic, position LIMIT :limit
""")
COUNT_UNREAD = Sql("SELECT topic, count(*) FROM onward_messages WHERE job_id = :id GROUP BY topic")
REMOVE = [
    Sql("DELETE FROM onward_messages WHERE job_id IN ids(:ids)"),
    Sql("DELETE FROM onward_message_keys WHERE job_id IN ids(:ids)"),
]


class Stored(NamedTuple):
    topic: str
    value: str
    sent_at: float


def send(tx: Transaction, job_id: int, topic: str, value: str, key: str | None) -> bool | None:
    """Whether the message was stored, rather than dropped for its key. None if no job takes it."""
    parameters = {"id": job_id, "topic": topic, "value": value, "key": key, "most": MAX_UNREAD}
    recipient = tx.execute(LOCK_RECIPIENT, parameters)
    if not recipient:
        return False if key is not None and tx.execute(HAS_KEY, parameters) else None
    if key is not None and not tx.execute(ADD_KEY, parameters):
        return False
    if not tx.execute(APPEND, parameters):
        raise InvalidState(
            f"job {job_id} has {MAX_UNREAD:,} unread messages on the topic {topic!r}, which is the "
            "limit; this one was not stored, so send it again once the job has caught up"
        )
    if any(wait.topic == topic for wait in waits.of_parked(*recipient[0])):
        waits.wake(tx, [job_id])
    return True


def take(tx: Transaction, job_id: int, topic: str, deadline: float | None) -> Stored | None:
    """Remove the oldest message of a locked job, unless it came after the deadline."""
    rows = tx.execute(TAKE, {"id": job_id, "topic": topic, "deadline": deadline})
    return Stored(*rows[0]) if rows else None


def put_back(tx: Transaction, job_id: int, message: Stored) -> None:
    tx.execute(PREPEND, {"id": job_id, **message._asdict()})


def record_skipped(tx: Transaction, job_id: int, reason: str, details: str) -> None:
    """Add an error to a job that this transaction has locked."""
    [job] = live_jobs.lock_free(tx, [job_id])
    errors = with_error(job.errors, job.attempt, tx.now(), reason, details, None, job.worker_id)
    live_jobs.set_errors(tx, {job_id: errors})


def unread(tx: Transaction, job_id: int, limit: int) -> list[Stored]:
    return [Stored(*row) for row in tx.execute(UNREAD, {"id": job_id, "limit": limit})]


def count_unread(tx: Transaction, job_id: int) -> dict[str, int]:
    return dict(tx.execute(COUNT_UNREAD, {"id": job_id}))


def remove(tx: Transaction, job_ids: Collection[int]) -> None:
    for statement in REMOVE:
        tx.execute(statement, {"ids": list(job_ids)})
