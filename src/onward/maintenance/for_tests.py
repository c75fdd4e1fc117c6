"""What a test harness needs of the tables."""

from onward.database import migrations
from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.maintenance.expiry import MAY_EXPIRE

NEXT_EVENT = Sql(f"""
    SELECT min(due_at) FROM (
        SELECT min(run_at) AS due_at FROM onward_jobs WHERE state = 'scheduled' AND run_at > :after
        UNION ALL SELECT min(due_at) FROM onward_releases WHERE due_at > :after
        UNION ALL SELECT min(next_at) FROM onward_schedules WHERE NOT paused AND next_at > :after
        UNION ALL SELECT min(run_at + expires) FROM onward_jobs
                  WHERE {MAY_EXPIRE} AND run_at + expires > :after
    ) AS events
""")


def next_event(tx: Transaction, after: float) -> float | None:
    """When a delay next ends, a rate frees a permit, a schedule ticks or a job expires."""
    due_at: float | None = tx.column(NEXT_EVENT, {"after": after})[0]
    return due_at


def empty_tables(tx: Transaction) -> None:
    for table in migrations.tables():
        if table not in ("onward_leader", "onward_shards"):
            tx.execute(Sql(f"DELETE FROM {table}"))
