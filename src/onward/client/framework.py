"""Apps inside a framework that manages database connections, as Django does."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, TypeVar

from onward.client.client import Client
from onward.client.hooks.base import Hooks
from onward.database import bridge
from onward.database.database import Database
from onward.database.dialect import Mode
from onward.database.external import adapters
from onward.database.external.mysql_settings import with_safe_settings
from onward.database.external.transaction import ExternalTransaction
from onward.database.retry_policy import RetryPolicy
from onward.database.transaction import Transaction
from onward.database.url import Location

T = TypeVar("T")


class Framework:
    """Subclass it for `App(framework=...)`, and calls join its transactions without being told."""

    #: Modules that a worker's child processes import first, to set the framework up.
    imports: Sequence[str] = ()

    def open_transaction(self) -> Any:
        """This thread's connection if a transaction is open on it, or else None."""
        return None

    def for_shard(self, name: str) -> "Framework":
        """In an app with shards: what manages the connections to this one."""
        return self

    def in_own_transaction(self) -> bool:
        """Whether the caller has begun one, so that a job which names no shard belongs on this."""
        return False

    def manages(self, connection: Any) -> bool:
        """Whether a caller's `connection=` is the framework's own, to the app's database."""
        return False

    async def run_sync(self, function: Callable[[], T]) -> T:
        """Call the function in the thread that holds the calling coroutine's connection."""
        import asyncio

        return await asyncio.to_thread(function)

    def database_name(self) -> object:
        """Asked at each use. When the answer changes, the app asks for its URL again."""
        return None

    def is_testing(self) -> bool:
        """While this is true, every transaction of the app is inside `test_transaction`."""
        return False

    def test_transaction(self) -> AbstractContextManager[Any]:
        """Gives a connection in a transaction or savepoint, or None for one of Onward's own.

        A test that never commits must lend its connection, since no other could see its jobs.
        """
        return nullcontext(self.open_transaction())

    def run_in_test(self, function: Callable[[], T]) -> T:
        """Make a plain call's use of `test_transaction` in the thread that holds the test's."""
        return function()


class FrameworkClient(Client):
    def __init__(self, hooks: Iterable[Hooks], framework: Framework) -> None:
        super().__init__(hooks)
        self.framework = framework
        self.imports += framework.imports
        self._opened_as: tuple[object, bool] | None = None

    @property
    def database(self) -> Database:
        # Test runners rename the database, and do not always say so.
        state = self.framework.database_name(), self.framework.is_testing()
        if state != self._opened_as:
            with self._opening:
                if state != self._opened_as:
                    self.close()
                    self._database, self._opened_as = None, state
        return self._database or self._open()

    def _new_database(
        self, location: Location, schema: str | None, direct: Location | None
    ) -> Database:
        if not self.framework.is_testing():
            return super()._new_database(location, schema, direct)
        # No direct URL: it would lead to the real database.
        database = _TestDatabase(location, schema, None, self, self.events)
        database.framework = self.framework
        return database

    def _run(
        self,
        operation: str,
        work: Callable[[Transaction], T],
        connection: Any,
        mode: Mode,
        retry_policy: RetryPolicy,
    ) -> T:
        framework = self.framework
        if connection is None or framework.manages(connection):
            if bridge.is_active():
                again = partial(self._run, operation, work, connection, mode, retry_policy)
                return bridge.wait(framework.run_sync(again))
            if (ambient := framework.open_transaction()) is not None:
                # A test database joins it by itself, and needs no commit to announce events.
                connection = None if framework.is_testing() else connection or ambient
        return super()._run(operation, work, connection, mode, retry_policy)

    def read_own_writes(self, operation: str, work: Callable[[Transaction], T]) -> T:
        return self.write(operation, work, None, Mode.READ)

    def token_for(self, connection: Any) -> int | None:
        """Any call may turn out to be in a transaction."""
        return super().token_for(self)


class _TestDatabase(Database):
    framework: Framework

    def _run(
        self,
        operation: str,
        work: Callable[[Transaction], T],
        mode: Mode,
        retry_policy: RetryPolicy,
    ) -> T:
        run = partial(self._run_in_test, operation, work, mode, retry_policy)
        if bridge.is_active():
            return bridge.wait(self.framework.run_sync(run))
        return self.framework.run_in_test(run)

    def _run_in_test(
        self,
        operation: str,
        work: Callable[[Transaction], T],
        mode: Mode,
        retry_policy: RetryPolicy,
    ) -> T:
        with self.framework.test_transaction() as connection:
            is_setup = operation == "migrate" or not self.is_current
            if connection is None or (is_setup and self.dialect.ddl_commits):
                try:
                    return super()._run(operation, work, mode, retry_policy)
                finally:
                    # An open connection would keep the test runner from dropping the database.
                    self.close()
            tx = ExternalTransaction(adapters.adapt(connection), self)
            # Nobody else writes, so the test's snapshot is current.
            tx.only_reads = True
            result = with_safe_settings(tx.adapter, partial(work, tx))
        self._emit(tx.events)
        return result
