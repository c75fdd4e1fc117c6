"""`app.workers`."""

import builtins

from onward.client.core import Client
from onward.database.bridge import twin
from onward.jobs import vitals, workers
from onward.jobs.vitals import WorkerStatus
from onward.jobs.workers import WorkerInfo


class Workers:
    def __init__(self, client: Client) -> None:
        self._client = client

    def list(self) -> builtins.list[WorkerInfo]:
        """The registered workers. A dead one stays until a live one has rescued its jobs."""
        return self._client.read("list workers", workers.list_all)

    def status(self) -> builtins.list[WorkerStatus]:
        """The same workers, each with whether it is alive and how many jobs it holds."""
        return self._client.read("list workers", vitals.roll_call)

    alist = twin(list)
    astatus = twin(status)
