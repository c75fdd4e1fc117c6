"""A worker's signs of life: its row, its lock and its heartbeat."""

import logging
import os
import secrets
import socket
from dataclasses import replace
from functools import partial

from onward.client.client import Client
from onward.clock import monotonic
from onward.database import pool
from onward.database.dialect import LifeLock, Mode
from onward.database.notifier import MISSED
from onward.database.retry_policy import RetryPolicy
from onward.database.transaction import Transaction
from onward.engine import recorded_hooks, secret_keys, workers
from onward.engine.lifecycle import cancel, completion
from onward.engine.store import wakeups
from onward.errors import DatabaseUnavailable
from onward.worker.loop import Loop
from onward.worker.settings import Settings
from onward.workflows.run import Run, Stop

log = logging.getLogger("onward.worker")

BEATS_A_LEASE = 12
#: Cancellations are looked for, and progress is written, at least this often.
LONGEST_TICK = 1.0
#: A pooler in between rules out a life lock. It is tried again after this long.
POOLER_RECHECK = 300.0


class Heartbeat(Loop):
    role = "heartbeat"

    def __init__(
        self, client: Client, settings: Settings, context: str, held: set[Run], token: str | None
    ) -> None:
        super().__init__(context)
        self.id = 0
        self.stopping = False
        #: Whether the database was out of reach at the boot.
        self.waited_for_database = False
        self.beat_every = settings.lease / BEATS_A_LEASE
        self.tick = min(self.beat_every, LONGEST_TICK)
        # After an outage it must be back before the others take it for dead.
        longest_wait = min(self.retry_policy.longest_wait, self.beat_every / 2)
        self.retry_policy = replace(self.retry_policy, longest_wait=longest_wait, urgent=True)
        self._client = client
        self._settings = settings
        self._held = held
        self._token = token or secrets.token_hex(16)
        self._lock: LifeLock | None = None
        self._lock_again_at = 0.0
        self._beaten_at = 0.0
        #: What the last heartbeat said: whether it has its lock, and whether it is stopping.
        self._written = (False, False)
        self._confirmed = False

    def confirmed_id(self) -> int | None:
        """None while the worker cannot be sure that its claims still stand."""
        return self.id if self._confirmed else None

    def is_writing(self) -> bool:
        return monotonic() - self._beaten_at < self.beat_every + 2 * self.tick

    def on_signal(self, message: str) -> None:
        if message in (wakeups.CANCEL, MISSED):
            self.wake()

    def boot(self, retry_policy: RetryPolicy) -> None:
        try:
            self._register(replace(retry_policy, give_up_after=0))
        except DatabaseUnavailable:
            self.waited_for_database = True
            self._register(retry_policy)

    def _register(self, retry_policy: RetryPolicy) -> None:
        settings = self._settings
        registration = workers.Registration(
            settings.instance_id,
            socket.gethostname(),
            os.getpid(),
            settings.concurrency,
            settings.lease,
            self._token,
            settings.queues,
            sorted(self._client.tasks),
            list(self._client.keyring.keys),
        )

        def register(tx: Transaction) -> int:
            recorded_hooks.replace(tx, self._client.hook_names, self._client.tasks)
            secret_keys.pass_on_digest_key(tx, self._client.keyring)
            return workers.register(tx, registration)

        self.id = self._client.database.run(
            "register the worker", register, retry_policy=retry_policy
        )
        self.release_lock()
        self._lock_again_at = 0
        self._keep_lock()
        self._beat(retry_policy)

    def run_once(self) -> float:
        self._keep_lock()
        due = monotonic() - self._beaten_at >= self.beat_every
        changed = self._written != (self._lock is not None, self.stopping)
        if (due or changed or not self._confirmed) and not self._beat(self.retry_policy):
            self._register_again()
        self._sync_runs()
        return min(self.tick, self._beaten_at + self.beat_every - monotonic())

    def _keep_lock(self) -> None:
        if self._lock is not None and not self._lock.is_held():
            log.warning("worker %d has lost its lock, and checks its claims again", self.id)
            self._confirmed = False
            self.release_lock()
            self._give_back_unstarted()
        if self._lock is None and (began := monotonic()) >= self._lock_again_at:
            try:
                self._lock = self._client.database.dialect.take_life_lock(self.id)
            except Exception as error:
                log.debug("worker %d could not take its lock: %s", self.id, error)
                # A direct URL that hangs must leave most of the time to heartbeats.
                self._lock_again_at = began + 4 * (monotonic() - began)
                return
            if self._lock is None:
                self._lock_again_at = monotonic() + POOLER_RECHECK
            else:
                pool.life_locks.add(self._lock)

    def _give_back_unstarted(self) -> None:
        for run in list(self._held):
            run.start_by = 0

    def release_lock(self) -> None:
        lock, self._lock = self._lock, None
        if lock is not None:
            lock.release()

    def _beat(self, retry_policy: RetryPolicy) -> bool:
        state = has_lock, stopping = self._lock is not None, self.stopping
        beat = partial(workers.heartbeat, worker_id=self.id, has_lock=has_lock, stopping=stopping)
        # One statement, so that a worker which freezes here holds no lock on its own row.
        self._confirmed = self._client.database.run("heartbeat", beat, Mode.SINGLE, retry_policy)
        self._beaten_at, self._written = monotonic(), state
        return self._confirmed

    def _register_again(self) -> None:
        log.warning("worker %d was taken for dead; it stops its jobs and registers again", self.id)
        for run in list(self._held):
            run.ask_to_stop(Stop.LOST)
        self._register(self.retry_policy)

    def _sync_runs(self) -> None:
        runs = list(self._held)
        if not runs:
            return
        database = self._client.database
        if asked := database.read(
            "look for cancellations", cancel.asked_to_stop, self.retry_policy
        ):
            for run in runs:
                if (run.job.id, run.claim) in asked:
                    run.ask_to_stop(Stop.CANCEL)
        progress = {
            run: text for run in runs if (text := run.progress) and text != run.written_progress
        }
        if progress:
            reported = {(run.job.id, run.claim): text for run, text in progress.items()}
            database.run(
                "store progress",
                lambda tx: completion.set_progress(tx, reported),
                retry_policy=self.retry_policy,
            )
            for run, text in progress.items():
                run.written_progress = text
