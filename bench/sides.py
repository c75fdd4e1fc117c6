"""The queues that are compared. Each has an adapter of the same name, which holds its tuning."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.environments import Programs, node_environment, python_environment, this_environment


@dataclass(frozen=True)
class Side:
    name: str
    environment: Callable[[str], Programs]
    databases: tuple[str, ...]
    unfinished: str | None  # the FROM clause of the jobs that it has yet to finish
    handlers: tuple[str, ...] = ("async", "sync")

    def handler_for(self, wanted: str) -> str:
        """A queue with only one kind of handler uses it in every workload."""
        return wanted if wanted in self.handlers else self.handlers[0]


ONWARD = Side("onward", this_environment, ("postgres", "sqlite"), "onward_jobs")

PEERS = (
    Side("graphile", node_environment, ("postgres",), "graphile_worker._private_jobs", ("async",)),
    Side("pgqueuer", python_environment, ("postgres",), "pgqueuer"),
    Side(
        "procrastinate",
        python_environment,
        ("postgres",),
        "procrastinate_jobs WHERE status <> 'succeeded'",
    ),
    Side("huey", python_environment, ("sqlite",), "task", ("sync",)),
    Side("celery", python_environment, ("postgres", "sqlite"), None, ("sync",)),
)
