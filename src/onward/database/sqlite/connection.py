"""Onward's own connections to SQLite."""

import sqlite3
import threading
import time
from collections.abc import Callable
from typing import Any

from onward.clock import monotonic
from onward.database.dialect import Mode
from onward.database.retry_policy import CALLER, Abandoned, RetryPolicy
from onward.database.sql import Row, Style
from onward.database.sqlite.folder import Folder
from onward.database.sqlite.locks import FileLocks

# SQLite's own waits grow to 100 ms and cannot be interrupted, so it is asked often and briefly.
BUSY_SLICE = 0.02
BUSY_TIMEOUT = 5.0
#: A statement with a deadline checks it after this many of SQLite's instructions.
DEADLINE_CHECK_EVERY = 500_000
LOG_SIZE_KEPT = 64 * 1024 * 1024
_BUSY_CODES = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)


class _WriterBusy(sqlite3.OperationalError):
    sqlite_errorcode = sqlite3.SQLITE_BUSY


def is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _BUSY_CODES


class SqliteConnection:
    style: Style = "named"

    def __init__(
        self,
        path: str,
        writer: threading.Lock,
        folder: Folder,
        hold_locks: Callable[[], FileLocks | None],
    ) -> None:
        self._writer = self._shared_writer = writer
        self._folder = folder
        self._retry_policy = CALLER
        self._writing_since: float | None = None
        self._committing = False
        self._raw = sqlite3.connect(
            path,
            timeout=BUSY_SLICE,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=256,
        )
        try:
            give_up = monotonic() + BUSY_TIMEOUT
            self._execute_when_free("PRAGMA journal_mode = WAL", give_up)
            # A new file gets its log only with the first read.
            self._execute_when_free("PRAGMA schema_version", give_up)
            self._locks = hold_locks()
            self._raw.execute("PRAGMA synchronous = FULL")
            # On macOS a plain fsync stops at the drive's cache. Elsewhere this changes nothing.
            self._raw.execute("PRAGMA fullfsync = ON")
            self._raw.execute("PRAGMA temp_store = MEMORY")
            self._raw.execute(f"PRAGMA journal_size_limit = {LOG_SIZE_KEPT}")
        except BaseException:
            self._raw.close()
            raise

    def execute(self, text: str, values: Any = None) -> list[Row]:
        try:
            return self._raw.execute(text, values or ()).fetchall()
        except sqlite3.OperationalError:
            if self._retry_policy.is_over():
                raise Abandoned from None
            raise

    def begin(self, mode: Mode, retry_policy: RetryPolicy, may_wait: bool) -> None:
        self._retry_policy = retry_policy
        self._committing = False
        if retry_policy.deadline is not None:
            self._raw.set_progress_handler(retry_policy.is_over, DEADLINE_CHECK_EVERY)
        if mode is Mode.READ:
            return
        # A heartbeat does not queue behind the other threads of its process.
        self._writer = threading.Lock() if retry_policy.urgent else self._shared_writer
        give_up = monotonic() + BUSY_TIMEOUT
        leaves_gaps = retry_policy.background and not retry_policy.urgent
        self._take_write_lock(give_up)
        while leaves_gaps and (pause := self._folder.pause_owed()):
            self._raw.rollback()
            self._release_write_lock()
            time.sleep(pause)
            self._take_write_lock(give_up)

    def _take_write_lock(self, give_up: float) -> None:
        while not self._writer.acquire(timeout=0.1):
            self._keep_waiting(give_up)
        try:
            while not self._begin_immediate(give_up):
                self._keep_waiting(give_up)
            self._writing_since = monotonic()
        except BaseException:
            if self._raw.in_transaction:
                self._release_write_lock()
            else:
                self._writer.release()
            raise

    def _begin_immediate(self, give_up: float) -> bool:
        """False if another commit may have come between SQLite's lock and Onward's."""
        locks = self._locks if self._locks and self._locks.held else None
        last_commit = locks.last_commit() if locks else b""
        self._execute_when_free("BEGIN IMMEDIATE", give_up)
        if locks is None or (locks.keep_writer() and locks.last_commit() == last_commit):
            return True
        locks.release_writer()
        # It has written nothing. A rollback would take the other's commit as seen, and keep stale
        # pages in the cache.
        self._raw.commit()
        return False

    def _release_write_lock(self) -> None:
        self._writing_since = None
        if self._locks and self._locks.held:
            self._locks.release_writer()
        self._writer.release()

    def _execute_when_free(self, statement: str, give_up: float) -> None:
        while True:
            try:
                self._raw.execute(statement).fetchall()
                return
            except sqlite3.OperationalError as error:
                if not is_busy(error):
                    raise
            self._keep_waiting(give_up)
            # Switching to WAL fails at once under contention, whatever the busy timeout.
            time.sleep(0.001)

    def _keep_waiting(self, give_up: float) -> None:
        if self._retry_policy.is_over():
            raise Abandoned
        if monotonic() > give_up or self._retry_policy.called_off.is_set():
            raise _WriterBusy("database is locked")

    def commit(self) -> None:
        self._committing = self._writing_since is not None
        self._end(self._raw.commit)

    def may_have_committed(self, error: BaseException) -> bool:
        # Once the log is written, recovery finds the commit there, whatever failed afterwards.
        code = getattr(error, "sqlite_errorcode", 0)
        is_late = code & 0xFF == sqlite3.SQLITE_IOERR and code != sqlite3.SQLITE_IOERR_WRITE
        return self._committing and is_late

    def rollback(self) -> None:
        self._end(self._raw.rollback)

    def _end(self, finish: Callable[[], None]) -> None:
        if self._retry_policy.deadline is not None:
            self._raw.set_progress_handler(None, 0)
        try:
            finish()
        finally:
            if (since := self._writing_since) is not None:
                self._release_write_lock()
                if self._retry_policy.background:
                    self._folder.note_writing(since)

    def usable(self) -> bool:
        return not self._raw.in_transaction

    def close(self) -> None:
        self._raw.close()
        self._locks = None

    def disown(self) -> None:
        """Even closing it here could damage the file, so it is only kept from being used."""
