"""A database as the layers above see it: something that runs a function in a transaction."""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from threading import current_thread, main_thread
from typing import Any, TypeVar

from onward.database import bridge, migrations, retry, sequences
from onward.database.context import Context
from onward.database.dialect import Audience, Dialect, Mode, Signal
from onward.database.group_commit import GroupCommit, Mergeable
from onward.database.notifier import Notifier
from onward.database.pool import Pool
from onward.database.retry_policy import CALLER, RetryPolicy
from onward.database.transaction import Transaction
from onward.database.url import Location
from onward.errors import ConfigurationError, DatabaseError
from onward.events import Event, Events

T = TypeVar("T")

#: Pairs of names that have been found to lead to one queue.
_aliases: set[frozenset[str]] = set()


class Database:
    def __init__(
        self,
        location: Location,
        schema: str | None,
        direct: Location | None,
        context: Context,
        events: Events,
    ) -> None:
        self.dialect = _dialect(location, schema, direct)
        self.context = context
        self.is_current = False
        self._has_checked_ids = False
        self.signals: dict[Audience, Notifier] = {
            "work": Notifier(self.dialect, "work"),
            "wait": Notifier(self.dialect, "wait"),
        }
        self._events = events
        self._pool = Pool(self.dialect, context.pool_size)
        self._group_commits: defaultdict[object, GroupCommit] = defaultdict(GroupCommit)

    def run(
        self,
        operation: str,
        work: Callable[[Transaction], T],
        mode: Mode = Mode.WRITE,
        retry_policy: RetryPolicy = CALLER,
    ) -> T:
        """Run `work` in a transaction of Onward's own. It runs again if that is retried."""
        if not (self.is_current and self._has_checked_ids):
            self.prepare(mode, retry_policy)
        try:
            return self._run(operation, work, mode, retry_policy)
        except retry.IdTaken:
            # The database may have been moved while this process was running.
            self._mend_ids(retry_policy)
            return self._run(operation, work, mode, retry_policy)

    def read(
        self, operation: str, work: Callable[[Transaction], T], retry_policy: RetryPolicy = CALLER
    ) -> T:
        return self.run(operation, work, Mode.READ, retry_policy)

    def _run(
        self,
        operation: str,
        work: Callable[[Transaction], T],
        mode: Mode,
        retry_policy: RetryPolicy,
    ) -> T:
        result: T
        if isinstance(work, Mergeable) and self._may_merge(work):
            write = partial(self._commit_together, operation, mode, retry_policy)
            result, events = self.group_commit(type(work)).run(work, write)
            if events:
                bridge.off_loop(self._emit, events)
        else:
            result = bridge.off_loop(self._commit_and_emit, operation, work, mode, retry_policy)
        return result

    def _may_merge(self, work: Mergeable[Any]) -> bool:
        if work.may_wait and not self.dialect.has_one_writer:
            return False
        # A signal could interrupt the main thread while it holds the turn to write.
        return bridge.is_active() or current_thread() is not main_thread()

    def group_commit(self, kind: type) -> GroupCommit:
        return self._group_commits[os.getpid(), kind]

    def _commit_together(
        self, operation: str, mode: Mode, retry_policy: RetryPolicy, works: list[Mergeable[T]]
    ) -> list[tuple[T, list[Event]]]:
        work = partial(type(works[0]).together, works=works)
        return self._commit(operation, work, mode, retry_policy)[0]

    def _commit_and_emit(
        self,
        operation: str,
        work: Callable[[Transaction], T],
        mode: Mode,
        retry_policy: RetryPolicy,
    ) -> T:
        result, events = self._commit(operation, work, mode, retry_policy)
        self._emit(events)
        return result

    def _emit(self, events: list[Event]) -> None:
        for event in events:
            self._events.emit(event)

    def _commit(
        self,
        operation: str,
        work: Callable[[Transaction], T],
        mode: Mode,
        retry_policy: RetryPolicy,
    ) -> tuple[T, list[Event]]:
        result, tx = retry.transact(
            self._pool, self.dialect, self.context, operation, work, mode, retry_policy
        )
        if tx.signals:
            self.signal(tx.signals)
            for audience, message in tx.signals:
                if not self.signals[audience].listening:
                    self.signals[audience].deliver(message)
        return result, tx.events

    def signal(self, signals: set[Signal], after: int | None = None) -> None:
        # A process that works or waits may need each job to start before it makes the next.
        listens = self.signals["work"].listening or self.signals["wait"].listening
        self.dialect.signal(signals, after, coalesce=not listens)

    def stored_version(self) -> int:
        """The format of the tables, or 0 if there are none. Creates no file and no table."""
        if not self.dialect.exists():
            return 0
        return self.inspect("read the format", migrations.stored_version, CALLER)

    def inspect(
        self, operation: str, work: Callable[[Transaction], T], retry_policy: RetryPolicy
    ) -> T:
        """Read, without first creating or upgrading the tables."""
        return self._run(operation, work, Mode.READ, retry_policy)

    def prepare(self, mode: Mode, retry_policy: RetryPolicy = CALLER) -> None:
        """Before the first use, create or upgrade the tables. Before the first write, check ids."""
        if not self.is_current:
            self._upgrade(retry_policy, anew=False)
        if mode is not Mode.READ and not self._has_checked_ids:
            if self._run("connect", sequences.diagnose, Mode.READ, _for_setup(retry_policy)):
                self._mend_ids(retry_policy)
            self._has_checked_ids = True

    def migrate(self) -> None:
        """For `onward migrate`. Unlike `prepare`, it makes new tables where all were dropped."""
        self._upgrade(CALLER, anew=True)
        self._has_checked_ids = False
        self.prepare(Mode.WRITE)
        # On Citus this makes a table, which the application's role may not be allowed to do later.
        self._run("migrate", self.dialect.commit_as_one, Mode.WRITE, CALLER)

    def _upgrade(self, retry_policy: RetryPolicy, *, anew: bool) -> None:
        policy = _for_setup(retry_policy)
        while not self._run(
            "connect", partial(migrations.is_current, anew=anew), Mode.READ, policy
        ):
            self._run("migrate", partial(migrations.upgrade, anew=anew), Mode.WRITE, policy)
        self.is_current = True

    def _mend_ids(self, retry_policy: RetryPolicy) -> None:
        try:
            self._run(
                "mending the sequences of ids", sequences.mend, Mode.WRITE, _for_setup(retry_policy)
            )
        except DatabaseError as error:
            raise type(error)(
                f"{error}. A sequence is behind its table; run `onward migrate` as its owner"
            ) from error

    def is_same_queue(self, other: "Database") -> bool:
        """Whether both lead to the same tables, so that an id means the same job in each."""
        names = frozenset(database.dialect.queue_name for database in (self, other))
        if len(names) == 1 or names in _aliases:
            return True
        if self.dialect.name != other.dialect.name or self._identify() != other._identify():
            return False
        _aliases.add(names)
        return True

    def _identify(self) -> object:
        return self.dialect.identify(lambda sql: self.read("connect", lambda tx: tx.execute(sql)))

    def close(self) -> None:
        """Close what is idle. Later use connects again."""
        for signals in self.signals.values():
            signals.close_if_unused()
        self._pool.close_idle()
        self.dialect.close()


def _for_setup(policy: RetryPolicy) -> RetryPolicy:
    """Retried as long as the call that needs it, but with no deadline, and waiting for locks."""
    return replace(policy, repeatable=True, patient=True, deadline=None, silence=CALLER.silence)


def _dialect(location: Location, schema: str | None, direct: Location | None) -> Dialect:
    if location.kind == "sqlite":
        from onward.database.sqlite.dialect import Sqlite

        return Sqlite(location)
    if location.kind == "mysql":
        try:
            from onward.database.mysql.dialect import Mysql
        except ImportError as error:
            raise ConfigurationError(
                f"MySQL needs a driver ({error}): pip install 'onward[mysql]'"
            ) from error
        return Mysql(location, schema)
    try:
        from onward.database.postgres.dialect import Postgres
    except ImportError as error:
        raise ConfigurationError(
            f"PostgreSQL needs a driver ({error}): pip install 'onward[postgres]'"
        ) from error
    return Postgres(location, schema, direct)
