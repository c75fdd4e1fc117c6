"""Runs jobs in processes of their own, which can be killed. A process serves job after job."""

import logging
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress
from multiprocessing.connection import Pipe

import msgspec

from onward.client.client import Client
from onward.clock import monotonic
from onward.engine.lifecycle.outcomes import Cause, Outcome
from onward.events import Events
from onward.worker.failures import postpone, stopped
from onward.worker.isolation.bootstrap import Bootstrap
from onward.worker.isolation.protocol import (
    POLL_EVERY,
    Emitted,
    Ended,
    Progressed,
    Reply,
    RunJob,
    Shutdown,
    Started,
    Unavailable,
)
from onward.worker.isolation.registrations import everything_registered
from onward.worker.loop import Loop
from onward.worker.settings import Settings
from onward.worker.subprocesses import describe_exit
from onward.workflows.run import Run, Stop

log = logging.getLogger("onward.job")

TIME_TO_EXIT = 1.0
TIME_TO_END_LIFESPANS = 5.0
LONGEST_IDLE = 30.0
#: Without `max_memory`, a process is replaced once it has grown by this much, and by half.
MOST_GROWTH = 256 * 2**20
_read_reply = msgspec.msgpack.Decoder(Reply).decode


class RunnerPool(Loop):
    """Slots call `execute`. Its own thread ends the processes that have been idle for long."""

    role = "isolation"

    def __init__(self, client: Client, settings: Settings, context: str) -> None:
        super().__init__(context)
        self._client = client
        self._settings = settings
        #: Each idle process and when it became idle, the earliest first.
        self._idle: dict[_Runner, float] = {}
        # Importing again would repeat whatever an unguarded script does, such as enqueueing.
        self._unavailable: dict[str, Unavailable] = {}
        # As they are before any job on a thread has changed them.
        self._environment = dict(os.environ)
        self._folder = os.sep
        with suppress(FileNotFoundError):
            self._folder = os.getcwd()

    def execute(self, run: Run) -> bool:
        """False if the run was isolated only because of past crashes, and cannot be."""
        reply = self._unavailable.get(run.job.task) or self._serve(run)
        if isinstance(reply, Ended):
            jobs = zip(run.bulk.runs, reply.jobs, strict=False) if run.bulk else ()
            for each, its in [(run, reply), *jobs]:
                each.result, each.completed, each.outcome = its.result, its.completed, its.outcome
                run.progress = its.progress
        elif isinstance(reply, Unavailable):
            if reply.permanent:
                self._unavailable[run.job.task] = reply
            if not run.definition.isolated:
                return False
            run.outcome = _without_a_process(run, reply)
        return True

    def _serve(self, run: Run) -> Ended | Unavailable | None:
        """None if it has set the run's outcome itself."""
        try:
            runner = self._take()
        except (OSError, MemoryError) as error:
            postpone(run, "a process", error)
            return None
        jobs = [(it.job, it.claim) for it in run.bulk.runs] if run.bulk else []
        try:
            bootstrap = self._bootstrap_for(runner, run)
            request = RunJob(bootstrap, run.job, run.claim, run.queue, jobs, run.client.shard)
            reply = runner.serve(run, request)
        except BaseException:
            # The job may be released only once its code has stopped.
            runner.end()
            raise
        if not isinstance(reply, Ended) or runner.killed:
            status = runner.end()
            if reply is None:
                run.outcome = _after_death(run, runner, status)
        # Jobs with past crashes are rare, and each idle process holds a copy of the application.
        elif reply.reusable and run.definition.isolated and not self._is_spent(runner, run, reply):
            self._idle[runner] = monotonic()
        else:
            self._retire([runner])
        return reply

    def _bootstrap_for(self, runner: "_Runner", run: Run) -> Bootstrap | None:
        """Making one takes longer than a short job, so it is sent only if it has changed."""
        registered, key = everything_registered(self._client), (run.job.task, run.client.shard)
        if runner.bootstrapped.get(key) == registered:
            return None
        runner.bootstrapped[key] = registered
        return Bootstrap.of(self._client, run.client, run.definition, self._folder)

    def _is_spent(self, runner: "_Runner", run: Run, reply: Ended) -> bool:
        # What a task loads on its first run, such as a model, is no leak.
        if not runner.jobs[run.job.task]:
            runner.usual_memory += reply.memory - runner.memory
        runner.memory = reply.memory
        runner.jobs[run.job.task] += 1
        usual, settings = runner.usual_memory, self._settings
        most = settings.max_memory or usual + max(MOST_GROWTH, usual // 2)
        return reply.memory > most or runner.jobs.total() == settings.max_jobs

    def _take(self) -> "_Runner":
        while True:
            try:
                runner = self._idle.popitem()[0]
            except KeyError:
                # A deploy may have removed the folder.
                folder = self._folder if os.path.isdir(self._folder) else None
                return _Runner(folder, self._environment)
            if runner.process.poll() is None:
                return runner
            runner.end()

    def run_once(self) -> float:
        self._retire_idle(monotonic() - LONGEST_IDLE)
        return min(self._idle.copy().values(), default=monotonic()) + LONGEST_IDLE - monotonic()

    def close(self) -> None:
        self.stop()
        self._retire_idle(math.inf)
        self.join(TIME_TO_END_LIFESPANS)

    def _retire_idle(self, before: float) -> None:
        old = [runner for runner, since in self._idle.copy().items() if since <= before]
        # A slot may have taken one meanwhile.
        self._retire([runner for runner in old if self._idle.pop(runner, None)])

    def _retire(self, runners: "list[_Runner]") -> None:
        for runner in runners:
            runner.pipe.close()
        deadline = monotonic() + (TIME_TO_END_LIFESPANS if self._client.lifespans else TIME_TO_EXIT)
        for runner in runners:
            with suppress(subprocess.TimeoutExpired):
                runner.process.wait(deadline - monotonic())
            runner.end()


def _without_a_process(run: Run, reply: Unavailable) -> Outcome:
    message = f"the job's process could not start: {reply.reason}"
    if reply.permanent:
        message = f"the task cannot run isolated: {reply.reason}, or pass isolated=False"
    log.error("%s: %s", run.label, message)
    retry = None if reply.permanent else run.retry.backoff
    return Outcome(Cause.ERROR, message, reply.traceback, retry)


def _after_death(run: Run, runner: "_Runner", status: int) -> Outcome:
    if run.stop and not runner.started:
        return Outcome(Cause.GIVEN_BACK)
    if runner.killed:
        return stopped(run)
    message = f"the job's process crashed: it {describe_exit(status)}"
    log.error("%s: %s", run.label, message)
    return Outcome(Cause.RUNNER_DIED, message)


class _Runner:
    def __init__(self, folder: str | None, environment: dict[str, str]) -> None:
        self.pipe, theirs = Pipe()
        with theirs:
            # gevent's sockets are never blocking.
            for end in self.pipe, theirs:
                os.set_blocking(end.fileno(), True)
            # A group of its own keeps Ctrl+C from it, and lets a kill reach what it has started.
            self.process = subprocess.Popen(
                [sys.executable, "-m", "onward.worker.isolation.runner", str(theirs.fileno())],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.killed = self.started = False
        self.jobs: Counter[str] = Counter()
        #: By task and shard, what the app had registered when the process last got a bootstrap.
        self.bootstrapped: dict[tuple[str, str | None], list[object]] = {}
        self.memory = self.usual_memory = 0
        self._lock = threading.Lock()
        self._run: Run | None = None

    def serve(self, run: Run, request: RunJob) -> Ended | Unavailable | None:
        """None if the process has died."""
        self.started = False
        try:
            self.pipe.send_bytes(msgspec.msgpack.encode(request))
            self._run, run.interrupt = run, self._interrupt
            if run.stop:
                self._interrupt(run)
            return self._follow(run)
        except (EOFError, OSError):
            return None
        finally:
            with self._lock:
                self._run = run.interrupt = None

    def _follow(self, run: Run) -> Ended | Unavailable | None:
        deadline = math.inf
        while True:
            if monotonic() >= deadline:
                deadline = math.inf
                run.ask_to_stop(Stop.TIMEOUT)
            # A process that it forked may keep the pipe open after its death.
            if not self.pipe.poll(max(min(deadline - monotonic(), POLL_EVERY), 0)):
                if self.process.poll() is not None and not self.pipe.poll():
                    return None
                continue
            reply: Reply = _read_reply(self.pipe.recv_bytes())
            if isinstance(reply, Started):
                # Starting a process and importing the app are not the job's time.
                self.started = True
                run.started = run.began = monotonic()
                for each in run.bulk.runs if run.bulk else ():
                    each.began = run.began
                deadline = run.started + (run.definition.timeout or math.inf)
            elif isinstance(reply, Progressed):
                run.progress = reply.progress
            elif isinstance(reply, Emitted):
                event, events = pickle.loads(reply.event), Events()
                events.listen(event.name, run.client.events.heard[event.name][reply.listener])
                events.emit(event)
            else:
                return reply

    def _interrupt(self, run: Run) -> None:
        with self._lock, suppress(OSError):
            if self._run is not run:
                return
            if run.stop is Stop.SHUTDOWN:
                self.pipe.send_bytes(msgspec.msgpack.encode(Shutdown()))
            else:
                self.killed = True
                os.killpg(self.process.pid, signal.SIGKILL)

    def end(self) -> int:
        with suppress(OSError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.pipe.close()
        return self.process.wait()
