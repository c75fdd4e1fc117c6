"""A database as the layers above see it: something that runs a function in a transaction."""

import os
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from threading import current_thread, main_thread
from typing import Any, TypeVar

from onward.database import bridge, migrations, retry
from onward.database.convoy import Convoy
from onward.database.dialect import Audience, Connection, Dialect, Mode
from onward.database.effort import CALLER, REPEATABLE, Effort
from onward.database.pool import Pool
from onward.database.signals import Signals
from onward.database.transaction import Transaction
from onward.database.url import Location
from onward.errors import ConfigurationError
from onward.events import Event, Events

T = TypeVar("T")


class Database:
    def __init__(
        self, location: Location, schema: str, direct: Location | None, owner: Any, events: Events
    ) -> None:
        self.dialect = _dialect(location, schema, direct)
        self.schema = schema
        self.owner = owner
        self.is_current = False
        self.signals: dict[Audience, Signals] = {
            "work": Signals(self.dialect, "work"),
            "wait": Signals(self.dialect, "wait"),
        }
        self._events = events
        self._pool = Pool(self.dialect)
        self._convoys: defaultdict[int, Convoy] = defaultdict(Convoy)

    def run(
        self,
        operation: str,
        work: Callable[[Transaction], T],
        mode: Mode = Mode.WRITE,
        effort: Effort = CALLER,
    ) -> T:
        """Run `work` in a transaction of Onward's own. It runs again if that is retried."""
        if not self.is_current:
            self.migrate(effort)
        return self._run(operation, work, mode, effort)

    def read(self, operation: str, work: Callable[[Transaction], T], effort: Effort = CALLER) -> T:
        return self.run(operation, work, Mode.READ, effort)

    def _run(
        self, operation: str, work: Callable[[Transaction], T], mode: Mode, effort: Effort
    ) -> T:
        # Going to a thread and back takes half as long again as the statement itself. No listener
        # may run on the loop, and SQLite cannot be awaited.
        awaitable = not (self.dialect.has_one_writer or self._events.heard) and bridge.is_active()
        if awaitable and _is_small(mode, effort):
            from asyncio import get_running_loop

            if spare := self._pool.take_spare(get_running_loop().is_closed):
                return self._commit(operation, mode, effort, work, spare)[0]
        result: T = bridge.off_loop(self._transact, operation, work, mode, effort)
        return result

    def _transact(
        self, operation: str, work: Callable[[Transaction], T], mode: Mode, effort: Effort
    ) -> T:
        # A signal could interrupt the main thread just after a commit that others were to share.
        shares = self.dialect.has_one_writer and current_thread() is not main_thread()
        if shares and _is_small(mode, effort):
            commit = partial(self._commit, operation, mode, effort)
            result, events = self._convoys[os.getpid()].ride(work, commit)
        else:
            result, events = self._commit(operation, mode, effort, work)
        for event in events:
            self._events.emit(event)
        return result

    def _commit(
        self,
        operation: str,
        mode: Mode,
        effort: Effort,
        work: Callable[[Transaction], T],
        spare: Connection | None = None,
    ) -> tuple[T, list[Event]]:
        result, tx = retry.transact(
            self._pool, self.dialect, self.owner, operation, work, mode, effort, spare
        )
        if tx.signals:
            self.dialect.signal_outside(tx.signals)
            for audience, message in tx.signals:
                if not self.signals[audience].listening:
                    self.signals[audience].deliver(message)
        return result, tx.events

    def stored_version(self) -> int:
        """The format of the tables, or 0 if there are none. Creates no table."""
        return self._run(
            "read the format",
            lambda tx: migrations.stored_version(tx, self.schema),
            Mode.READ,
            CALLER,
        )

    def migrate(self, effort: Effort = REPEATABLE) -> None:
        effort = Effort(
            give_up_after=effort.give_up_after,
            background=effort.background,
            called_off=effort.called_off,
            context=effort.context,
            repeatable=True,
        )
        schema = self.schema
        if not self._run(
            "connect", lambda tx: migrations.is_current(tx, schema), Mode.READ, effort
        ):
            self._run("migrate", lambda tx: migrations.upgrade(tx, schema), Mode.WRITE, effort)
        self.is_current = True

    def close(self) -> None:
        """Close what is idle. Later use connects again."""
        for signals in self.signals.values():
            signals.close_if_unused()
        self._pool.close_idle()


def _is_small(mode: Mode, effort: Effort) -> bool:
    """Whether it is a caller's one statement, such as an enqueue, with no hook around it."""
    return mode is Mode.SINGLE and effort is CALLER


def _dialect(location: Location, schema: str, direct: Location | None) -> Dialect:
    if location.kind == "sqlite":
        from onward.database.sqlite import Sqlite

        return Sqlite(location)
    try:
        from onward.database.postgres import Postgres
    except ImportError as error:
        raise ConfigurationError(
            f"PostgreSQL needs a driver ({error}): pip install 'onward[postgres]'"
        ) from error
    return Postgres(location, schema, direct)
