"""A throwaway MySQL or MariaDB server, made from the machine's own binaries."""

import getpass
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from rig.daemon import LOOPBACK, Daemon
from rig.server import DatabaseServer

_SETTINGS = {"bind-address": LOOPBACK, "max-connections": 300, "max-allowed-packet": "64M"}
# With a file for each table, making and dropping tables is most of a short test's time.
_NOT_DURABLE = {
    "innodb-flush-method": "nosync",
    "innodb-doublewrite": "OFF",
    "innodb-file-per-table": "OFF",
    "innodb-stats-persistent": "OFF",
    "performance-schema": "OFF",
}
_STOP_SIGNALS = {"fast": signal.SIGTERM, "immediate": signal.SIGKILL}


def find_mysqld() -> Path | None:
    """The server's program. ONWARD_TEST_MYSQLD overrides the search."""
    if chosen := os.environ.get("ONWARD_TEST_MYSQLD"):
        if not shutil.which(chosen):
            raise RuntimeError(f"ONWARD_TEST_MYSQLD is {chosen}, which is not a program")
        return Path(chosen).resolve()
    path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/libexec"])
    found = shutil.which("mariadbd", path=path) or shutil.which("mysqld", path=path)
    return Path(found).resolve() if found else None


def _memory() -> Path | None:
    """Each change to a table's definition is synced, whatever the settings say."""
    folder = Path("/dev/shm")
    return folder if folder.is_dir() and shutil.disk_usage(folder).free > 2e9 else None


def arguments_of(url: str) -> dict[str, Any]:
    """For the `connect` of any driver."""
    parts = urlsplit(url)
    return {
        "host": parts.hostname,
        "port": parts.port,
        "user": parts.username,
        "password": unquote(parts.password or ""),
        "database": parts.path[1:],
    }


def connect(url: str, **options: Any) -> Any:
    """A connection of PyMySQL that also has `execute`, as those of psycopg and sqlite3 do."""
    import pymysql  # here, so that other runs can import the rig without the extra

    class Cursor(pymysql.cursors.Cursor):
        def fetchall(self) -> Any:
            return list(super().fetchall())

    class Connection(pymysql.Connection):
        def execute(self, statement: str, values: Any = None) -> Any:
            cursor = self.cursor(Cursor)
            cursor.execute(statement, values or None)
            return cursor

        def __exit__(self, kind: object, *details: object) -> None:
            if self.open and kind is None:
                self.commit()
            self.close()

        def close(self) -> None:
            if self.open:
                super().close()

    return Connection(**arguments_of(url) | {"ssl_disabled": True} | options)


class MySQL(DatabaseServer):
    """A server on a free loopback port."""

    STOP_SIGNALS = _STOP_SIGNALS

    def __init__(
        self,
        durable: bool = False,
        settings: Mapping[str, object] | None = None,
        under: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        program = find_mysqld()
        if program is None:
            raise RuntimeError("no MySQL or MariaDB found: install one or set ONWARD_TEST_MYSQLD")
        super().__init__(under or (None if durable else _memory()), env)
        self._program = program
        self.version = subprocess.check_output([program, "--no-defaults", "--version"], text=True)
        self.is_mariadb = "MariaDB" in self.version
        self.settings: dict[str, object] = {**_SETTINGS, **({} if durable else _NOT_DURABLE)}
        if self.is_mariadb:
            self.settings |= {} if durable else {"debug-no-sync": "ON"}
        else:
            # PyMySQL takes TLS where it is offered, and a handshake costs more than a short test.
            self.settings |= {"mysqlx": "OFF", "tls-version": ""}
            self.settings |= (
                {} if durable else {"disable-log-bin": None, "innodb-log-writer-threads": 0}
            )
        self.settings |= settings or {}

    def _new_daemon(self) -> Daemon:
        # As root, it can read a program that is installed in root's home.
        return Daemon(
            "mysql", abort_signal=signal.SIGKILL, under=self._under, env=self._env, may_be_root=True
        )

    def _initialize(self) -> None:
        self.data = self._daemon.directory / "data"
        self.socket = self._daemon.directory / "socket"
        self._daemon.run(self._initialization())

    @property
    def url(self) -> str:
        """The administrative database."""
        return self._url_of("mysql")

    def create_database(self) -> str:
        """Make an empty database and return its URL."""
        name = next(self._names)
        with closing(connect(self.url)) as connection:
            connection.execute(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
        return self._url_of(name)

    def other_databases(self) -> list[str]:
        """Those that are neither the server's own nor made by `create_database`."""
        own = "mysql", "sys", "information_schema", "performance_schema"
        with closing(connect(self.url)) as connection:
            names = [name for (name,) in connection.execute("SHOW DATABASES").fetchall()]
        return [name for name in names if name not in own and not name.startswith("scratch_")]

    def drop_database(self, url: str) -> None:
        """Drop a database, whoever is still connected to it."""
        self.drop_named(urlsplit(url).path[1:])

    def drop_named(self, name: str) -> None:
        with closing(connect(self.url)) as connection:
            for session, _, _, database, *_ in connection.execute("SHOW PROCESSLIST").fetchall():
                if database == name:
                    with suppress(connection.OperationalError):  # It has just ended.
                        connection.execute(f"KILL {session}")
            connection.execute(f"DROP DATABASE IF EXISTS `{name.replace('`', '``')}`")

    def _initialization(self) -> list[str | Path]:
        quickly = ["--innodb-flush-method=nosync", "--innodb-doublewrite=OFF"]
        if not self.is_mariadb:
            return [self._program, *self._places(), "--initialize-insecure", *quickly]
        script = self._program.parent.parent / "bin" / "mariadb-install-db"
        root = "--auth-root-authentication-method=normal"
        return [script, *self._places(), root, "--skip-test-db", "--debug-no-sync", *quickly]

    def _places(self) -> list[str]:
        # A server that starts deletes the temporary tables in its tmpdir, whoever's they are.
        return [
            "--no-defaults",
            f"--user={getpass.getuser()}",
            f"--datadir={self.data}",
            f"--tmpdir={self._daemon.directory}",
        ]

    def _command(self) -> list[str | Path]:
        settings = {**self.settings, "port": self.port, "socket": self.socket}
        options = [
            f"--{name}" if value is None else f"--{name}={value}"
            for name, value in settings.items()
        ]
        return [self._program, *self._places(), *options]

    def _is_ready(self) -> bool:
        import pymysql

        # The socket is bound after the port, and cannot lead to a rival for that.
        try:
            connect(self.url, unix_socket=str(self.socket)).close()
        except pymysql.OperationalError:
            return False
        return True

    def _url_of(self, database: str) -> str:
        return f"mysql://root@{LOOPBACK}:{self.port}/{database}"
