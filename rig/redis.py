"""A throwaway Redis, for the benchmarks' peers."""

import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path

from rig.daemon import Daemon
from rig.server import Server


class Redis(Server):
    """On a Unix socket. With `durable` it syncs each write before it answers."""

    def __init__(self, durable: bool, env: Mapping[str, str] | None = None) -> None:
        self._durable, self._env = durable, env

    @property
    def url(self) -> str:
        return f"redis+socket://{self._socket}"

    def empty(self) -> None:
        if (reply := self._send("FLUSHALL")) != "OK":
            raise RuntimeError(f"Redis could not be emptied: {reply}")

    @property
    def _socket(self) -> Path:
        return self._daemon.directory / "redis.sock"

    def _new_daemon(self) -> Daemon:
        return Daemon("redis", abort_signal=signal.SIGKILL, env=self._env)

    def _command(self) -> list[str | Path]:
        syncing = ["--appendonly", "yes", "--appendfsync", "always"] if self._durable else []
        return ["redis-server", "--port", "0", "--unixsocket", self._socket, "--save", "", *syncing]

    def _is_ready(self) -> bool:
        return self._send("PING") == "PONG"

    def _send(self, command: str) -> str:
        done = subprocess.run(["redis-cli", "-s", self._socket, command], capture_output=True)
        return (done.stdout + done.stderr).decode().strip()
