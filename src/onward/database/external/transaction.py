"""Runs Onward's work inside a caller's transaction. It never commits or retries it."""

import itertools
import os
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from greenlet import getcurrent

from onward.database import bridge, migrations
from onward.database.database import Database
from onward.database.dialect import Mode
from onward.database.external import adapters, after_commit
from onward.database.external.abort import abort
from onward.database.external.drivers import Adapter
from onward.database.external.mysql_settings import with_safe_settings
from onward.database.group_commit import Mergeable
from onward.database.mysql import identity as mysql
from onward.database.postgres import identity as postgres
from onward.database.sql import Parameters, Row, Sql, Statement
from onward.database.transaction import Transaction
from onward.errors import InvalidConnection, JobLost

T = TypeVar("T")

# A write that changes nothing, and works before any table exists.
TAKE_WRITE_LOCK = "PRAGMA main.incremental_vacuum(1)"
READ_THEN_WROTE = (
    "On SQLite, a transaction that has read cannot wait for another writer, such as a worker. "
    "If this one read before it wrote, begin it with BEGIN IMMEDIATE."
)
NEWER_TABLES = (
    "Onward's tables were made or upgraded after this transaction had first read. Run it again; "
    "`onward migrate` before the application starts prevents this."
)

#: SQLite files whose tables were made in a caller's transaction, which may yet be rolled back.
_unconfirmed: set[str] = set()
_savepoint_numbers = itertools.count()
_NO_PARAMETERS: Parameters = {}
_serializers: "weakref.WeakValueDictionary[int, _Serializer]" = weakref.WeakValueDictionary()


class ExternalTransaction(Transaction):
    __slots__ = ("adapter", "must_begin")

    def __init__(self, adapter: Adapter, database: Database) -> None:
        super().__init__(adapter, database.dialect, database.context)
        self.adapter = adapter
        #: Whether SQLite has no transaction open yet.
        self.must_begin = False

    def execute(self, statement: Statement, parameters: Parameters = _NO_PARAMETERS) -> list[Row]:
        if self.must_begin:
            self.must_begin = False
            # sqlite3 begins by itself for these, but not for SELECT, WITH or SAVEPOINT.
            if not (
                isinstance(statement, Sql)
                and statement.text.lstrip().startswith(("INSERT", "UPDATE"))
            ):
                self.adapter.execute("BEGIN IMMEDIATE")
        return super().execute(statement, parameters)


class ExternalConnections:
    """Runs work in callers' transactions on one database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._identify = (mysql if database.dialect.name == "mysql" else postgres).IDENTITY
        self._identity: tuple[Any, ...] | None = None
        self._same_files: set[str] = set()

    def run(self, connection: Any, work: Callable[[Transaction], T], mode: Mode) -> T:
        if not bridge.is_active():
            return self._run(connection, work, mode)
        return in_its_context(connection, lambda: self._run(connection, work, mode))

    def _run(self, connection: Any, work: Callable[[Transaction], T], mode: Mode) -> T:
        adapter = adapters.adapt(connection)
        dialect = self._database.dialect
        if adapter.dialect != dialect.name:
            raise self._elsewhere(f"a {adapter.dialect} database")
        was_open = adapter.in_transaction()
        if not was_open and adapter.autocommits():
            raise InvalidConnection(
                "this connection is in autocommit mode and outside a transaction, so a rollback "
                "could not undo the job; begin a transaction first, or leave connection= out"
            )
        tx = ExternalTransaction(adapter, self._database)
        tx.only_reads = mode is Mode.READ

        def work_and_signal() -> T:
            result = work(tx)
            if tx.signals:
                dialect.store_signals(tx)
            return result

        try:
            if dialect.name == "sqlite":
                self._enter_sqlite(tx, mode, was_open)
            else:
                self._database.prepare(mode)
                self._enter_server(adapter, tx)
            if mode is not Mode.READ:
                dialect.commit_as_one(tx)
            whole = partial(_atomically, adapter, work_and_signal)
            is_whole = _needs_savepoint(adapter, work, mode)
            result = with_safe_settings(adapter, whole if is_whole else work_and_signal)
        except JobLost:
            # A task may catch this, and its writes would then repeat those of the job's new run.
            bridge.to_the_end(abort, adapter)
            raise
        except Exception as error:
            if was_open and dialect.name == "sqlite" and "database is locked" in str(error):
                error.add_note(READ_THEN_WROTE)
            elif dialect.ddl_commits and "Table definition has changed" in str(error):
                error.add_note(NEWER_TABLES)
            raise
        dialect.protect()
        if tx.signals:
            self._database.signal(tx.signals, after=dialect.transaction_id(tx))
        heard = self._database.context.events.heard
        if any(it.name in heard for it in tx.events) and after_commit.announces_commit(connection):
            after_commit.defer(connection, partial(self._emit, tx))
        return result

    def _emit(self, tx: Transaction) -> None:
        for event in tx.events:
            self._database.context.events.emit(event)

    def _enter_server(self, adapter: Adapter, tx: Transaction) -> None:
        notes = adapter.notes()
        if notes.get("onward") is self:
            return
        # Ours first: behind a pooler, the caller's first statement may take the last free server.
        self._identity = self._identity or self._read_identity()
        [theirs] = tx.execute(self._identify)
        if theirs != self._identity:
            # Ours may date from before a restart.
            self._identity = self._read_identity()
            if theirs != self._identity:
                raise self._elsewhere(f"another database or server (database {theirs[0]!r})")
        notes["onward"] = self

    def _read_identity(self) -> Row:
        return self._database.read("connect", lambda own: own.execute(self._identify))[0]

    def _enter_sqlite(self, tx: ExternalTransaction, mode: Mode, was_open: bool) -> None:
        adapter, database = tx.adapter, self._database
        notes = adapter.notes()
        if notes.get("onward") is not self:
            self._check_file(adapter)
            notes["onward"] = self
        if mode is Mode.READ:
            return
        if not was_open and mode is Mode.SINGLE and database.is_current:
            tx.must_begin = True
        elif not was_open:
            adapter.execute("BEGIN IMMEDIATE")
        elif mode is Mode.WRITE or not database.is_current:
            # A transaction that reads first fails at once if another writer gets in between.
            adapter.execute(TAKE_WRITE_LOCK)
        if database.is_current:
            return
        # The caller may hold the only write lock, so the tables are made through it.
        file = database.dialect.location.target
        if not migrations.is_current(tx):
            _unconfirmed.add(file)
            _atomically(adapter, partial(migrations.upgrade, tx))
        elif not was_open or file not in _unconfirmed:
            _unconfirmed.discard(file)
            database.is_current = True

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


def in_its_context(connection: Any, function: Callable[[], T]) -> T:
    """Call something that uses the connection: under a twin, in its thread or in its turn."""
    if bridge.is_active():
        kind = adapters.checked_kind(connection)
        if kind.startswith("django."):
            from asgiref.sync import sync_to_async

            result: T = bridge.wait(sync_to_async(function)())
            return result
        if adapters.is_async(kind):
            key = id(connection() if "scoped" in kind else connection)
            return _serializers.setdefault(key, _Serializer()).run(function)
    return function()


class _Serializer:
    """Calls gathered on one connection go one by one, or they would undo each other's work."""

    def __init__(self) -> None:
        import asyncio

        self._lock = asyncio.Lock()
        self._holder: object = None

    def run(self, function: Callable[[], T]) -> T:
        if self._holder is getcurrent():
            return function()  # A hook is making a call of its own.
        bridge.wait(self._lock.acquire())
        self._holder = getcurrent()
        try:
            return function()
        finally:
            self._holder = None
            self._lock.release()


def _needs_savepoint(adapter: Adapter, work: object, mode: Mode) -> bool:
    # MySQL takes several writes for most single statements, and undoes only the one that fails.
    if mode is Mode.SINGLE and adapter.dialect == "mysql":
        return not isinstance(work, Mergeable)
    return mode is Mode.WRITE


def _atomically(adapter: Adapter, work: Callable[[], T]) -> T:
    """If the work fails or is cancelled halfway, the caller cannot commit that half."""
    # On MySQL, the savepoint of a hook's own call would replace an outer one of the same name.
    name = f"onward_{next(_savepoint_numbers)}" if adapter.dialect == "mysql" else "onward"
    adapter.execute(f"SAVEPOINT {name}")
    try:
        result = work()
    except BaseException:
        bridge.to_the_end(_undo, adapter, name)
        raise
    adapter.execute(f"RELEASE SAVEPOINT {name}")
    return result


def _undo(adapter: Adapter, name: str) -> None:
    # If this fails as well, the whole transaction is gone, and the first error says why.
    with suppress(Exception):
        adapter.execute(f"ROLLBACK TO SAVEPOINT {name}")
        adapter.execute(f"RELEASE SAVEPOINT {name}")
