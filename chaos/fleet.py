"""The places where producers and workers run. Each keeps one process, life after life."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import msgspec

from chaos import record, shop
from chaos.record import Misbehaved, Record, Signalled
from chaos.settings import Settings, is_proxied
from rig import Proxy, wait_until

ROOT = Path(__file__).parent.parent
CONCURRENCY = 64
GRACE = 0.5
PATIENCE = 60


class Slot:
    def __init__(
        self, role: str, number: int, command: list[str], url: str, folder: Path, log: Record
    ) -> None:
        self.role = role
        self.name = f"{role}{number}"
        self.proxy = Proxy(url) if is_proxied(number) and not shop.is_sqlite(url) else None
        self._command = command
        self._url = url
        self._folder = folder
        self._record = log
        self._lives: dict[str, subprocess.Popen[bytes]] = {}
        self._terminated: dict[str, float] = {}
        self._instance_id = self.name
        self._exits = ExitStack()
        # A process dies with the thread that started it, so this one lasts as long as the slot.
        self._parent = self._exits.enter_context(ThreadPoolExecutor(1))

    @classmethod
    def worker(cls, number: int, settings: Settings, url: str, folder: Path, log: Record) -> Self:
        app = "chaos.unfenced:app" if settings.unfenced else "chaos.tasks:app"
        options = f"--lease={settings.lease}", f"--grace={GRACE}", f"--concurrency={CONCURRENCY}"
        return cls("worker", number, ["onward", "worker", app, *options], url, folder, log)

    @classmethod
    def producer(cls, number: int, settings: Settings, url: str, folder: Path, log: Record) -> Self:
        command = ["chaos.producer", str(number), msgspec.json.encode(settings).decode()]
        return cls("producer", number, command, url, folder, log)

    def __enter__(self) -> Self:
        if self.proxy:
            self._url = self._exits.enter_context(self.proxy).url
        self.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        for life, process in self._lives.items():
            if process.poll() is None:
                self._record.note(Signalled(life, process.pid))
                process.kill()
                process.wait()
        self._exits.close()

    def start(self, *, namesake: bool = True) -> None:
        self._life = life = f"{self.name}.{len(self._lives)}"
        if not namesake:
            self._instance_id = life
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("ONWARD_")}
        with (self._folder / f"{life}.log").open("wb") as output:
            self._process = self._lives[life] = self._parent.submit(
                subprocess.Popen,
                [sys.executable, "-m", *self._command],
                cwd=ROOT,
                env={
                    **inherited,
                    "ONWARD_URL": self._url,
                    "ONWARD_INSTANCE_ID": self._instance_id,
                    record.FOLDER: str(self._folder),
                    record.LIFE: life,
                    record.DIRECTOR: str(os.getpid()),
                },
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            ).result()

    def wait_until_up(self) -> None:
        up = self._folder / f"{self._life}.up"
        wait_until(lambda: up.exists() or self.has_exited(), PATIENCE, f"{self._life} to start")

    @property
    def pid(self) -> int:
        return self._process.pid

    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def freeze(self) -> None:
        self._process.send_signal(signal.SIGSTOP)
        # The signal takes a moment to reach every thread.
        with suppress(ChildProcessError):
            if hasattr(os, "waitid"):
                os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def thaw(self) -> None:
        self._process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self._end(signal.SIGKILL)
        self._process.wait()

    def terminate(self) -> None:
        """Ask the process to stop, and do not wait for it."""
        if self._end(signal.SIGTERM):
            self._terminated[self._life] = time.monotonic()

    def _end(self, number: signal.Signals) -> bool:
        if self.has_exited():
            self._complain(self._life, f"exited unasked, with status {self._process.returncode}")
            return False
        self._record.note(Signalled(self._life, self._process.pid))
        self._process.send_signal(number)
        return True

    def wait_for_the_terminated(self) -> None:
        for life, asked_at in self._terminated.items():
            try:
                if status := self._lives[life].wait(asked_at + PATIENCE - time.monotonic()):
                    self._complain(life, f"answered SIGTERM with status {status}")
            except subprocess.TimeoutExpired:
                self._complain(life, f"was still there {PATIENCE} s after SIGTERM")

    def _complain(self, life: str, how: str) -> None:
        self._record.note(Misbehaved(life, how))
