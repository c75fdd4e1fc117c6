"""The program of an isolated job's process. The worker's side is in `pool`."""

import asyncio
import inspect
import os
import pickle
import queue
import signal
import sys
import threading
from collections.abc import Callable
from contextvars import Context
from multiprocessing.connection import Connection
from typing import Any

import msgspec
from msgspec.structs import replace

from onward.client.client import Client
from onward.clock import monotonic
from onward.engine.lifecycle.outcomes import Cause, Outcome
from onward.errors import ConfigurationError
from onward.events import Event
from onward.worker.execution import execute, execute_async
from onward.worker.failures import describe
from onward.worker.isolation.process_state import ProcessState
from onward.worker.isolation.protocol import (
    POLL_EVERY,
    Emitted,
    Ended,
    Progressed,
    Reply,
    Request,
    RunJob,
    Started,
    Unavailable,
)
from onward.worker.lifespans import Lifespans
from onward.worker.recycling import memory_in_use
from onward.worker.subprocesses import die_with_parent, flush_each_line, flush_output, handle_signal
from onward.workflows.bulk_call import BulkCall
from onward.workflows.run import Run, Stop

_read_request = msgspec.msgpack.Decoder(Request).decode


class Runner:
    _state: ProcessState
    _requests: "queue.SimpleQueue[RunJob | None]"

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._sending = threading.RLock()
        self._clients: dict[tuple[str, str | None], Client] = {}
        # With a factory it does not become the default loop, which a sync task might close.
        self._loop = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._lifespans = Lifespans(self._call)
        self._run: Run | None = None
        self._busy = False
        self._shutting_down = False

    def serve(self) -> None:
        # The app is imported before there is a second thread, which gevent's patching requires.
        request = msgspec.msgpack.decode(self._pipe.recv_bytes(), type=RunJob)
        client = self._load(request)
        self._requests = queue.SimpleQueue()
        self._busy = True
        while self._pipe.poll():
            self._receive()
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            while True:
                reply = self._run_job(client, request) if isinstance(client, Client) else client
                flush_output()
                with self._sending:
                    self._run, self._busy = None, False
                    self._send(reply)
                if (following := self._requests.get()) is None:
                    return
                request, client = following, self._load(following)
        finally:
            self._lifespans.stop()
            self._loop.close()

    def _call(self, function: Callable[[], Any]) -> object:
        return self._loop.run(function()) if inspect.iscoroutinefunction(function) else function()

    def _load(self, request: RunJob) -> Client | Unavailable:
        if (bootstrap := request.bootstrap) is None:
            return self._clients[request.job.task, request.shard]
        try:
            client = bootstrap.find(request.shard, self._forward)
            self._lifespans.start(client)
        except (Exception, SystemExit) as error:
            reason, details = map(_encodable, describe(error, error))
            return Unavailable(reason, details, isinstance(error, ConfigurationError))
        self._clients[request.job.task, request.shard] = client
        self._state = ProcessState(self._loop.get_loop(), bootstrap.imports[-1].partition(".")[0])
        return client

    def _run_job(self, client: Client, request: RunJob) -> Ended:
        job = request.job
        definition = client.tasks[job.task]
        if self._shutting_down:
            return Ended(outcome=Outcome(Cause.GIVEN_BACK))
        self._send(Started())
        run = Run(client, definition, job, request.claim, request.queue, 0, True, monotonic())
        if request.jobs:
            run = BulkCall([replace(run, job=it, claim=claim) for it, claim in request.jobs]).run
        self._run = run
        if self._shutting_down:
            run.ask_to_stop(Stop.SHUTDOWN)
        if definition.is_async:
            self._loop.run(execute_async(run), context=Context())
        else:
            Context().run(execute, run)
        reusable = self._state.restore() and not self._lifespans.lost
        reply = Ended(jobs=list(map(_ended, run.bulk.settle()))) if run.bulk else _ended(run)
        return replace(reply, reusable=reusable, memory=memory_in_use())

    def _forward(self, listener: int, event: Event) -> None:
        self._send(Emitted(pickle.dumps(event), listener))

    def _send(self, reply: Reply) -> None:
        with self._sending:
            self._pipe.send_bytes(msgspec.msgpack.encode(reply))

    def _receive(self) -> None:
        if isinstance(request := _read_request(self._pipe.recv_bytes()), RunJob):
            self._busy = True
            self._requests.put(request)
        else:
            self._shutting_down = True
            if run := self._run:
                run.ask_to_stop(Stop.SHUTDOWN)

    def _listen(self) -> None:
        try:
            while True:
                if self._pipe.poll(POLL_EVERY if self._busy else None):
                    self._receive()
                else:
                    self._pass_on_progress()
        except BaseException:
            # The worker is gone or can no longer be heard, and its jobs will be someone else's.
            if self._busy:
                os.killpg(0, signal.SIGKILL)
            self._requests.put(None)

    def _pass_on_progress(self) -> None:
        with self._sending:
            if (run := self._run) and run.progress and run.progress != run.written_progress:
                run.written_progress = run.progress
                self._send(Progressed(run.progress))


def _ended(run: Run) -> Ended:
    if outcome := run.outcome:
        outcome.message, outcome.traceback = map(_encodable, (outcome.message, outcome.traceback))
    return Ended(run.result, run.completed, run.progress, outcome)


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


if __name__ == "__main__":
    die_with_parent()
    flush_each_line()
    # Service managers signal every process. When to stop is for the worker to say.
    handle_signal(signal.SIGTERM, lambda: None)
    os.set_inheritable(int(sys.argv[1]), False)
    Runner(Connection(int(sys.argv[1]))).serve()
