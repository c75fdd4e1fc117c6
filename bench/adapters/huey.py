"""Huey on SQLite: synchronous=FULL like Onward, no results, one thread polling every 10 ms."""

from huey import SqliteHuey

from bench.adapters import handlers
from bench.adapters.driver import Adapter, main

queue = SqliteHuey(filename=handlers.URL.removeprefix("sqlite:///"), fsync=True, results=False)
noop = queue.task()(handlers.sync_noop)


class Huey(Adapter):
    async def enqueue(self, number: int) -> None:
        noop(number)

    async def work(self) -> None:
        queue.create_consumer(workers=1, initial_delay=0.01, max_delay=0.01).run()


if __name__ == "__main__":
    main(Huey())
