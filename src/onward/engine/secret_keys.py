"""What the database knows about secret keys: what still needs each, and the digest key.

A secret in a unique key or a limit's key is written as its HMAC under the digest key. That must
outlast a rotation, so it is derived from the oldest key, and stored encrypted under each new one.
"""

from dataclasses import dataclass

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.store.rows import NOT_WAITING
from onward.tasks.codec.keyring import Key, Keyring


@dataclass(frozen=True)
class SecretKey:
    """One of an app's keys, and how many things have a secret that only this key decrypts."""

    id: str
    #: Whether it is the first, which encrypts.
    current: bool
    unfinished_jobs: int
    finished_jobs: int
    schedules: int
    batches: int

    @property
    def in_use(self) -> bool:
        counts = self.unfinished_jobs, self.finished_jobs, self.schedules, self.batches
        return self.current or any(counts)


DIGEST_KEYS = Sql("SELECT key_id, digest_key FROM onward_secret_keys")
STORE_DIGEST_KEY = Sql("""
    INSERT INTO onward_secret_keys (key_id, digest_key) VALUES (:id, :token) ON CONFLICT DO NOTHING
""")
REQUIRE = Sql(f"""
    UPDATE onward_jobs
    SET secret_keys = concat(secret_keys, :needs), line = '{NOT_WAITING}', woken_at = 0
    WHERE id = :id
""")
#: How every Fernet token begins.
_TOKEN_START = "gAAAAA"
#: Where the values of a job are stored: the table, the job's id, and the column.
_VALUES = [
    ("onward_jobs", "id", "args"),
    ("onward_history", "id", "args"),
    ("onward_history", "id", "result"),
    ("onward_payloads", "job_id", "payload"),
    ("onward_checkpoints", "job_id", "value"),
    ("onward_messages", "job_id", "value"),
    ("onward_children", "parent_id", "result"),
]
_JOBS = " UNION ".join(
    f"SELECT {job} AS id FROM {table} WHERE {column} LIKE :token" for table, job, column in _VALUES
)
USES = Sql(f"""
    WITH found AS MATERIALIZED (
        {_JOBS} UNION SELECT id FROM onward_jobs WHERE secret_keys LIKE :id
    )
    SELECT (SELECT count(*) FROM found JOIN onward_jobs USING (id)),
           (SELECT count(*) FROM found JOIN onward_history USING (id)),
           (SELECT count(*) FROM onward_schedules WHERE definition LIKE :token),
           (SELECT count(*) FROM onward_batches WHERE finished_at IS NULL
            AND (on_success LIKE :token OR on_failure LIKE :token OR on_finish LIKE :token))
""")


def require(tx: Transaction, job_id: int, needs: str) -> None:
    """From now on, only workers with these keys claim the job, which is running and locked."""
    if needs:
        tx.execute(REQUIRE, {"id": job_id, "needs": needs})


def digest_key(tx: Transaction, keyring: Keyring) -> tuple[bytes, list[Key]]:
    """Also returns the keys under which it is not stored yet."""
    stored: dict[str, str] = dict(tx.execute(DIGEST_KEYS))
    keys = list(keyring.keys.values())
    lacking = [key for key in keys if key.id not in stored]
    for key in reversed(keys):
        if key.id in stored:
            return key.decrypt(stored[key.id]), lacking
    return keys[-1].derive("digests"), lacking


def pass_on_digest_key(tx: Transaction, keyring: Keyring) -> None:
    if len(keyring.keys) > 1:
        digests, lacking = digest_key(tx, keyring)
        for key in sorted(lacking, key=lambda key: key.id):
            tx.execute(STORE_DIGEST_KEY, {"id": key.id, "token": key.encrypt(digests)})


def uses(tx: Transaction, keyring: Keyring) -> list[SecretKey]:
    found: list[SecretKey] = []
    for key_id in keyring.keys:
        [counts] = tx.execute(USES, {"token": f"%{key_id}.{_TOKEN_START}%", "id": f"%{key_id}%"})
        found.append(SecretKey(key_id, not found, *counts))
    return found
