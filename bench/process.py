"""A producer or a worker, seen from the harness."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import tempfile
import threading
from typing import Any, Self

from bench.environments import ROOT
from bench.errors import BenchError

_PATIENCE = 900  # seconds; the slowest peer's whole drain passes between two reports


class Process:
    """Lines of output that begin with `@` are reports. Standard error explains a failure."""

    def __init__(self, role: str, command: list[str], variables: dict[str, str]) -> None:
        self._role, self._command, self._variables = role, command, variables
        self._reports: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def __enter__(self) -> Self:
        self._log = tempfile.TemporaryFile("a+", errors="replace")
        self._child = subprocess.Popen(
            self._command,
            cwd=ROOT,
            env=os.environ | self._variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            start_new_session=True,
        )
        threading.Thread(target=self._listen, daemon=True).start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
        with contextlib.suppress(BrokenPipeError):
            self._child.stdin.close()
        self._log.close()

    def ask(self, command: str, *arguments: object) -> Any:
        """Have a producer carry out one of the commands of adapters/driver.py."""
        with contextlib.suppress(BrokenPipeError):  # next_report says why it exited
            print(json.dumps([command, *arguments]), file=self._child.stdin, flush=True)
        return self.next_report()

    def has_report(self) -> bool:
        return not self._reports.empty()

    def next_report(self, timeout: float = _PATIENCE) -> Any:
        """A producer's answer, or a worker's `[job number, moment it started]`."""
        try:
            report = self._reports.get(timeout=timeout)
        except queue.Empty:
            raise self.failure(f"reported nothing for {timeout:g} s") from None
        if report is None:
            raise self.failure("exited")
        return json.loads(report)

    def failure(self, what: str) -> BenchError:
        self._log.seek(0)
        return BenchError(f"the {self._role} {what}:\n{self._log.read()[-3000:]}")

    def _listen(self) -> None:
        with self._child.stdout as lines:
            for line in lines:
                if line.startswith("@"):
                    self._reports.put(line[1:])
        self._reports.put(None)
