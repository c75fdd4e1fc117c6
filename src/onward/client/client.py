"""What all of an app's calls share: its database, its tasks, its hooks and its listeners."""

import inspect
import os
import random
import threading
import weakref
from collections.abc import Callable, Iterable
from contextlib import asynccontextmanager, contextmanager
from functools import partial, wraps
from operator import attrgetter
from typing import Any, Protocol, TypeVar

from onward.client.hooks.base import Hooks, HookTransaction
from onward.client.hooks.chain import NAMES, Chain
from onward.client.job import Job
from onward.database import url as urls
from onward.database.database import Database
from onward.database.dialect import Mode
from onward.database.external.transaction import ExternalConnections
from onward.database.pool import DEFAULT_SIZE
from onward.database.retry_policy import CALLER, RetryPolicy
from onward.database.transaction import Transaction
from onward.engine import recorded_hooks
from onward.engine.schedules import Plan
from onward.errors import ConfigurationError, InvalidArgument
from onward.events import Events
from onward.records import JobRecord
from onward.tasks import callables
from onward.tasks.call import Call, ShardKey
from onward.tasks.codec.keyring import Keyring
from onward.tasks.definition import Definition
from onward.tasks.job_options import NO_OPTIONS, JobOptions

T = TypeVar("T")

#: A URL, or a function that gives it: on first use, and for each connection to a server.
UrlSource = str | Callable[[], str] | None


#: How a process that a worker starts finds the app again, after importing its modules.
clients: "weakref.WeakSet[Client]" = weakref.WeakSet()

# Not the shared generator, which an application may seed, nor the system's, which is slow.
_tokens = random.Random()
os.register_at_fork(after_in_child=_tokens.seed)


class Router(Protocol):
    """Finds the client of the right shard, for an app that has those in place of a database."""

    @property
    def first(self) -> "Client": ...
    def checked_key(self, given: Any) -> ShardKey: ...
    def holder_of_parents(self, parents: Iterable[Any]) -> "Client": ...
    def pinned(self, name: str, url: str) -> "Client": ...
    def enqueue(
        self, chunks: list[list[Call]], connection: Any, after_commit: Any
    ) -> list[Job[Any]]: ...
    def close(self) -> None: ...


class Client:
    router: Router | None = None
    #: The name of the shard that this is the client of.
    shard: str | None = None
    has_bulk_tasks = False

    def __init__(self, hooks: Iterable[Hooks]) -> None:
        self.given_hooks = hooks = list(hooks)
        self.events = Events()
        self.keyring = Keyring()
        self.pool_size = DEFAULT_SIZE
        self.hooks = Chain(hooks, self)
        self.hook_names = [name for name in NAMES if self.hooks.wraps(name)]
        self._hooks_recorded_in: Database | None = None
        self.tasks: dict[str, Definition] = {}
        self.schedules: dict[str, Plan] = {}
        self.middleware: list[Callable[[Any], Any]] = []
        self.lifespans: list[Callable[[], Any]] = []
        self.meta_sources: list[Callable[[Call], dict[str, Any] | None]] = []
        #: Modules that a worker's child process imports before it looks for the app.
        self.imports: list[str] = []
        self.password: Callable[[], str] | None = None
        clients.add(self)
        self._opening = threading.Lock()
        self._database: Database | None = None

    def declared_options(self, task: str) -> JobOptions:
        return self.tasks[task].options if task in self.tasks else NO_OPTIONS

    def is_set_up(self, tx: Transaction) -> bool:
        return True

    def set_up(self, tx: Transaction) -> None:
        """Only a shard has more to set up than its tables."""

    def shard_key(self, given: Any) -> ShardKey:
        if self.router is None:
            raise InvalidArgument(f"this app has no shards, so it cannot use shard={given!r}")
        return self.router.checked_key(given)

    def own_calls(self, calls: list[Call]) -> list[Call]:
        """The calls as this queue stores them. Raises if one belongs elsewhere."""
        for key in filter(None, map(attrgetter("shard"), calls)):
            self.shard_key(key)
        return calls

    def add_middleware(self, function: Callable[..., Any]) -> None:
        self.middleware.append(_as_manager(function, "middleware"))

    def add_lifespan(self, function: Callable[..., Any]) -> None:
        # One that has `@contextmanager` already, as web frameworks want it, is taken as it is.
        is_manager = inspect.unwrap(function) is not function and not _is_generator(function)
        manager = _as_manager(inspect.unwrap(function) if is_manager else function, "lifespan")
        try:
            inspect.signature(function).bind()
        except TypeError:
            raise ConfigurationError(f"the lifespan {function!r} must take no arguments") from None
        self.lifespans.append(function if is_manager else manager)

    def add_meta_source(self, function: Callable[..., Any]) -> None:
        parameters = callables.signature(function).parameters.values()
        wants_call = any(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters)
        self.meta_sources.append(function if wants_call else wraps(function)(lambda _: function()))

    def point_at(self, url: UrlSource, schema: str | None, direct_url: UrlSource) -> None:
        urls.checked_schema(schema)
        # Parsed now, so that a bad URL fails where it is written.
        self._location = url if callable(url) else urls.parse(url) if url else None
        self.url_source = url if callable(url) else None
        self.schema = schema
        self.direct_url = direct_url
        self.close()
        self._database = None

    @property
    def database(self) -> Database:
        return self._database or self._open()

    @property
    def shown(self) -> str:
        """Where the jobs are, without a password."""
        return self.database.dialect.location.shown

    def _open(self) -> Database:
        if self.router:
            raise ConfigurationError("this call does not work on an app with shards")
        url = self._location or os.environ.get("ONWARD_URL")
        if not url:
            raise ConfigurationError(
                "no database was chosen: pass a URL, as in App('sqlite:///jobs.db'), "
                "or set ONWARD_URL"
            )
        location = urls.resolve(url, self.password)
        schema = self.schema or location.schema
        if location.schema not in (None, schema):
            raise ConfigurationError(
                f"the URL names the schema {location.schema!r}, and the app {self.schema!r}; "
                "leave out one of the two"
            )
        direct_url = self._direct_url()
        direct = urls.resolve(direct_url) if direct_url else None
        if direct and self.password and not direct.has_password:
            direct = urls.resolve(direct.source or direct, self.password)
        with self._opening:
            if self._database is None:
                database = self._new_database(location, schema, direct)
                self._external = ExternalConnections(database)
                self._database = database
            return self._database

    def _direct_url(self) -> UrlSource:
        return self.direct_url or os.environ.get("ONWARD_DIRECT_URL")

    def _new_database(
        self, location: urls.Location, schema: str | None, direct: urls.Location | None
    ) -> Database:
        return Database(location, schema, direct, self, self.events)

    def write(
        self,
        operation: str,
        work: Callable[[Transaction], T],
        connection: Any = None,
        mode: Mode = Mode.WRITE,
        retry_policy: RetryPolicy = CALLER,
    ) -> T:
        """Run `work` in the caller's transaction, or in a running hook's, or in one of our own."""
        if connection is None:
            connection = HookTransaction.running_on(self.database)
        return self._run(operation, work, connection, mode, retry_policy)

    def _run(
        self,
        operation: str,
        work: Callable[[Transaction], T],
        connection: Any,
        mode: Mode,
        retry_policy: RetryPolicy,
    ) -> T:
        if connection is not None:
            return self._join(connection, work, mode)
        database = self.database
        if self.hook_names and mode is not Mode.READ and self._hooks_recorded_in != database:
            record = partial(recorded_hooks.add, hooks=self.hook_names, tasks=self.tasks)
            database.run("record the hooks", record, retry_policy=retry_policy)
            self._hooks_recorded_in = database
        return database.run(operation, work, mode, retry_policy)

    def _join(self, connection: Any, work: Callable[[Transaction], T], mode: Mode) -> T:
        database = self.database
        if isinstance(connection, HookTransaction):
            return connection.join(database, work)
        return self._external.run(connection, work, mode)

    def read(self, operation: str, work: Callable[[Transaction], T], connection: Any = None) -> T:
        """Joins no transaction unasked: who waits for a job must not be held to one snapshot."""
        if connection is None:
            return self.database.read(operation, work)
        return self._join(connection, work, Mode.READ)

    def read_own_writes(self, operation: str, work: Callable[[Transaction], T]) -> T:
        """Like `read`, but inside a framework's open transaction, as `write` would be."""
        return self.read(operation, work)

    def token_for(self, connection: Any) -> int | None:
        """SQLite gives a rolled-back id to the next insert. A token keeps old handles off it."""
        return None if connection is None else _tokens.getrandbits(62)

    def job(self, record: JobRecord) -> Job[Any]:
        return Job(self, record)

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
        if self.router:
            self.router.close()


def _is_generator(function: Callable[..., Any]) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def _as_manager(function: Callable[..., Any], kind: str) -> Callable[..., Any]:
    if not _is_generator(function):
        raise ConfigurationError(f"the {kind} {function!r} must `yield` where the job runs")
    if inspect.isasyncgenfunction(function):
        return asynccontextmanager(function)
    return contextmanager(function)
