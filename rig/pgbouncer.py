"""A throwaway PgBouncer in transaction mode."""

import os
import shutil
import signal
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from rig.daemon import LOOPBACK, Daemon
from rig.postgres import Postgres
from rig.server import Server

_SETTINGS = {
    "listen_addr": LOOPBACK,
    "unix_socket_dir": "",
    "auth_type": "any",
    "pool_mode": "transaction",
    "max_client_conn": 300,
    "server_login_retry": 1,
    # Hand each transaction to a different backend, so that reliance on a session shows at once.
    "server_round_robin": 1,
}


def find_pgbouncer() -> Path | None:
    """The `pgbouncer` program. Debian puts it where only root's PATH looks."""
    found = shutil.which("pgbouncer", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    return Path(found) if found else None


class PgBouncer(Server):
    """A pooler in front of every database of `postgres`."""

    def __init__(self, postgres: Postgres, settings: Mapping[str, object] | None = None) -> None:
        self.postgres = postgres
        self.settings = {**_SETTINGS, **(settings or {})}

    def url_for(self, database_url: str) -> str:
        """The URL that reaches the same database through the pooler."""
        return urlsplit(database_url)._replace(netloc=f"postgres@{LOOPBACK}:{self.port}").geturl()

    def _new_daemon(self) -> Daemon:
        return Daemon("pgbouncer", abort_signal=signal.SIGKILL)

    def _command(self) -> list[str | Path]:
        program = find_pgbouncer()
        if program is None:
            raise RuntimeError("pgbouncer is not installed")
        return [program, self._write_configuration()]

    def _is_ready(self) -> bool:
        return "process up" in self.log()

    def _write_configuration(self) -> Path:
        lines = [
            "[databases]",
            f"* = host={LOOPBACK} port={self.postgres.port} user=postgres",
            "[pgbouncer]",
            f"listen_port = {self.port}",
            *(f"{name} = {value}" for name, value in self.settings.items()),
        ]
        path = self._daemon.directory / "pgbouncer.ini"
        path.write_text("\n".join(lines) + "\n")
        path.chmod(0o644)
        return path
