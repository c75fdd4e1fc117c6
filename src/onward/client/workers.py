"""`app.workers`."""

import builtins

from onward.client.core import Client
from onward.database.bridge import twin
from onward.jobs import workers
from onward.jobs.workers import WorkerInfo


class Workers:
    def __init__(self, client: Client) -> None:
        self._client = client

    def list(self) -> builtins.list[WorkerInfo]:
        """The registered workers. A dead one stays until a live one has rescued its jobs."""
        return self._client.read("list workers", workers.list_all)

    alist = twin(list)
