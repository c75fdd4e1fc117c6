"""Procrastinate over psycopg: 30 jobs at once on a pool of 10."""

import logging

from procrastinate import App, PsycopgConnector

from bench.adapters import handlers
from bench.adapters.driver import Adapter, main

logging.getLogger("procrastinate").setLevel(logging.ERROR)
app = App(connector=PsycopgConnector(conninfo=handlers.URL, max_size=10))
noop = app.task(name="noop")(handlers.noop)


class Procrastinate(Adapter):
    async def connect(self) -> None:
        await app.open_async()

    async def install(self) -> None:
        await app.schema_manager.apply_schema_async()

    async def enqueue(self, number: int) -> None:
        await noop.defer_async(number=number)

    async def enqueue_many(self, numbers: range) -> None:
        await noop.batch_defer_async(*({"number": number} for number in numbers))

    async def work(self) -> None:
        await app.run_worker_async(concurrency=30)


if __name__ == "__main__":
    main(Procrastinate())
