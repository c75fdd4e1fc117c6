"""PgQueuer over asyncpg: batches of 1,000, and a pool for the worker."""

import asyncio

import asyncpg
from pgqueuer import AsyncpgDriver, AsyncpgPoolDriver, Queries, QueueManager

from bench.adapters import handlers
from bench.adapters.driver import Adapter, main


async def on_the_loop(job) -> None:
    await handlers.async_noop(int(job.payload))


async def on_a_thread(job) -> None:
    # PgQueuer takes only coroutines; this is what it recommends for blocking code.
    await asyncio.to_thread(handlers.sync_noop, int(job.payload))


class PgQueuer(Adapter):
    async def connect(self) -> None:
        self.queries = Queries(AsyncpgDriver(await asyncpg.connect(handlers.URL)))

    async def install(self) -> None:
        await self.queries.install()

    async def enqueue(self, number: int) -> None:
        await self.queries.enqueue("noop", b"%d" % number)

    async def enqueue_many(self, numbers: range) -> None:
        payloads = [b"%d" % number for number in numbers]
        await self.queries.enqueue(["noop"] * len(payloads), payloads, [0] * len(payloads))

    async def work(self) -> None:
        pool = await asyncpg.create_pool(handlers.URL, min_size=5, max_size=20)
        manager = QueueManager(Queries(AsyncpgPoolDriver(pool)))
        manager.entrypoint("noop")(on_a_thread if handlers.SYNC else on_the_loop)
        await manager.run(batch_size=1000)


if __name__ == "__main__":
    main(PgQueuer())
