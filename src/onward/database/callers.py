"""Runs Onward's work inside a caller's transaction. It never commits, rolls back or retries it."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from onward.database import adapters, bridge, migrations
from onward.database.adapters import Adapter
from onward.database.database import Database
from onward.database.dialect import Mode
from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.errors import InvalidConnection

T = TypeVar("T")

IDENTITY = Sql("""
    SELECT CAST(current_database() AS text), date_part('epoch', pg_postmaster_start_time())
""")
# A write that changes nothing, and works before any table exists.
TAKE_WRITE_LOCK = "PRAGMA main.incremental_vacuum(1)"


class Guest:
    """Onward as a guest in callers' transactions on one database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._identity: tuple[Any, ...] | None = None
        self._same_files: set[str] = set()
        self._set_up_by_caller = False

    def run(self, connection: Any, work: Callable[[Transaction], T], mode: Mode) -> T:
        kind = adapters.checked_kind(connection)
        if kind.startswith("django.") and bridge.is_active():
            from asgiref.sync import sync_to_async

            return bridge.wait(sync_to_async(self.run)(connection, work, mode))
        adapter = adapters.adapt(connection)
        dialect = self._database.dialect
        if adapter.dialect != dialect.name:
            raise self._elsewhere(f"a {adapter.dialect} database")
        if not adapter.in_transaction() and adapter.autocommits():
            raise InvalidConnection(
                "this connection is in autocommit mode and outside a transaction, so a rollback "
                "could not undo the job; begin a transaction first, or leave connection= out"
            )
        tx = Transaction(adapter, dialect, self._database.owner)
        if dialect.name == "sqlite":
            self._enter_sqlite(adapter, tx, mode)
        else:
            self._enter_postgres(adapter, tx)
        result = _atomically(adapter, tx, work) if mode is Mode.WRITE else work(tx)
        # On SQLite this is early, and still right: a woken worker waits for the write lock.
        dialect.signal_outside(tx.signals)
        return result

    def _enter_postgres(self, adapter: Adapter, tx: Transaction) -> None:
        if not self._database.is_current:
            self._database.migrate()
        notes = adapter.notes()
        if notes.get("onward") is self:
            return
        [theirs] = tx.execute(IDENTITY)
        if not _same_server(theirs, self._identity):
            # Ours may date from before a restart.
            [self._identity] = self._database.read("connect", lambda own: own.execute(IDENTITY))
            if not _same_server(theirs, self._identity):
                raise self._elsewhere(f"another database or server (database {theirs[0]!r})")
        notes["onward"] = self

    def _enter_sqlite(self, adapter: Adapter, tx: Transaction, mode: Mode) -> None:
        notes = adapter.notes()
        if notes.get("onward") is not self:
            self._check_file(adapter)
            notes["onward"] = self
        if mode is Mode.READ:
            return
        if not adapter.in_transaction():
            # sqlite3 begins by itself only for some statements, and not for SAVEPOINT.
            adapter.execute("BEGIN IMMEDIATE")
        elif mode is Mode.WRITE or not self._database.is_current:
            # A transaction that reads first fails at once if another writer gets in between.
            adapter.execute(TAKE_WRITE_LOCK)
        if not self._database.is_current:
            # The caller may hold the only write lock, so the tables are made through it. They
            # may yet be rolled back, so from then on only our own connection's word counts.
            schema = self._database.schema
            if not migrations.is_current(tx, schema):
                self._set_up_by_caller = True
                _atomically(adapter, tx, lambda tx: migrations.upgrade(tx, schema))
            self._database.is_current = not self._set_up_by_caller

    def _check_file(self, adapter: Adapter) -> None:
        file = os.fsdecode(adapter.execute("PRAGMA database_list")[0][2])
        if file not in self._same_files:
            if not file or os.path.realpath(file) != self._database.dialect.location.target:
                raise self._elsewhere(file or "a database in memory")
            self._same_files.add(file)

    def _elsewhere(self, where: str) -> InvalidConnection:
        return InvalidConnection(
            f"this connection is to {where}, but the app's jobs are in "
            f"{self._database.dialect.location.shown}; use after_commit= for a queue that lives "
            "in another database"
        )


def _same_server(theirs: tuple[Any, ...], ours: tuple[Any, ...] | None) -> bool:
    # Sessions differ in how many digits of a float they send.
    return ours is not None and theirs[0] == ours[0] and abs(theirs[1] - ours[1]) < 1e-4


def _atomically(adapter: Adapter, tx: Transaction, work: Callable[[Transaction], T]) -> T:
    """If the work fails or is cancelled halfway, the caller cannot commit that half."""
    adapter.execute("SAVEPOINT onward")
    try:
        result = work(tx)
        if tx.signals:
            tx.dialect.signal_inside(tx)
    except BaseException:
        # If this fails as well, the whole transaction is gone, and the first error says why.
        with suppress(Exception):
            adapter.execute("ROLLBACK TO SAVEPOINT onward")
            adapter.execute("RELEASE SAVEPOINT onward")
        raise
    adapter.execute("RELEASE SAVEPOINT onward")
    return result
