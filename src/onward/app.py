"""The App puts the parts together."""

from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, Protocol, TypeVar, Unpack, cast, overload

from onward.client.batch import Batch
from onward.client.batch_block import BatchBlock
from onward.client.batch_plan import checked_batch
from onward.client.bulk_task import BulkTask, BulkTaskDecorator
from onward.client.client import Client, UrlSource
from onward.client.enqueue import chunks_of, enqueue
from onward.client.framework import Framework, FrameworkClient
from onward.client.hooks.base import Hooks
from onward.client.job import Job
from onward.client.reports import Reports
from onward.client.task import Task, failure_handler
from onward.database import url as urls
from onward.database.bridge import twin
from onward.database.pool import DEFAULT_SIZE
from onward.errors import ConfigurationError, InvalidArgument
from onward.maintenance.duties import Policy
from onward.tasks import callables, checks, job_options
from onward.tasks.bulk import Bulk, checked_bulk
from onward.tasks.call import Call
from onward.tasks.checks import Duration
from onward.tasks.codec.keyring import GivenKeys, checked_keys
from onward.tasks.definition import Definition
from onward.tasks.options import TaskOptions
from onward.tasks.retention import Retention
from onward.worker import settings

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

    from onward.client.batches import Batches
    from onward.client.changes import Changes
    from onward.client.jobs import Jobs
    from onward.client.queues import Queues
    from onward.client.schedules import Schedules
    from onward.client.workers import Workers
    from onward.maintenance.single_pass import Maintainer
    from onward.worker.worker import Worker

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])
ShardUrls = Mapping[str, UrlSource] | Literal["citus"]


class TaskDecorator(Protocol):
    @overload
    def __call__(
        self, function: Callable[P, Coroutine[Any, Any, R]], /
    ) -> Task[P, Coroutine[Any, Any, R], R]: ...
    @overload
    def __call__(self, function: Callable[P, R], /) -> Task[P, R, R]: ...


class App(Reports):
    """Tasks, and the database that holds their jobs. Making one opens no connection.

        app = App("sqlite:///shop.db")

        @app.task
        def welcome(user_id: int) -> None: ...

        welcome.enqueue(7)

    With no URL, `ONWARD_URL` is read on first use. Behind a transaction pooler, `direct_url` (or
    `ONWARD_DIRECT_URL`) gives workers prompt wake-ups and fast rescue. `password` is called for
    each new connection, as is a URL that is a function.

    `shards` is a dict of names and URLs, or "citus" for the nodes behind a coordinator's URL.
    """

    def __init__(
        self,
        url: UrlSource = None,
        *,
        shards: ShardUrls | None = None,
        schema: str | None = None,
        direct_url: UrlSource | Mapping[str, UrlSource] = None,
        password: Callable[[], str] | None = None,
        pool_size: int = DEFAULT_SIZE,
        secret_keys: GivenKeys = None,
        hooks: Sequence[Hooks] = (),
        retention: Retention | None = None,
        batch_stalled_after: Duration = 300,
        batch_expires_after: Duration = 86400,
        framework: Framework | None = None,
    ) -> None:
        if not isinstance(retention, Retention | None):
            raise InvalidArgument(f"retention= takes onward.Retention(...), not {retention!r}")
        expires_after = checks.seconds(batch_expires_after, "batch_expires_after")
        stalled_after = checks.seconds(batch_stalled_after, "batch_stalled_after")
        self._policy = Policy(
            retention or Retention(), min(stalled_after, expires_after), expires_after
        )
        self._stalled_after = self._policy.batch_stalled_after
        listed = isinstance(hooks, Iterable) and not isinstance(hooks, str)
        hooks = hooks if listed else [cast(Hooks, hooks)]
        if not isinstance(framework, Framework | None):
            raise InvalidArgument(f"framework= takes an onward.Framework, not {framework!r}")
        self._client = FrameworkClient(hooks, framework) if framework else Client(hooks)
        self._client.password = urls.checked_password(password)
        if checks.integer(pool_size, "pool_size") < 1:
            raise InvalidArgument(f"pool_size must be at least 1, not {pool_size}")
        self._client.pool_size = pool_size
        if secret_keys is not None:
            self._client.keyring.keys = checked_keys(secret_keys, "secret_keys")
        self.tasks: dict[str, Task[..., Any, Any]] = {}
        self._point_at(url, shards, schema, direct_url)

    def _point_at(self, url: UrlSource, shards: object, schema: str | None, direct: Any) -> None:
        if shards is None:
            return self._client.point_at(url, schema, direct)
        from onward.shards.shards import use_shards

        self._client.point_at(None, schema, None)
        use_shards(self, shards, url, direct)

    # Imported on first use, which a program that only enqueues never makes.

    @cached_property
    def jobs(self) -> "Jobs":
        from onward.client.jobs import Jobs

        return Jobs(self._client)

    @cached_property
    def batches(self) -> "Batches":
        from onward.client.batches import Batches

        return Batches(self._client, self._policy.batch_stalled_after)

    @cached_property
    def changes(self) -> "Changes":
        from onward.client.changes import Changes

        return Changes(self._client)

    @cached_property
    def queues(self) -> "Queues":
        from onward.client.queues import Queues

        return Queues(self._client)

    @cached_property
    def schedules(self) -> "Schedules":
        from onward.client.schedules import Schedules

        return Schedules(self._client)

    @cached_property
    def workers(self) -> "Workers":
        from onward.client.workers import Workers

        return Workers(self._client)

    @overload
    def task(
        self, function: Callable[P, Coroutine[Any, Any, R]], /, **options: Unpack[TaskOptions]
    ) -> Task[P, Coroutine[Any, Any, R], R]: ...
    @overload
    def task(
        self, function: Callable[P, R], /, **options: Unpack[TaskOptions]
    ) -> Task[P, R, R]: ...
    @overload
    def task(self, /, **options: Unpack[TaskOptions]) -> TaskDecorator: ...
    def task(self, function: Any = None, /, **options: Unpack[TaskOptions]) -> Any:
        """Make a function a task: `@app.task`, or `@app.task(queue="mail")`."""
        if function is None:
            return lambda function: self.task(function, **options)
        return self._register(function, None, options)

    def bulk_task(
        self, /, *, size: int = 100, wait: Duration = 1.0, **options: Unpack[TaskOptions]
    ) -> BulkTaskDecorator:
        """Make a function of a list a task whose jobs have one item each, and run together.

        A call gets up to `size` items, and no job waits more than `wait` for others to join it.
        """
        bulk = checked_bulk(size, wait, options)
        return lambda function: self._register(function, bulk, options)

    def _register(self, function: Any, bulk: Bulk | None, options: TaskOptions) -> Any:
        handler = failure_handler(self._client, options.get("on_failure"))
        definition = Definition(function, self._client.keyring, handler, bulk, **options)
        job_options.refuse_circle(definition.name, handler, self._client.declared_options)
        known = self.tasks.get(definition.name)
        if known is not None and not callables.is_redefinition(known.function, function):
            raise ConfigurationError(
                f"two tasks are named {definition.name!r}; give one of them another name="
            )
        self._client.tasks[definition.name] = definition
        self._client.has_bulk_tasks |= bulk is not None
        task = self.tasks[definition.name] = (BulkTask if bulk else Task)(self._client, definition)
        return task

    def enqueue_many(
        self, calls: Iterable[Call], *, connection: Any = None, after_commit: Any = None
    ) -> list[Job[Any]]:
        """Store a job for each call, all or none.

        app.enqueue_many(welcome.bind(n) for n in ids)
        """
        return enqueue(self._client, list(chunks_of(self._client, calls)), connection, after_commit)

    def bind_text(self, task: str, arguments: Mapping[str, str], /, **options: Any) -> Call:
        """A Call from typed text, as a command line or a form gives it. `options` are `using`'s.

        app.bind_text("welcome", {"user_id": "7"}, delay=60)
        """
        from onward.client import from_text

        name = from_text.task_name(task, self.tasks)
        args, kwargs = from_text.arguments(self._client.tasks[name].signature, arguments)
        return self.tasks[name].using(**options).bind(*args, **kwargs)

    def batch(
        self,
        *,
        on_success: Call | None = None,
        on_failure: Call | None = None,
        on_finish: Call | None = None,
        parent: Batch | int | None = None,
        name: str | None = None,
        connection: Any = None,
        after_commit: Any = None,
        shard: str | tuple[str, Any] | None = None,
    ) -> BatchBlock:
        """A batch to fill in a `with` block. Leaving it stores all, and an exception nothing.

        with app.batch(on_success=done.bind()) as batch:
            batch.add(load.bind(n) for n in range(10))
        """
        if shard is not None:
            self._client.shard_key(shard)
        plan = checked_batch(self._client, name, parent, on_success, on_failure, on_finish)
        return BatchBlock(self._client, plan, connection, after_commit)

    def schedule(
        self,
        name: str,
        call: Call,
        *,
        cron: str | None = None,
        every: Duration | None = None,
        tz: "str | ZoneInfo" = "UTC",
        skip_if_running: bool = False,
    ) -> None:
        """Enqueue the call on a timetable, for as long as a worker with this code runs.

        With `skip_if_running`, a tick is dropped while the last one's job is unfinished.
        """
        from onward.client.schedules import checked_plan

        plan = checked_plan(name, call, cron, every, tz, skip_if_running)
        if not plan.same_as(self._client.schedules.setdefault(name, plan), self._client.keyring):
            raise ConfigurationError(f"two schedules are named {name!r}")

    def on(self, event: str) -> Callable[[F], F]:
        """Register a listener, which is called in the process where the event happens."""
        if not isinstance(event, str):
            raise ConfigurationError('name the event to listen for, as in @app.on("job_failed")')

        def register(listener: F) -> F:
            self._client.events.listen(event, listener)
            return listener

        return register

    def middleware(self, function: F) -> F:
        """Register a generator function that takes the running job and yields once around it.

        A plain one wraps every task; an `async def` wraps async tasks alone.
        """
        self._client.add_middleware(function)
        return function

    def lifespan(self, function: F) -> F:
        """Register a generator function, sync or async, that yields once while jobs are run.

        It runs in each process that runs tasks, an async one on the tasks' event loop.
        """
        self._client.add_lifespan(function)
        return function

    def meta_source(self, function: F) -> F:
        """Register a function whose dict joins each new job's `meta`, such as a request id.

        It is called when the job's `Call` is made, with that Call if it takes an argument.
        """
        self._client.add_meta_source(function)
        return function

    def worker(
        self,
        *,
        queues: str | Iterable[str] | None = None,
        concurrency: int = settings.CONCURRENCY,
        instance_id: str | None = None,
        grace: Duration = settings.GRACE,
        burst: bool = False,
        lease: Duration = settings.LEASE,
        max_jobs: int | None = None,
        max_memory: int | str | None = None,
    ) -> "Worker":
        """A worker inside this process, for `with` or `async with`."""
        from onward.worker.worker import Worker  # Producers need not load asyncio.

        chosen = settings.Settings.checked(
            queues, concurrency, instance_id, grace, burst, lease, max_jobs, max_memory
        )
        if self.shards:
            return self.shards._worker(chosen, self._policy)
        return Worker(self._client, chosen, self._policy)

    def migrate(self) -> None:
        """Create or upgrade the tables. The first use of the app does so too."""
        self._client.database.migrate()

    def maintain(self) -> None:
        """One pass of every maintenance duty, now. Workers do this by themselves."""
        self._maintainer.maintain()

    @cached_property
    def _maintainer(self) -> "Maintainer":
        from onward.maintenance.single_pass import Maintainer

        return Maintainer(self._client, self._policy)

    def configure(
        self,
        url: UrlSource = None,
        *,
        shards: ShardUrls | None = None,
        schema: str | None = None,
        direct_url: UrlSource | Mapping[str, UrlSource] = None,
        password: Callable[[], str] | None = None,
    ) -> None:
        """Point the app at a database, as an application factory or a test does.

        It keeps its schema, and its `password` unless this URL has one.
        """
        if self.shards and shards is None:
            raise ConfigurationError(
                "this app has shards, so one URL cannot take their place; give it shards=, or "
                "on the command line choose among them with --shards"
            )
        if password is not None or (url and not callable(url) and urls.parse(url).has_password):
            self._client.password = urls.checked_password(password)
        self._point_at(url, shards, schema or self._client.schema, direct_url)
        vars(self).pop("_maintainer", None)

    def close(self) -> None:
        """Close the idle connections. Using the app again opens new ones."""
        self._client.close()

    aenqueue_many = twin(enqueue_many)
    amigrate = twin(migrate)
    amaintain = twin(maintain)
