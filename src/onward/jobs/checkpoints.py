"""Stored steps and cursors. A save locks its job under the claim, so no stale run can make one."""

from dataclasses import dataclass
from typing import Literal

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.jobs.finish import lost

Kind = Literal["step", "cursor"]


@dataclass(frozen=True, slots=True)
class Checkpoint:
    kind: Kind
    name: str
    #: JSON. None for a step that has started and not finished.
    value: str | None
    fingerprint: str | None = None
    saved_at: float = 0.0


_FENCE = """
    UPDATE onward_jobs
    SET checkpointed = true,
        failures = CASE WHEN :advanced THEN 0 ELSE failures END,
        crashes = CASE WHEN :advanced THEN 0 ELSE crashes END
    WHERE id = :id AND claim = :claim RETURNING cancelling
"""
_UPSERT = """
    INSERT INTO onward_checkpoints (job_id, kind, name, value, fingerprint, saved_at)
    SELECT CAST(:id AS bigint), CAST(:kind AS text), CAST(:name AS text), CAST(:value AS text),
           CAST(:fingerprint AS text), {{now}} {source} WHERE true
    ON CONFLICT (job_id, kind, name) DO UPDATE
    SET value = excluded.value, fingerprint = excluded.fingerprint, saved_at = excluded.saved_at
"""
SAVE = Sql(
    postgres=f"""
        WITH owned AS ({_FENCE}), saved AS ({_UPSERT.format(source="FROM owned")})
        SELECT cancelling FROM owned
    """,
    sqlite=_FENCE,
)
SAVE_AFTER_FENCE = Sql(sqlite=_UPSERT.format(source=""))
LOAD = Sql("""
    SELECT kind, name, value, fingerprint, saved_at FROM onward_checkpoints WHERE job_id = :id
""")
READ_CURSOR = Sql("""
    SELECT value FROM onward_checkpoints WHERE job_id = :id AND kind = 'cursor' AND name = :name
""")


def save(tx: Transaction, job_id: int, claim: int, checkpoint: Checkpoint, advanced: bool) -> bool:
    """Store a checkpoint; one that `advanced` restores the budgets. True if asked to cancel."""
    parameters = {
        "id": job_id,
        "claim": claim,
        "kind": checkpoint.kind,
        "name": checkpoint.name,
        "value": checkpoint.value,
        "fingerprint": checkpoint.fingerprint,
        "advanced": advanced,
    }
    for cancelling in tx.column(SAVE, parameters):
        tx.execute(SAVE_AFTER_FENCE, parameters)
        return bool(cancelling)
    raise lost(job_id)


def load(tx: Transaction, job_id: int) -> list[Checkpoint]:
    found = [Checkpoint(*row) for row in tx.execute(LOAD, {"id": job_id})]
    return sorted(found, key=lambda checkpoint: checkpoint.saved_at)


def read_cursor(tx: Transaction, job_id: int, name: str) -> str | None:
    return next(iter(tx.column(READ_CURSOR, {"id": job_id, "name": name})), None)
