"""Celery on a Redis that keeps nothing on disk: one job at a time, with deep prefetch."""

import hashlib
import os
import subprocess
import tempfile
import time

from celery import Celery as App

from bench.adapters import handlers
from bench.adapters.driver import Adapter, main
from bench.adapters.handlers import SHAPE

SOCKET = f"{tempfile.gettempdir()}/bench-{hashlib.md5(handlers.URL.encode()).hexdigest()}"
REDIS = f"redis+socket://{SOCKET}"
app = App(broker=REDIS, backend=REDIS if SHAPE.results else None)
app.conf.worker_prefetch_multiplier = 1000
noop = app.task(name="noop")(handlers.sync_job)


class Celery(Adapter):
    async def install(self) -> None:
        # It is in the producer's process group, and ends with it.
        command = ["redis-server", "--port", "0", "--unixsocket", SOCKET, "--save", ""]
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        while not os.path.exists(SOCKET) and server.poll() is None:
            time.sleep(0.01)

    def enqueue_blocking(self, number: int) -> None:
        noop.delay(number)

    async def call(self, number: int) -> None:
        noop.delay(number).get()

    async def work(self) -> None:
        quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        pool = "prefork" if SHAPE.isolated else "solo"
        concurrency = f"--concurrency={SHAPE.concurrency or 1}"
        app.worker_main(["--quiet", "worker", f"--pool={pool}", concurrency, *quiet])


if __name__ == "__main__":
    main(Celery())
