"""The dialect of MySQL and MariaDB."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable

import pymysql

from onward.database.dialect import Audience, Dialect, Fault, LifeLock, Receiver, Signal
from onward.database.findings import Finding
from onward.database.mysql import diagnostics, faults, life_locks, migrations, plans
from onward.database.mysql.arguments import database_of
from onward.database.mysql.callers import UNCOMMITTED_TOO, session_of
from onward.database.mysql.connection import BRIEF_IDLE_LIMIT, LOCK_WAIT, MysqlConnection
from onward.database.mysql.identity import IDENTITY
from onward.database.mysql.listener import Listener
from onward.database.mysql.mutexes import Mutexes
from onward.database.mysql.queries import Plan
from onward.database.mysql.session import Session
from onward.database.mysql.signals import IS_MARKED, MARK_TRANSACTION, Sender
from onward.database.mysql.syntax import MysqlSyntax
from onward.database.sql import Parameters, Row, Sql, Statement
from onward.database.transaction import Transaction
from onward.database.url import Location
from onward.errors import ConfigurationError, DatabaseError

_LOCK_WAIT_TIMEOUT = 1205

NEXT_IDS = Sql("""
    SELECT table_name, auto_increment FROM information_schema.tables
    WHERE table_schema = :database AND table_name IN texts(:tables)
""")


class Mysql(Dialect):
    name = "mysql"
    free_lock_is_proof = False
    survives_fork = True
    has_one_writer = False
    ddl_commits = True
    rows_per_probe = 200
    syntax: MysqlSyntax

    def __init__(self, location: Location, schema: str | None) -> None:
        #: The database that holds the tables. MySQL has no schemas inside one.
        self.schema = schema or location.schema or database_of(location)
        if not self.schema:
            raise ConfigurationError(f"{location.shown} names no database; add /name to it")
        super().__init__(location, MysqlSyntax(self.schema))
        # Named locks belong to the whole server, and their names are short.
        self._space = "onward " + hashlib.sha256(self.schema.encode()).hexdigest()[:16]
        self._senders: dict[int, Sender] = {}

    @property
    def queue_name(self) -> str:
        return f"{self.location.shown} (database {self.schema})"

    def _session(self, tx: Transaction) -> Session:
        return session_of(tx, self.syntax.server)

    def execute(self, tx: Transaction, statement: Statement, parameters: Parameters) -> list[Row]:
        syntax, key = self.syntax, (statement, tx.retry_policy.patient)
        plan: Plan | None = syntax.cache.get(key)
        if plan is None:
            plan = syntax.cache[key] = plans.plan(syntax, *key)
        session = session_of(tx, syntax.server)
        if tx.signals and session.is_single:
            self.store_signals(tx)
        return plan(session, parameters)

    def identify(self, read: Callable[[Sql], list[Row]]) -> object:
        return read(IDENTITY), self.schema

    def exists(self) -> bool:
        return True

    def relations(self, tx: Transaction) -> set[str]:
        return migrations.relations(tx, self.schema)

    def last_ids(self, tx: Transaction, tables: list[str]) -> dict[str, int]:
        if not self.syntax.server.is_mariadb:
            self._session(tx).send("SET information_schema_stats_expiry = 0")
        found = tx.execute(NEXT_IDS, {"database": self.schema, "tables": tables})
        return {table: (next_id or 1) - 1 for table, next_id in found}

    def reserve_ids(self, tx: Transaction, table: str, above: int, count: int) -> int:
        # ALTER TABLE would commit. Ids that an insert has used stay used when it is rolled back.
        session = self._session(tx)
        insert = self.syntax.template(f"INSERT IGNORE INTO {table} (id) VALUES").fill(session, {})
        inserts = [f"{insert} ({above})"] * bool(above)
        inserts += [f"{insert} {', '.join(['(NULL)'] * count)}"] * bool(count)
        undo = "ROLLBACK TO SAVEPOINT onward_ids"
        [(first,)] = session.send("SAVEPOINT onward_ids", *inserts, undo, "SELECT LAST_INSERT_ID()")
        return int(first) if count else above + 1

    def migrate(self, tx: Transaction, version: int, statements: list[Sql]) -> None:
        migrations.migrate(tx, self._session(tx), self.syntax, self.schema, statements)

    def finish_migration(self, tx: Transaction) -> None:
        tx.execute(migrations.FINISH)

    def diagnose(self, tx: Transaction, max_transaction: float) -> list[Finding]:
        return diagnostics.diagnose(self._session(tx), max_transaction)

    def has_disk_space(self, tx: Transaction) -> bool:
        raise DatabaseError("MySQL does not tell how full it is")

    def connect(self) -> MysqlConnection:
        connection = MysqlConnection(self.location)
        self.syntax.server = connection.server
        return connection

    def close(self) -> None:
        if sender := self._senders.get(os.getpid()):
            sender.close()

    def classify(self, error: BaseException) -> Fault | None:
        return faults.classify(error)

    def exclude(self, tx: Transaction, purpose: str, *, briefly: bool = False) -> None:
        session = self._session(tx)
        if purpose != "migrate":
            self._hold_briefly(session, briefly)
            Mutexes(self.syntax).take(session, [purpose])
        # A migration commits many times, and at first has no table.
        elif self._take_named(session, [purpose], LOCK_WAIT) != (1,):
            raise pymysql.OperationalError(_LOCK_WAIT_TIMEOUT, "another process is migrating")

    def try_locks(self, tx: Transaction, numbers: set[int], *, briefly: bool) -> set[int]:
        session = self._session(tx)
        # Only a test admits jobs in a caller's transaction, with no worker beside it.
        if not session.is_own:
            return set()
        self._hold_briefly(session, briefly)
        taken = self._take_named(session, numbers, 0)
        return {number for number, got in zip(numbers, taken, strict=True) if not got}

    def _take_named(self, session: Session, names: Iterable[object], wait: int) -> Row:
        if isinstance(session, MysqlConnection):
            session.afterwards("DO RELEASE_ALL_LOCKS()")
        takes = ", ".join(f"GET_LOCK('{self._space} {name}', {wait})" for name in names)
        return session.send(f"SELECT {takes}")[0]

    def _hold_briefly(self, session: Session, briefly: bool) -> None:
        if briefly and isinstance(session, MysqlConnection):
            session.set_for_transaction("wait_timeout", BRIEF_IDLE_LIMIT)

    def limit_lock_waits(self, tx: Transaction, seconds: float) -> None:
        if isinstance(tx.executor, MysqlConnection):
            tx.executor.limit_lock_waits(seconds)

    def show_uncommitted(self, tx: Transaction) -> bool:
        if isinstance(tx.executor, MysqlConnection):
            tx.executor.with_next(UNCOMMITTED_TOO)
        return True

    def transaction_status(self, tx: Transaction, transaction_id: int) -> str | None:
        return "committed" if tx.execute(IS_MARKED, {"id": transaction_id}) else None

    def transaction_id(self, tx: Transaction) -> int | None:
        # The server has no such number, but a row of signals is there if its transaction committed.
        if tx.id is None and isinstance(tx.executor, MysqlConnection):
            [tx.id] = tx.column(MARK_TRANSACTION)
        return tx.id

    def store_signals(self, tx: Transaction) -> None:
        session = self._session(tx)
        if new := tx.signals - session.signals:
            session.signals = frozenset(tx.signals)
            self._sender().store(session, new)

    def signal(self, signals: Collection[Signal], after: int | None, *, coalesce: bool) -> None:
        self._sender().wake(signals, coalesce=coalesce)

    def _sender(self) -> Sender:
        process = os.getpid()
        return self._senders.get(process) or self._senders.setdefault(
            process, Sender(self.location, self.syntax, self._space)
        )

    def receiver(self, audience: Audience) -> Receiver | None:
        return Listener(self.connect, self.syntax, self._space, audience)

    def take_life_lock(self, worker_id: int) -> LifeLock | None:
        return life_locks.SessionLock.take(self.connect(), self._space, worker_id)

    def living(self, tx: Transaction, worker_ids: Collection[int]) -> set[int]:
        return life_locks.living(self._session(tx), self._space, worker_ids)

    def forget_life_lock(self, worker_id: int) -> None:
        """The lock went with its session."""

    def uptime(self, tx: Transaction) -> float:
        return float(self._session(tx).send("SHOW GLOBAL STATUS LIKE 'Uptime'")[0][1])
