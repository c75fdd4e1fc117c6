"""The PostgreSQL dialect."""

import os
import re
import threading
import zlib
from collections.abc import Callable, Collection, Iterable

import psycopg
from msgspec import json

from onward.database.dialect import Audience, Dialect, Fault, LifeLock, Receiver, Signal
from onward.database.findings import Finding
from onward.database.postgres import citus, diagnostics, migrations, placement, sequences
from onward.database.postgres.connection import PostgresConnection
from onward.database.postgres.identity import IDENTITY
from onward.database.postgres.sessions import SessionLock, Sessions
from onward.database.postgres.signals import Listener, Sender
from onward.database.postgres.syntax import PostgresSyntax
from onward.database.postgres.wire import may_be_outdated
from onward.database.sql import Row, Sql
from onward.database.transaction import Transaction
from onward.database.url import Location

# Serialization failure, deadlock, and a statement that was cancelled.
_BUSY_STATES = ("40001", "40P01", "57014")
# Connection faults, shutdowns, too many connections, timeouts, and a primary turned standby.
_LOST_STATES = ("08", "57P", "53300", "25P03", "25P04", "25006")
_DISK_STATES = ("53100", "58030")
_LOCK_NOT_AVAILABLE = "55P03"
_UNIQUE_VIOLATION = "23505"

EXCLUDE = Sql("SELECT 1 FROM pg_advisory_xact_lock(CAST(:key AS bigint))")
EXCLUDE_BRIEFLY = Sql("""
    SELECT set_config('idle_in_transaction_session_timeout', '2s', true)
    FROM pg_advisory_xact_lock(CAST(:key AS bigint))
""")
TRY_EXCLUDE = Sql("""
    SELECT list_of(lock, NOT pg_try_advisory_xact_lock(CAST(:space AS bigint) + lock)),
           CASE WHEN :briefly THEN set_config('idle_in_transaction_session_timeout', '2s', true) END
    FROM rows(:locks, lock integer) AS given
""")
LIMIT_LOCK_WAITS = Sql("SELECT set_config('lock_timeout', CAST(:limit AS text), true)")
TRANSACTION_STATUS = Sql("SELECT txid_status(CAST(:id AS bigint))")
TRANSACTION_ID = Sql("SELECT txid_current_if_assigned()")
LIVING = Sql("""
    SELECT CAST(objid AS bigint) FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 2 AND granted
      AND CAST(classid AS bigint) = :space
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
""")
UPTIME = Sql("SELECT date_part('epoch', statement_timestamp() - pg_postmaster_start_time())")


class Postgres(Dialect):
    name = "postgres"
    free_lock_is_proof = False
    survives_fork = True
    has_one_writer = False
    syntax: PostgresSyntax

    def __init__(self, location: Location, schema: str | None, direct: Location | None) -> None:
        super().__init__(location, PostgresSyntax())
        self._sessions = Sessions(location, direct)
        self._senders: dict[int, Sender] = {}
        self._two_phase = citus.TwoPhaseCommit(location)
        #: With no schema given, `self.schema` is a guess until a queue has been found.
        self._is_placed = schema is not None
        self._placing = threading.Lock()
        self._place(schema or placement.default_of(location))

    def _place(self, schema: str) -> None:
        self.schema = schema
        self._space = _space_of(schema)
        self.syntax.place(schema)

    def _find_queue(self, tx: Transaction) -> None:
        if self._is_placed:
            return
        found, new = placement.choose(tx)
        with self._placing:
            if not self._is_placed:
                self._place(found or new)
                self._is_placed = found is not None

    @property
    def queue_name(self) -> str:
        schema = f"schema {self.schema}" if self._is_placed else "default schema"
        return f"{self.location.shown} ({schema})"

    def identify(self, read: Callable[[Sql], list[Row]]) -> object:
        # Only the server sees through another role, another name for its host, or a pooler.
        return read(IDENTITY), self.schema

    def exists(self) -> bool:
        return True

    def relations(self, tx: Transaction) -> set[str]:
        self._find_queue(tx)
        return migrations.relations(tx, self.schema)

    def last_ids(self, tx: Transaction, tables: list[str]) -> dict[str, int]:
        return sequences.last_ids(tx, self.schema, tables)

    def reserve_ids(self, tx: Transaction, table: str, above: int, count: int) -> int:
        return sequences.reserve_ids(tx, self.schema, table, above, count)

    def migrate(self, tx: Transaction, version: int, statements: list[Sql]) -> None:
        if self._two_phase.is_loaded:
            tx.execute(citus.KEEP_LOCAL)
        migrations.migrate(tx, self.schema, version, statements)

    def diagnose(self, tx: Transaction, max_transaction: float) -> list[Finding]:
        return diagnostics.diagnose(tx, max_transaction)

    def has_disk_space(self, tx: Transaction) -> bool:
        return bool(tx.execute(diagnostics.SPILL_TO_DISK))

    def connect(self) -> PostgresConnection:
        connection = PostgresConnection(self.location)
        self._two_phase.is_loaded = connection.has_citus
        return connection

    def commit_as_one(self, tx: Transaction) -> None:
        if self._two_phase.is_loaded:
            self._two_phase.require(tx, self.schema)

    def close(self) -> None:
        if sender := self._senders.get(os.getpid()):
            sender.close()

    def classify(self, error: BaseException) -> Fault | None:
        if not isinstance(error, psycopg.Error):
            return None
        if error.sqlstate is None:
            return Fault.LOST if isinstance(error, psycopg.OperationalError) else Fault.REFUSED
        if error.sqlstate == _LOCK_NOT_AVAILABLE:
            return Fault.HELD
        if error.sqlstate in _BUSY_STATES or may_be_outdated(error):
            return Fault.BUSY
        if error.sqlstate in _DISK_STATES:
            return Fault.FULL
        constraint = error.diag.constraint_name or ""
        if error.sqlstate == _UNIQUE_VIOLATION and re.fullmatch(r"onward_\w+_pkey", constraint):
            return Fault.ID_TAKEN
        severity = error.diag.severity_nonlocalized or error.diag.severity
        if severity in ("FATAL", "PANIC") or error.sqlstate.startswith(_LOST_STATES):
            return Fault.LOST
        return Fault.REFUSED

    def exclude(self, tx: Transaction, purpose: str, *, briefly: bool = False) -> None:
        # Two first starts may guess differently, and must still wait for each other.
        candidates = [placement.FORMER_DEFAULT, placement.default_of(self.location)]
        for schema in [self.schema] if self._is_placed else candidates:
            key = _space_of(schema) << 32 | zlib.crc32(purpose.encode())
            tx.execute(EXCLUDE_BRIEFLY if briefly else EXCLUDE, {"key": key})

    def try_locks(self, tx: Transaction, numbers: set[int], *, briefly: bool) -> set[int]:
        given = {"space": self._space << 32, "locks": list(numbers), "briefly": briefly}
        return set(json.decode(tx.column(TRY_EXCLUDE, given)[0] or "[]"))

    def limit_lock_waits(self, tx: Transaction, seconds: float) -> None:
        tx.execute(LIMIT_LOCK_WAITS, {"limit": f"{seconds * 1000:.0f}ms"})

    def transaction_status(self, tx: Transaction, transaction_id: int) -> str | None:
        status: str | None = tx.column(TRANSACTION_STATUS, {"id": transaction_id})[0]
        return status

    def transaction_id(self, tx: Transaction) -> int | None:
        if tx.id is None:
            [tx.id] = tx.column(TRANSACTION_ID)
        return tx.id

    def signal(self, signals: Iterable[Signal], after: int | None, *, coalesce: bool) -> None:
        process = os.getpid()
        sender = self._senders.get(process) or self._senders.setdefault(
            process, Sender(self.location)
        )
        notices = [(self._channel(audience), message) for audience, message in signals]
        sender.send(notices, after or 0, coalesce)

    def receiver(self, audience: Audience) -> Receiver | None:
        session = self._sessions.open()
        return Listener(session, self._channel(audience)) if session else None

    def take_life_lock(self, worker_id: int) -> LifeLock | None:
        session = self._sessions.open()
        return SessionLock(session, self._space, _lock_key(worker_id)) if session else None

    def living(self, tx: Transaction, worker_ids: Collection[int]) -> set[int]:
        held = set(tx.column(LIVING, {"space": self._space}))
        return {worker_id for worker_id in worker_ids if _lock_key(worker_id) in held}

    def forget_life_lock(self, worker_id: int) -> None:
        """The lock went with its session."""

    def uptime(self, tx: Transaction) -> float:
        return float(tx.column(UPTIME)[0])

    def _channel(self, audience: Audience) -> str:
        return f"onward_{self._space}_{audience}"


def _lock_key(worker_id: int) -> int:
    """Each half of an advisory lock's key is a signed integer of 32 bits."""
    return worker_id % 2**31


def _space_of(schema: str) -> int:
    """Locks and channels belong to the whole database, so each schema gets its own."""
    return zlib.crc32(f"onward {schema}".encode()) >> 1
