"""What a database must supply, beside its `Syntax`. Everything else is shared."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Literal, Protocol

from onward.database.findings import Finding
from onward.database.retry_policy import RetryPolicy
from onward.database.sql import Parameters, Row, Sql, Statement, Style
from onward.database.syntax import Syntax
from onward.database.url import Location
from onward.errors import InvalidArgument

if TYPE_CHECKING:
    from onward.database.transaction import Transaction

#: Who a signal is for: workers looking for jobs, or callers waiting for a result.
Audience = Literal["work", "wait"]
Signal = tuple[Audience, str]
#: Keys share this many locks, since a server's table of locks is small and is not ours alone.
KEY_LOCKS = 1_024


class Mode(Enum):
    READ = auto()
    #: One statement, which needs no BEGIN, COMMIT or savepoint to be atomic.
    SINGLE = auto()
    WRITE = auto()


class Fault(Enum):
    #: A deadlock, a serialization failure or a busy file: the transaction is rolled back.
    BUSY = auto()
    #: Another transaction holds a lock, and this one may not wait for it any longer.
    HELD = auto()
    #: The connection is gone, or none could be made.
    LOST = auto()
    #: The disk is full or failing. No one job is to blame, and only an operator can help.
    FULL = auto()
    #: A row of one of Onward's tables has that id already, so a sequence may be behind.
    ID_TAKEN = auto()
    #: Trying again would not help.
    REFUSED = auto()


class TooLarge(InvalidArgument):
    """A value is over the server's own limit, so trying again would not help."""


class Executor(Protocol):
    style: Style

    def execute(self, text: str, values: Any = None) -> list[Row]: ...


class Connection(Executor, Protocol):
    """One of Onward's own connections."""

    def begin(self, mode: Mode, retry_policy: RetryPolicy, may_wait: bool) -> None:
        """Unless it `may_wait`, it fails soon after meeting a lock."""

    def commit(self) -> None: ...
    def may_have_committed(self, error: BaseException) -> bool:
        """Of an error that the driver has just raised: False if nothing can have been stored."""

    def rollback(self) -> None: ...
    def usable(self) -> bool: ...
    def close(self) -> None: ...
    def disown(self) -> None:
        """In a forked child: let go without disturbing the parent."""


class Receiver(Protocol):
    def fileno(self) -> int: ...
    def read_at(self) -> float:
        """The `monotonic()` at which to read, even if nothing has arrived."""

    def read(self) -> list[str]: ...
    def check(self) -> list[str]:
        """Raise if signals no longer arrive. Returns any that came meanwhile."""

    def close(self) -> None: ...


class LifeLock(Protocol):
    """A lock that dies with its process."""

    def is_held(self) -> bool: ...
    def release(self) -> None: ...
    def disown(self) -> None: ...


class Dialect(ABC):
    name: str
    #: Whether a free life lock proves death, or its owner may just be reconnecting.
    free_lock_is_proof: bool
    #: Whether open connections may be carried into a forked child and disowned there.
    survives_fork: bool
    has_one_writer: bool
    #: Whether a change to a table's definition commits the transaction that makes it.
    ddl_commits = False
    #: Reading so many entries of an index costs about as much as one step of a `Walk`.
    rows_per_probe = 16

    def __init__(self, location: Location, syntax: Syntax) -> None:
        self.location = location
        self.syntax = syntax

    @property
    def queue_name(self) -> str:
        """Where the queue is, for messages. Equal names mean the same queue."""
        return self.location.shown

    def execute(self, tx: "Transaction", statement: Statement, parameters: Parameters) -> list[Row]:
        executor = tx.executor
        first, *rest = self.syntax.compile(statement, executor.style, tx.retry_policy.patient)
        rows = executor.execute(first.text, first.values(parameters))
        for compiled in rest:
            executor.execute(compiled.text, compiled.values(parameters))
        return rows

    @abstractmethod
    def identify(self, read: Callable[[Sql], list[Row]]) -> object:
        """A value that is equal for all addresses of one queue."""

    @abstractmethod
    def exists(self) -> bool:
        """False if connecting would create the database."""

    @abstractmethod
    def relations(self, tx: "Transaction") -> set[str]:
        """The names beginning with `onward_` in the queue's place. Every use starts with this."""

    @abstractmethod
    def last_ids(self, tx: "Transaction", tables: list[str]) -> dict[str, int]:
        """The last id that each table's sequence gave out, where this role may see it."""

    @abstractmethod
    def reserve_ids(self, tx: "Transaction", table: str, above: int, count: int) -> int:
        """Advance a sequence to at least `above`, then by `count` ids. Returns their first."""

    @abstractmethod
    def migrate(self, tx: "Transaction", version: int, statements: list[Sql]) -> None:
        """Run the statements that lead to this format, with whatever else the database needs."""

    def finish_migration(self, tx: "Transaction") -> None:  # noqa: B027
        """The new formats have been recorded."""

    @abstractmethod
    def diagnose(self, tx: "Transaction", max_transaction: float) -> list[Finding]:
        """The health checks of the database itself."""

    @abstractmethod
    def has_disk_space(self, tx: "Transaction") -> bool:
        """Whether a little more can be written. It may instead fail as a write would."""

    @abstractmethod
    def connect(self) -> Connection: ...

    def commit_as_one(self, tx: "Transaction") -> None:  # noqa: B027
        """For a transaction that also writes the user's tables, which may be on other nodes."""

    def protect(self) -> None:  # noqa: B027
        """Keep safe what a caller's connection has just written, until `close`."""

    def close(self) -> None:  # noqa: B027
        """Release what is held beside the connections."""

    @abstractmethod
    def classify(self, error: BaseException) -> Fault | None:
        """What kind of fault this is, or None if the driver did not raise it."""

    @abstractmethod
    def exclude(self, tx: "Transaction", purpose: str, *, briefly: bool = False) -> None:
        """Keep other transactions with this purpose out until this one ends.

        With `briefly` it is ended if it stalls, so that a frozen process does not stop the rest.
        """

    def try_exclude(self, tx: "Transaction", keys: Collection[str], *, briefly: bool) -> list[str]:
        """The same for many keys, without waiting. Returns those that it got."""
        if not keys:
            return []
        locks = [zlib.crc32(key.encode()) % KEY_LOCKS for key in keys]
        refused = self.try_locks(tx, set(locks), briefly=briefly)
        return [key for key, lock in zip(keys, locks, strict=True) if lock not in refused]

    @abstractmethod
    def try_locks(self, tx: "Transaction", numbers: set[int], *, briefly: bool) -> set[int]:
        """Take these locks until the transaction ends. Returns those that others hold."""

    @abstractmethod
    def limit_lock_waits(self, tx: "Transaction", seconds: float) -> None:
        """For the rest of the transaction, fail after waiting so long for a lock."""

    def show_uncommitted(self, tx: "Transaction") -> bool:
        """Let the next read see what open transactions have written. False if it cannot."""
        return False

    @abstractmethod
    def transaction_status(self, tx: "Transaction", transaction_id: int) -> str | None:
        """Of a `{transaction_id}` or `{writer_id}`: "committed", "aborted" or "in progress"."""

    @abstractmethod
    def transaction_id(self, tx: "Transaction") -> int | None:
        """Sets and returns `tx.id`. None if it has not written, or the database does not tell."""

    def store_signals(self, tx: "Transaction") -> None:  # noqa: B027
        """The last thing in a transaction, for a database whose signals commit with it."""

    @abstractmethod
    def signal(self, signals: Collection[Signal], after: int | None, *, coalesce: bool) -> None:
        """Send signals about what has committed, or will have `after` that transaction ends.

        With `coalesce`, those that come very often may arrive a few milliseconds late.
        """

    @abstractmethod
    def receiver(self, audience: Audience) -> Receiver | None:
        """None where signals cannot arrive, which leaves polling."""

    @abstractmethod
    def take_life_lock(self, worker_id: int) -> LifeLock | None:
        """None where no lock can be held, which leaves the lease."""

    @abstractmethod
    def living(self, tx: "Transaction", worker_ids: Collection[int]) -> set[int]:
        """Which of these workers hold their life lock."""

    @abstractmethod
    def forget_life_lock(self, worker_id: int) -> None: ...

    @abstractmethod
    def uptime(self, tx: "Transaction") -> float: ...
