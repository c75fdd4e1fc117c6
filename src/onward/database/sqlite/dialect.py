"""The SQLite dialect."""

import math
import os
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterable

from onward.database.dialect import (
    Audience,
    Dialect,
    Fault,
    LifeLock,
    Receiver,
    Signal,
)
from onward.database.findings import Finding
from onward.database.sql import Row, Sql
from onward.database.sqlite import diagnostics
from onward.database.sqlite.connection import SqliteConnection, is_busy
from onward.database.sqlite.folder import Folder
from onward.database.sqlite.locks import FileLocks
from onward.database.sqlite.syntax import SqliteSyntax
from onward.database.transaction import Transaction
from onward.database.url import Location
from onward.errors import ConfigurationError

OLDEST_VERSION = (3, 35)
_DISK_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)

RELATIONS = Sql("SELECT name FROM sqlite_master WHERE name GLOB 'onward_*'")
LAST_IDS = Sql("SELECT name, seq FROM sqlite_sequence")
FORGET_LAST_ID = Sql("DELETE FROM sqlite_sequence WHERE name = :table RETURNING seq")
SET_LAST_ID = Sql("INSERT INTO sqlite_sequence (name, seq) VALUES (:table, :last)")


class Sqlite(Dialect):
    name = "sqlite"
    free_lock_is_proof = True
    survives_fork = False
    has_one_writer = True

    def __init__(self, location: Location) -> None:
        super().__init__(location, SqliteSyntax())
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            raise ConfigurationError(f"Onward needs SQLite 3.35, not {sqlite3.sqlite_version}")
        self.folder = Folder(location.target)
        self._writers: dict[int, threading.Lock] = {}
        self._locks: FileLocks | None = None

    def identify(self, read: Callable[[Sql], list[Row]]) -> object:
        return self.location.target

    def exists(self) -> bool:
        return os.path.isfile(self.location.target)

    def relations(self, tx: Transaction) -> set[str]:
        return set(tx.column(RELATIONS))

    def last_ids(self, tx: Transaction, tables: list[str]) -> dict[str, int]:
        known: dict[str, int] = dict(tx.execute(LAST_IDS))
        return {table: known.get(table, 0) for table in tables}

    def reserve_ids(self, tx: Transaction, table: str, above: int, count: int) -> int:
        last: int = max([above, *tx.column(FORGET_LAST_ID, {"table": table})])
        tx.execute(SET_LAST_ID, {"table": table, "last": last + count})
        return last + 1

    def migrate(self, tx: Transaction, version: int, statements: list[Sql]) -> None:
        for statement in statements:
            tx.execute(statement)

    def diagnose(self, tx: Transaction, max_transaction: float) -> list[Finding]:
        return diagnostics.diagnose(tx)

    def has_disk_space(self, tx: Transaction) -> bool:
        return diagnostics.has_disk_space(self.location.target)

    def connect(self) -> SqliteConnection:
        path = self.location.target
        if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path)):
            fault = "is a folder" if os.path.isdir(path) else "is in a folder that does not exist"
            raise ConfigurationError(f"the SQLite file {path} {fault}")
        # Threads queue here, which hands over faster than SQLite's sleeping would.
        writer = self._writers.setdefault(os.getpid(), threading.Lock())
        return SqliteConnection(path, writer, self.folder, self._hold_locks)

    def _hold_locks(self) -> FileLocks | None:
        locks = self._locks
        if locks is None or not locks.is_current():
            locks = self._locks = FileLocks.take(self.location.target)
        return locks

    def protect(self) -> None:
        if self._locks is None or not self._locks.held:
            self._hold_locks()

    def close(self) -> None:
        self._locks = None

    def classify(self, error: BaseException) -> Fault | None:
        if not isinstance(error, sqlite3.Error):
            return None
        code = getattr(error, "sqlite_errorcode", 0)
        if code & 0xFF in _DISK_CODES:
            return Fault.FULL
        if code == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY and ": onward_" in str(error):
            return Fault.ID_TAKEN
        return Fault.BUSY if is_busy(error) else Fault.REFUSED

    def exclude(self, tx: Transaction, purpose: str, *, briefly: bool = False) -> None:
        """Every writer already excludes all others."""

    def try_locks(self, tx: Transaction, numbers: set[int], *, briefly: bool) -> set[int]:
        return set()

    def limit_lock_waits(self, tx: Transaction, seconds: float) -> None:
        """A writer has its one lock from the start."""

    def transaction_status(self, tx: Transaction, transaction_id: int) -> str | None:
        return None

    def transaction_id(self, tx: Transaction) -> int | None:
        return None

    def signal(self, signals: Iterable[Signal], after: int | None, *, coalesce: bool) -> None:
        # Ahead of a caller's commit is early, and still right: a woken worker waits for the lock.
        self.folder.send(signals)

    def receiver(self, audience: Audience) -> Receiver | None:
        return self.folder.receiver(audience)

    def take_life_lock(self, worker_id: int) -> LifeLock | None:
        return self.folder.lock(worker_id)

    def living(self, tx: Transaction, worker_ids: Collection[int]) -> set[int]:
        return set(filter(self.folder.may_be_locked, worker_ids))

    def forget_life_lock(self, worker_id: int) -> None:
        self.folder.remove_lock(worker_id)

    def uptime(self, tx: Transaction) -> float:
        return math.inf
