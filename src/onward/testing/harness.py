"""Runs an app's jobs, and moves its clock, when a test says so."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from onward import App, InvalidArgument, InvalidState, Job, State, Task
from onward.clock import DATABASE_CLOCK_STEP
from onward.database import bridge
from onward.database.bridge import twin
from onward.tasks import checks
from onward.tasks.checks import Duration
from onward.testing.engine import Engine, with_a_secret_key
from onward.testing.executor import Executor, refuse_to_block_a_loop
from onward.testing.scratch import scratch_database
from onward.testing.shards import queues_for_shards
from onward.testing.shared_database import queue_in

T = TypeVar("T")

#: Time moves this much further than asked, since a job is due strictly after its time.
CLOCK_STEP = 2 * DATABASE_CLOCK_STEP
MAX_RUNS = 10_000
MAX_LISTED = 1_000_000
MAX_SHOWN = 20
LONG_ARGUMENTS = 2_000


class Harness:
    """Gives the app a new SQLite database, and runs its jobs only when the test says so.

    with Harness(app) as queue:
        sign_up("ada@example.com")
        queue.assert_enqueued(welcome, user_id=1)
        queue.drain()

    With `url`, the queue is made in that database instead, and removed afterwards.
    """

    #: Set it if `run_job` makes event loops of its own: calls a function with all its jobs on one.
    on_one_loop: Callable[[Callable[[], Any]], Any] | None = None

    def __init__(self, app: App, *, url: object = None) -> None:
        if not isinstance(app, App):
            raise InvalidArgument(f"Harness() takes an onward.App, not {app!r}")
        self.app = app
        self._url = url
        self._active: Engine | None = None

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            cleanup.enter_context(self.use_database())
            cleanup.enter_context(with_a_secret_key(self.app))
            self._executor = Executor()
            cleanup.callback(self._executor.close)
            self._active = Engine(self.app, self.run_job)
            cleanup.callback(self._active.lifespans.stop)
            cleanup.callback(self._active.reset_clock)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._active = None
        self._cleanup.close()

    def use_database(self) -> AbstractContextManager[None]:
        """Points the app at the test's database. Override it to choose another."""
        if self.app.shards:
            return queues_for_shards(self.app, self._url)
        return scratch_database(self.app) if self._url is None else queue_in(self.app, self._url)

    def run_job(self, job: Callable[[], Any]) -> BaseException | None:
        """Calls `job`, which may be async and returns what the task raised. For overriding."""
        raised: BaseException | None = self._executor.call(job)
        return raised

    def _in_lifespans(self, work: Callable[[], T]) -> T:
        """Lifespans last until the test ends, unless an async one would outlast its event loop."""
        __tracebackhide__ = True
        engine = self._engine
        if not (engine.has_async_lifespan and (self.on_one_loop or bridge.is_active())):
            return engine.in_lifespans(work)
        once = partial(engine.in_lifespans, work, then_stop=True)
        return self.on_one_loop(once) if self.on_one_loop else once()

    @property
    def _engine(self) -> Engine:
        if self._active is None:
            # The app would be pointing at its real database.
            raise InvalidState("a Harness works only inside its `with` block")
        return self._active

    @property
    def url(self) -> str:
        """The database. Keep the application's tables here too, and rollback is real."""
        return self._engine.url

    @property
    def urls(self) -> dict[str, str]:
        """Each shard's database, by its name. `url` is the first's."""
        return self._engine.urls

    @property
    def path(self) -> Path:
        """The database's file."""
        return Path(self._engine.file)

    @property
    def now(self) -> datetime:
        """The queue's time. Python's own clocks do not move with it."""
        return checks.moment(self._engine.now())

    def enqueued(self, task: Any = None, /, **args: Any) -> list[Job[Any]]:
        """The unfinished jobs, oldest first: all, or those of a task that have these arguments."""
        tasks = self._engine.tasks
        name = None if task is None else self.task_name(task)
        if args and name is None:
            raise InvalidArgument("name the task whose arguments these are")
        jobs = [
            job
            for state in State
            if not state.is_finished
            for job in self.app.jobs.list(state=state, task=name, limit=MAX_LISTED)
        ]
        if name is not None and args:
            signature = tasks[name].signature
            # With a misspelt name nothing would match, and a negative assertion would pass.
            for unknown in args.keys() - signature.parameters.keys():
                known = ", ".join(signature.parameters) or "nothing"
                raise InvalidArgument(f"{name}() has no argument {unknown!r}; it takes: {known}")
            listed, jobs = jobs, []
            # Popped, so that the large arguments of jobs that do not match are let go of.
            while listed:
                if args.items() <= signature.with_defaults((job := listed.pop()).args).items():
                    jobs.append(job)
        return sorted(jobs, key=lambda job: (job.shard and job.created_at, job.id))

    def assert_enqueued(self, task: Any, /, **args: Any) -> Job[Any]:
        """Exactly one unfinished job of the task has these arguments. Returns that job."""
        __tracebackhide__ = True
        jobs = self.enqueued(task, **args)
        if len(jobs) != 1:
            raise self._mismatch("one job", task, args, jobs)
        return jobs[0]

    def assert_not_enqueued(self, task: Any = None, /, **args: Any) -> None:
        """No unfinished job matches. With no task, the queue is empty."""
        __tracebackhide__ = True
        if jobs := self.enqueued(task, **args):
            raise self._mismatch("no job", task, args, jobs)

    def _mismatch(
        self, expected: str, task: Any, args: dict[str, Any], found: list[Job[Any]]
    ) -> AssertionError:
        wanted = "" if task is None else f" of {_call_text(self.task_name(task), args)}"
        jobs = self.enqueued()
        lines = [
            f"  {job.id} {job.state} {_call_text(job.task, _shown(job))}"
            for job in jobs[:MAX_SHOWN]
        ]
        more = [f"  and {len(jobs) - MAX_SHOWN} more"] if jobs[MAX_SHOWN:] else []
        contents = "\n".join(["holds:", *lines, *more]) if jobs else "is empty."
        return AssertionError(
            f"expected {expected}{wanted}, and found {len(found)}. The queue {contents}"
        )

    def task_name(self, task: Any) -> str:
        """The name of a task of this app. Override it to take other kinds of task."""
        name = task.name if isinstance(task, Task) else task
        if not isinstance(name, str) or name not in self._engine.tasks:
            known = ", ".join(sorted(self._engine.tasks)) or "none"
            raise InvalidArgument(f"{task!r} is not a task of this app; there are: {known}")
        return name

    def advance(self, by: Duration | datetime) -> None:
        """Move the queue's time forward, by so much or to an instant. It runs no job."""
        target = self._instant(by, "advance()")
        # Schedules count from when they are first seen.
        self._engine.maintain()
        self._move_to(target)

    def _instant(self, when: Duration | datetime, what: str) -> float:
        now = self._engine.now()
        if not isinstance(when, datetime):
            return now + checks.seconds(when, what)
        if (instant := checks.instant(when, what)) < now:
            raise InvalidArgument(f"time moves only forward, and the queue's is {self.now}")
        return instant

    def _move_to(self, instant: float) -> None:
        self._engine.shift_clock(max(instant - self._engine.now(), 0) + CLOCK_STEP)
        self._engine.maintain()

    def drain(
        self,
        *,
        over: Duration | datetime | None = None,
        queues: str | Iterable[str] | None = None,
        raise_errors: bool = True,
        crash: bool = False,
        max_runs: int = MAX_RUNS,
    ) -> list[Job[Any]]:
        """Run jobs, one at a time, until none could run now. Returns those that ran.

        The first error of a task is stored as a worker would store it, and then raised here.
        With `over`, that much time passes too, stopping at each delay, retry and tick on the way.
        With `crash`, the worker dies at each checkpoint at which a job has stored something new.
        """
        __tracebackhide__ = True
        refuse_to_block_a_loop("drain")
        chosen = queues if queues is None or isinstance(queues, str) else list(queues)
        end = None if over is None else self._instant(over, "over=")
        drain = partial(self._drain, end, chosen, raise_errors, crash, max_runs)
        return self._in_lifespans(drain)

    def _drain(
        self,
        end: float | None,
        chosen: str | list[str] | None,
        raise_errors: bool,
        crash: bool,
        max_runs: int,
    ) -> list[Job[Any]]:
        __tracebackhide__ = True
        ran: list[Job[Any]] = []
        self._engine.maintain()
        while True:
            began, count = self._engine.now(), len(ran)
            self._run_ready(chosen, raise_errors, crash, ran, max_runs)
            due_at = self._engine.next_event(after=began - CLOCK_STEP)
            if len(ran) > count:
                self._move_to(began)
            elif end is not None and began < end:
                self._move_to(min(due_at or end, end))
            else:
                return [self._refreshed(job) for job in {job.id: job for job in ran}.values()]

    def _run_ready(
        self,
        queues: str | list[str] | None,
        raise_errors: bool,
        crash: bool,
        ran: list[Job[Any]],
        max_runs: int,
    ) -> None:
        __tracebackhide__ = True
        failure = None
        with self._engine.worker(queues) as worker:
            while not failure and (run := worker.claim(list(self._engine.tasks))):
                jobs = list(filter(None, map(self._engine.job, run.job_ids)))
                stopping = run.stop_at(None, crash=True) if crash else None
                raised = self.run_job(run.execute)
                if stopping and stopping.has_stopped:
                    worker.crash()
                    raised = None
                else:
                    worker.finish(run)
                ran += map(self._refreshed, jobs)
                if raise_errors or isinstance(raised, KeyboardInterrupt):
                    failure = run.failure(raised)
                self._engine.shift_clock(run.yielded_for)
                if len(ran) > max_runs and not failure:
                    failure = AssertionError(
                        f"jobs were still coming after {max_runs:,} runs, the last being "
                        f"{run.label}; if that is right, raise max_runs="
                    )
        if failure:
            raise failure

    def _refreshed(self, job: Job[Any]) -> Job[Any]:
        """As it is now, or as it last was if retention or a hook has removed it."""
        return self._engine.job(job.id) or job

    def interrupt(self, task: Any = None, /, *, at: int = 1) -> Job[Any]:
        """Run the next job until its checkpoint number `at`, where its worker shuts down.

        A checkpoint is the end of a step or a wait, the moment before a wait parks the job, a
        `cursor.save` with no connection, or `job.checkpoint()`. They count from 1, in this run.
        """
        __tracebackhide__ = True
        refuse_to_block_a_loop("interrupt")
        return self._in_lifespans(partial(self._stop_at, task, at, crash=False))

    def crash(self, task: Any = None, /, *, at: int = 1) -> Job[Any]:
        """Like `interrupt`, but the worker dies there, and the job is rescued."""
        __tracebackhide__ = True
        refuse_to_block_a_loop("crash")
        return self._in_lifespans(partial(self._stop_at, task, at, crash=True))

    def _stop_at(self, task: Any, at: int, *, crash: bool) -> Job[Any]:
        __tracebackhide__ = True
        checks.integer(at, "at", least=1)
        tasks = list(self._engine.tasks) if task is None else [self.task_name(task)]
        self._move_to(self._engine.now())
        with self._engine.worker() as worker:
            if run := worker.claim(tasks):
                stopping = run.stop_at(at, crash=crash)
                raised = self.run_job(run.execute)
                if crash and stopping.has_stopped:
                    worker.crash()
                    return self.app.jobs.get(run.job_id)
                worker.finish(run)
        if run is None:
            raise self._mismatch("a job that can run now", task, {}, [])
        if failure := run.failure(raised):
            raise failure
        if stopping.checkpoints < at:
            raise AssertionError(
                f"{run.label} ended after {stopping.checkpoints} checkpoints, short of number {at}"
            )
        return self.app.jobs.get(run.job_id)

    aenqueued = twin(enqueued)
    aassert_enqueued = twin(assert_enqueued)
    aassert_not_enqueued = twin(assert_not_enqueued)
    aadvance = twin(advance)
    adrain = twin(drain)
    ainterrupt = twin(interrupt)
    acrash = twin(crash)


def _shown(job: Job[Any]) -> dict[str, Any]:
    short = job.short_args
    return short if len(str(short)) > LONG_ARGUMENTS else job.args


def _call_text(task: str, args: dict[str, Any]) -> str:
    return f"{task}({', '.join(f'{name}={value!r}' for name, value in args.items())})"
