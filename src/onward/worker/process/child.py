"""The process that runs a worker program's jobs."""

import _thread
import gc
import json
import logging
import math
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from onward.client.client import Client
from onward.clock import monotonic
from onward.errors import DatabaseUnavailable, OnwardError
from onward.maintenance import rescue
from onward.worker import logs
from onward.worker.consumer import SHUTDOWN_POLICY
from onward.worker.process import protocol
from onward.worker.subprocesses import die_with_parent, flush_each_line, flush_output, handle_signal
from onward.worker.worker import Worker

log = logging.getLogger("onward.worker")

#: A dead child's last transaction may hold its rows for a moment more.
RESCUE_TRIES, RESCUE_PAUSE = 5, 0.05
#: CPython's own, which the command line raises in order to import faster.
GC_THRESHOLD = 2000 if sys.version_info >= (3, 13) else 700


def run(
    make_worker: Callable[[], Worker],
    assignment: str | None,
    log_level: int,
    log_json: bool,
    before_overlap: Callable[[], object],
) -> int:
    if assignment is None:
        return _run_alone(_load(make_worker, log_level, log_json))
    assigned = protocol.Assignment(*json.loads(assignment))
    os.set_inheritable(assigned.socket, False)
    die_with_parent()
    if assigned.rescue_only:
        # A further signal was meant for the jobs, which have ended.
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, signal.SIG_IGN)
    worker = _load(make_worker, log_level, log_json)
    if assigned.rescue_only:
        _rescue(worker, assigned.dead)
    else:
        _run_supervised(worker, assigned, before_overlap)
    return 0


def _load(make_worker: Callable[[], Worker], log_level: int, log_json: bool) -> Worker:
    flush_each_line()
    thresholds = gc.get_threshold()
    with logs.around_import(log_level, log_json):
        worker = make_worker()
    if gc.get_threshold() == thresholds and thresholds[0] > GC_THRESHOLD:
        gc.set_threshold(GC_THRESHOLD)
    return worker


def _run_alone(worker: Worker) -> int:
    signals = iter([False])
    before = _on_signals(lambda: worker.ask_to_stop(hurry=next(signals, True)))
    try:
        if _register(worker, None):
            worker._begin()
            worker.wait()
    finally:
        worker.stop()
        for number, handler in before.items():
            signal.signal(number, handler)
    return int(worker._unfit)


def _run_supervised(
    worker: Worker, assigned: protocol.Assignment, before_overlap: Callable[[], object]
) -> None:
    # What the app has imported will never be garbage, so collections need not look at it.
    gc.freeze()
    channel = socket.socket(fileno=assigned.socket)
    # Ctrl+C and service managers signal the supervisor too, and only it counts the signals.
    _on_signals(worker.ask_to_stop)
    threading.Thread(target=_listen, args=[channel, worker], daemon=True).start()
    worker._supervised = True
    if not _register(worker, assigned.token):
        return
    _rescue(worker, assigned.dead)
    try:
        worker._begin(lambda: protocol.send(channel, protocol.STARTED, worker.settings.grace))
    except BaseException:
        worker.stop()
        raise
    retired = _work(worker, channel, before_overlap)
    must_be_replaced = worker._unfit or retired
    # Only the end of the process stops a thread, and its job may be released only after that.
    if is_clean := worker.stop():
        protocol.send(channel, protocol.STOPPED, worker.settings.burst and not must_be_replaced)
    # An ordinary exit waits for threads that jobs have left, and so would delay the replacement.
    if worker._unfit or not is_clean:
        logging.shutdown()
        flush_output()
        os._exit(0)


def _work(worker: Worker, channel: socket.socket, before_overlap: Callable[[], object]) -> bool:
    """Returns once it is to stop. True if that is for `max_jobs` or `max_memory`."""
    recycler, slots = worker._recycler, worker._slots
    # A stop ends the wait at once. Only recycling and bursts need to be polled for often.
    every = 0.1 if recycler or worker.settings.burst else 0.5
    worker._wait_until(lambda: recycler is not None and recycler.due_since < math.inf, every)
    if recycler is None or recycler.due_since == math.inf:
        return False
    # Its jobs take as long as they need. After the grace, free slots no longer wait for them.
    overlap_at = recycler.due_since + worker.settings.grace
    while not (worker._is_idle() or worker._stop_asked.wait(0.01)):
        if monotonic() > overlap_at and slots.free:
            overlap_at = math.inf
            before_overlap()
            protocol.send(channel, protocol.RETIRING, True)
    protocol.send(channel, protocol.RETIRING, overlap_at == math.inf)
    return True


def _register(worker: Worker, token: str | None) -> bool:
    """False if it was told to stop while it waited for the database."""
    try:
        worker._boot(token, wait_for_database=not worker.settings.burst)
    except DatabaseUnavailable:
        if not worker._stop_asked.is_set():
            raise
        return False
    return True


def _on_signals(stop: Callable[[], None]) -> dict[int, "signal._HANDLER"]:
    """Returns the handlers that it replaces."""

    def handle() -> None:
        # On another thread, since the interrupted code may hold a lock that stopping needs. Not
        # with `Thread.start`, which waits, and under gevent a handler must not.
        with suppress(RuntimeError):
            _thread.start_new_thread(stop, ())

    return {number: handle_signal(number, handle) for number in (signal.SIGTERM, signal.SIGINT)}


def _listen(channel: socket.socket, worker: Worker) -> None:
    try:
        for kind, value in map(json.loads, channel.makefile("rb")):
            if kind == protocol.STOP:
                worker.ask_to_stop(hurry=value)
            else:
                _rescue(worker, value)
    finally:
        # The supervisor is gone, or this process could no longer be told to stop.
        os._exit(1)


def _rescue(worker: Worker, dead: dict[str, str]) -> None:
    if dead:
        worker._in_each_database(lambda client: _rescue_in(client, dead))


def _rescue_in(client: Client, dead: dict[str, str]) -> None:
    try:
        for _ in range(RESCUE_TRIES):
            workers = client.database.read("find a worker", rescue.registered, SHUTDOWN_POLICY)
            removed = [
                rescue.remove_dead(client, it, f"its process {dead[it.ticket]}", SHUTDOWN_POLICY)
                for it in workers
                if it.ticket in dead
            ]
            if all(removed) and rescue.rescue_orphans(client, SHUTDOWN_POLICY):
                return
            time.sleep(RESCUE_PAUSE)
    except OnwardError as error:
        log.warning("the jobs of a dead worker process will be rescued later: %s", error)
