"""A throwaway PostgreSQL cluster, made from the machine's own binaries."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from rig.daemon import LOOPBACK, Daemon
from rig.server import DatabaseServer

_USUAL_PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
)
_SETTINGS = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "max_connections": 300,
    # So that plain SQL in tests and checks finds Onward's tables without their schema.
    "search_path": "public,onward",
}
_NOT_DURABLE = {"fsync": "off", "full_page_writes": "off"}
_STOP_SIGNALS = {"smart": signal.SIGTERM, "fast": signal.SIGINT, "immediate": signal.SIGQUIT}


def find_binaries() -> Path | None:
    """The directory that holds `initdb` and `postgres`. ONWARD_TEST_PG_BIN overrides the search."""
    if chosen := os.environ.get("ONWARD_TEST_PG_BIN"):
        if not _holds_server(Path(chosen)):
            raise RuntimeError(f"ONWARD_TEST_PG_BIN is {chosen}, which lacks initdb or postgres")
        return Path(chosen).resolve()
    return next(filter(_holds_server, _candidates()), None)


def _candidates() -> Iterator[Path]:
    if initdb := shutil.which("initdb"):
        yield Path(initdb).resolve().parent
    if pg_config := shutil.which("pg_config"):
        answer = subprocess.run([pg_config, "--bindir"], capture_output=True, text=True)
        if answer.returncode == 0:
            yield Path(answer.stdout.strip())
    installed = (path for pattern in _USUAL_PLACES for path in Path("/").glob(pattern))
    yield from sorted(installed, key=_version, reverse=True)


def _version(directory: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", str(directory))]


def _holds_server(directory: Path) -> bool:
    return all(os.access(directory / name, os.X_OK) for name in ("initdb", "postgres"))


class Postgres(DatabaseServer):
    """A cluster on a free loopback port.

    with Postgres() as postgres:
        app = App(postgres.create_database())
    """

    STOP_SIGNALS = _STOP_SIGNALS

    def __init__(
        self,
        durable: bool = False,
        settings: Mapping[str, object] | None = None,
        under: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(under, env)
        self.settings = {**_SETTINGS, **({} if durable else _NOT_DURABLE), **(settings or {})}

    def _new_daemon(self) -> Daemon:
        binaries = find_binaries()
        if binaries is None:
            raise RuntimeError("no PostgreSQL server found: install one or set ONWARD_TEST_PG_BIN")
        self.binaries = binaries
        return Daemon("postgres", abort_signal=signal.SIGQUIT, under=self._under, env=self._env)

    def _initialize(self) -> None:
        self._data = self._daemon.directory / "data"
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        self._daemon.run([self.binaries / "initdb", *options, "--no-sync", self._data])

    @property
    def url(self) -> str:
        """The administrative database."""
        return self._url_of("postgres")

    def create_database(self) -> str:
        """Make an empty database and return its URL."""
        name = next(self._names)
        self._administer(f"CREATE DATABASE {name} TEMPLATE template0")
        return self._url_of(name)

    def drop_database(self, url: str) -> None:
        """Drop a database, whoever is still connected to it."""
        self._administer(f'DROP DATABASE IF EXISTS "{urlsplit(url).path[1:]}" WITH (FORCE)')

    def require_password(self, role: str) -> None:
        """Others are still trusted. It takes a moment, as the server reloads its files."""
        rules = self._data / "pg_hba.conf"
        rules.write_text(f"host all {role} all scram-sha-256\n{rules.read_text()}")
        self._administer("SELECT pg_reload_conf()")

    def _command(self) -> list[str | Path]:
        settings = {**self.settings, "port": self.port}
        options = [f"--{name}={value}" for name, value in settings.items()]
        return [self.binaries / "postgres", "-D", self._data, *options]

    def _is_ready(self) -> bool:
        # pg_ctl reads the same line. A connection attempt might reach a rival for the port.
        try:
            lines = (self._data / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return False
        return len(lines) >= 8 and lines[7].strip() == "ready"

    def _url_of(self, database: str) -> str:
        return f"postgresql://postgres@{LOOPBACK}:{self.port}/{database}"

    def _administer(self, statement: str) -> None:
        import psycopg  # here, so that SQLite-only runs can import the rig without the extra

        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(statement.encode())
