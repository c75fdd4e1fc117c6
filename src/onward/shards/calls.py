"""How each public call of an App goes over the shards."""

from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import Any, Self

from msgspec.structs import replace

from onward.client.batch import Batch
from onward.client.batch_block import BatchBlock
from onward.client.batch_plan import checked_batch
from onward.client.enqueue import chunks_of
from onward.client.job import Job
from onward.database import bridge
from onward.engine import worker_deaths
from onward.formatting import counted
from onward.monitoring import worker_status
from onward.monitoring.worker_status import WorkerStatus
from onward.shards import changes, paging, reports
from onward.shards.request import Request
from onward.shards.shard import Shard, link_refused
from onward.tasks.call import Call


def _by_id(request: Request) -> Any:
    return request.on(request.selection.holder(request.subject))


def _on_the_first(request: Request) -> Any:
    selection = request.selection
    first = selection.router.first
    return request.on(selection.checked(first) if first.shard in selection.absent else first)


def _on_each(request: Request) -> None:
    request.selection.write(request.on)


def _change_many(request: Request) -> int:
    selection, connection = request.selection, request.arguments.get("connection")
    shard = request.confined()
    if connection is not None:
        shard = selection.checked(selection.router.destination([None], connection))
    if shard:
        return int(request.on(shard))
    return sum(selection.write(request.on, lambda some: f"It changed {counted(sum(some), 'job')}"))


def _migrate(request: Request) -> None:
    def migrate(shard: Shard) -> None:
        request.on(shard)
        shard.announce(before_a_job=False)

    request.selection.write(migrate, lambda _: "The tables are up to date")


def _enqueue_many(request: Request) -> list[Job[Any]]:
    router, given = request.selection.router, request.arguments
    chunks = list(chunks_of(router.layout.root, given["calls"]))
    default = request.selection.default
    return router.enqueue(chunks, given["connection"], given["after_commit"], default)


def _send(request: Request) -> Any:
    selection, call = request.selection, request.subject
    if not isinstance(call, Call):
        return _by_id(request)
    connection = request.arguments["connection"]
    shard = selection.router.destination([call.shard], connection, selection.default)
    return request.on(shard, job=replace(call, shard=None))


def _open_batch(request: Request) -> Any:
    router, given = request.selection.router, request.arguments
    key = None if given["shard"] is None else router.checked_key(given["shard"])
    parents = None if given["parent"] is None else router.holder(given["parent"])
    shard = router.destination([key], given["connection"], parents or request.selection.default)
    if parents not in (None, shard):
        raise link_refused(parents or shard, shard)
    shard.announce(before_a_job=True)
    return request.on(shard, shard=None)


class _Block(BatchBlock):
    """Finds its shard as it is entered, since an async connection can be asked only then."""

    def __init__(self, request: Request) -> None:
        first, given = request.selection.router.first, request.arguments
        blank = checked_batch(first, None, None, None, None, None)
        super().__init__(first, blank, given["connection"], given["after_commit"])
        self._request = request

    def __enter__(self) -> Self:
        block = _open_batch(self._request)
        self._client, self._plan = block._client, block._plan
        return super().__enter__()

    async def __aenter__(self) -> Self:
        return await bridge.call(self.__enter__)


def _stalled(request: Request) -> list[Batch]:
    return [batch for some in request.read() for batch in some][: request.arguments["limit"]]


def _totals(request: Request) -> list[Any]:
    batches = list(request.subject)
    holders = list(map(request.selection.holder, batches))
    found = {
        shard: iter(request.on(shard, batches=compress(batches, (it is shard for it in holders))))
        for shard in set(holders)
    }
    return [next(found[shard]) for shard in holders]


def _workers(request: Request) -> list[WorkerStatus]:
    read = partial(Shard.read, operation="list workers", work=worker_status.list_all)
    return reports.merged_workers(request.selection.read(read))


def _jobs_of_worker(request: Request) -> list[Job[Any]]:
    """On all of its shards, whichever of its ids is given."""
    worker_id = request.subject
    jobs = list(_by_id(request))
    for worker in _workers(request):
        if worker_id in worker.shards.values():
            for other in set(worker.shards.values()) - {worker_id}:
                jobs += request.on(request.selection.holder(other), worker_id=other)
    return sorted(jobs, key=lambda job: job.created_at)[: request.arguments["limit"]]


def _deaths(request: Request) -> list[Any]:
    deaths = [death for some in request.read() for death in some]
    return sorted(deaths, key=lambda it: it.found_at, reverse=True)[: worker_deaths.KEPT]


def _alike(how: Callable[[Request], Any], names: str) -> dict[str, Callable[[Request], Any]]:
    return dict.fromkeys(names.split(), how)


#: By the attribute of the app that has them. Those of "" are the app's own.
CALLS: dict[str, dict[str, Callable[[Request], Any]]] = {
    "": {
        "enqueue_many": _enqueue_many,
        "batch": _Block,
        "migrate": _migrate,
        "maintain": _on_each,
        "explain": _by_id,
        "stored_format": lambda request: min(request.read()),
        "recorded_hooks": lambda request: set().union(*request.read()),
        "secret_keys": reports.secret_keys,
        "status": reports.status,
        "health": reports.health,
        "activity": reports.activity,
        "task_stats": reports.stats_by_task,
    },
    "jobs": {
        **_alike(_by_id, "get cancel retry delete"),
        **_alike(_change_many, "retry_many cancel_many delete_many"),
        "send": _send,
        "list": partial(paging.newest, tables=paging.JOBS),
        "search": paging.search,
        "count": lambda request: sum(request.read()),
        "failures": reports.failures,
    },
    "batches": {
        **_alike(_by_id, "get seal cancel delete"),
        "open": _open_batch,
        "list": partial(paging.newest, tables=paging.BATCHES),
        "stalled": _stalled,
        "totals": _totals,
    },
    "changes": {
        "plan": changes.plan,
        "plan_batch": changes.plan_batch,
        "get": changes.get,
        "apply": changes.apply,
    },
    "queues": {
        **_alike(_on_each, "pause resume"),
        "paused": lambda request: sorted(set().union(*request.read())),
    },
    "schedules": _alike(_on_the_first, "add remove pause resume run get list"),
    "workers": {
        "list": lambda request: [worker.info for worker in _workers(request)],
        "status": _workers,
        "jobs": _jobs_of_worker,
        "deaths": _deaths,
    },
}
