"""How a process that a worker starts finds the worker's app again, and dies with that worker."""

import ctypes
import importlib
import os
import signal
import sys

import msgspec

from onward.client.core import Client, clients
from onward.errors import ConfigurationError

#: Set while such a process imports the app, whose module must not start a worker of its own.
IMPORTING = "ONWARD_IMPORTING"
_SET_PARENT_DEATH_SIGNAL = 1


class Origin(msgspec.Struct):
    path: list[str]
    imports: list[str]
    url: str
    schema: str

    @classmethod
    def of(cls, client: Client) -> "Origin":
        url = client.database.dialect.location.url
        return cls(
            [os.path.abspath(entry) for entry in sys.path], client.imports, url, client.schema
        )

    def find(self, module: str, task: str) -> Client:
        sys.path[:] = dict.fromkeys(self.path + sys.path)
        os.environ[IMPORTING] = "1"
        try:
            for name in [*self.imports, module]:
                importlib.import_module(name)
        finally:
            del os.environ[IMPORTING]
        for client in clients:
            if task in client.tasks:
                client.point_at(self.url, self.schema, client.direct_url)
                return client
        raise ConfigurationError(f"importing {module} does not define the task {task}")


def die_with_parent() -> None:
    """Where the kernel can see to it. Elsewhere a thread does, when its pipe to the parent ends."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"
