"""How an isolated job's process finds its worker's app again."""

import importlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from onward.client.client import Client, clients
from onward.client.reports import Reports
from onward.client.task import Task
from onward.errors import ConfigurationError
from onward.events import Event
from onward.tasks.codec.keyring import checked_keys
from onward.tasks.definition import Definition
from onward.worker import logs
from onward.worker.isolation.registrations import Reference, Registrations

#: Set while such a process imports the app, whose module must not start a worker of its own.
IMPORTING = "ONWARD_IMPORTING"


class Bootstrap(msgspec.Struct):
    #: As bytes, since neither a path nor an argument need be valid Unicode.
    path: list[bytes]
    arguments: list[bytes]
    imports: list[str]
    task: str
    #: A module and a name in it for the app or one of its tasks, since apps may share task names.
    known_as: tuple[str, str] | None
    registrations: Registrations
    url: bytes
    #: The functions, if any, that give the worker its URL and its password.
    url_source: Reference | None
    password: Reference | None
    schema: str | None
    secret_keys: list[bytes]
    logs: tuple[int, bool] | None

    @classmethod
    def of(cls, client: Client, queue: Client, task: Definition, folder: str) -> "Bootstrap":
        """`queue` is the client of the job's shard, or else the app's own."""
        path = [*sys.path, *_import_root(task)]
        location = queue.database.dialect.location
        return cls(
            [os.fsencode(os.path.normpath(os.path.join(folder, entry))) for entry in path],
            [os.fsencode(argument) for argument in sys.argv],
            [*client.imports, task.module],
            task.name,
            _global_name(client, task),
            Registrations.of(client),
            os.fsencode(location.url),
            _reference(location.source),
            _reference(location.password),
            queue.schema,
            [os.fsencode(key.text) for key in client.keyring.keys.values()],
            logs.chosen,
        )

    def __repr__(self) -> str:
        # Without the keys and the URL, since error trackers send the variables of each frame.
        return f"<Bootstrap for {self.task}>"

    def find(self, shard: str | None, forward: Callable[[int, Event], None]) -> Client:
        sys.path[:] = dict.fromkeys([*map(os.fsdecode, self.path), *sys.path])
        sys.argv[:] = map(os.fsdecode, self.arguments)
        os.environ[IMPORTING] = "1"
        try:
            for name in self.imports:
                importlib.import_module(name)
            client = self._choose([client for client in clients if self.task in client.tasks])
            if shard is not None:
                client = self._shard(client, shard)
            self._point(client)
            client.keyring.keys = checked_keys(self.secret_keys, "secret_keys")
            self.registrations.apply(client, forward)
        finally:
            del os.environ[IMPORTING]
        if self.logs:
            logs.configure_logging(*self.logs)
        return client

    def _shard(self, client: Client, name: str) -> Client:
        if client.router is None:
            raise ConfigurationError(
                "its process would lack the worker's shards. Give those to the app when a module "
                "is imported, outside `if __name__ == '__main__':`"
            )
        return client.router.pinned(name, os.fsdecode(self.url))

    def _point(self, client: Client) -> None:
        if self.password not in (None, _reference(client.password)):
            raise ConfigurationError(
                "its process would lack the worker's password function. Give that to the app "
                "when a module is imported, outside `if __name__ == '__main__':`"
            )
        client.password = client.password if self.password else None
        if not self.url_source or self.url_source != _reference(client.url_source):
            client.point_at(os.fsdecode(self.url), self.schema, client.direct_url)
        else:
            client.point_at(client.url_source, self.schema, client.direct_url)

    def _choose(self, candidates: list[Client]) -> Client:
        if not candidates:
            raise ConfigurationError(
                f"importing {self.imports[-1]} does not define the task {self.task}. "
                "Move it to the top level"
            )
        if self.known_as:
            module, name = self.known_as
            named = _client_of(vars(sys.modules[module]).get(name))
            if named in candidates:
                return named
        return max(candidates, key=self._has_same_database) if candidates[1:] else candidates[0]

    def _has_same_database(self, client: Client) -> bool:
        with suppress(ConfigurationError):
            url = os.fsencode(client.database.dialect.location.url)
            return (url, client.schema) == (self.url, self.schema)
        return False


def _reference(function: object) -> Reference | None:
    return Reference.to(function) if function else None


def _global_name(client: Client, task: Definition) -> tuple[str, str] | None:
    # A script is loaded here under another name than it will be there.
    loaded_as = {name: name for name in client.imports} | {task.module: task.loaded_as}
    for module, here in loaded_as.items():
        for name, value in list(getattr(sys.modules.get(here), "__dict__", {}).items()):
            if _client_of(value) is client:
                return module, name
    return None


def _client_of(value: Any) -> Client | None:
    # Its type is asked, never the value itself, which may be a lazy proxy.
    return value._client if issubclass(type(value), (Reports, Task)) else None


def _import_root(task: Definition) -> list[str]:
    """A script inside a package, or a module loaded by its path, is not under `sys.path`."""
    file = getattr(sys.modules.get(task.loaded_as), "__file__", None)
    if not file:
        return []
    depth = task.module.count(".") + 1 + (os.path.basename(file) == "__init__.py")
    return [os.path.join(os.path.realpath(file), *[os.pardir] * depth)]
