"""What the throwaway servers have in common."""

import itertools
import signal
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Self

from rig.daemon import Daemon


class Server(ABC):
    """It runs for as long as its `with` block lasts."""

    def __enter__(self) -> Self:
        self._daemon = self._new_daemon()
        try:
            self._initialize()
            self.start()
        except BaseException:
            self._daemon.close()
            raise
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._daemon.close()

    @property
    def port(self) -> int:
        return self._daemon.port

    @property
    def pid(self) -> int:
        return self._daemon.pid

    def start(self) -> None:
        """Start it, on the port that it had before, and wait until it takes connections."""
        self._daemon.start(self._command, self._is_ready)

    def log(self) -> str:
        """All that it has logged."""
        return self._daemon.log()

    @abstractmethod
    def _new_daemon(self) -> Daemon: ...

    def _initialize(self) -> None:  # noqa: B027
        """Make the files that its first start needs."""

    @abstractmethod
    def _command(self) -> list[str | Path]: ...

    @abstractmethod
    def _is_ready(self) -> bool: ...


class DatabaseServer(Server):
    """Without `durable` nothing is synced to disk. Commits still survive `stop("immediate")`."""

    #: By the modes of `stop`.
    STOP_SIGNALS: ClassVar[Mapping[str, signal.Signals]]

    def __init__(self, under: Path | None, env: Mapping[str, str] | None) -> None:
        self._under, self._env = under, env
        self._names = map("scratch_{}".format, itertools.count(1))

    def stop(self, mode: str = "fast") -> None:
        """The modes are pg_ctl's; "immediate" is a crash."""
        self._daemon.stop(self.STOP_SIGNALS[mode])

    def restart(self, mode: str = "fast") -> None:
        self.stop(mode)
        self.start()
