"""Turns an adapter into a program: a worker, or a producer that obeys the harness.

The producer reads a JSON line `[command, *arguments]` and answers with `@` and a JSON line. It
does its own timing, so the pipe is never on the clock. graphile.mjs speaks the same protocol.
"""

import asyncio
import json
import sys
import time

try:
    from uvloop import run
except ImportError:
    from asyncio import run


class Adapter:
    """One queue's way of doing each thing, at the best tuning known for it."""

    async def connect(self) -> None:
        """Runs first, in the producer and in the worker."""

    async def install(self) -> None:
        """Create the tables."""

    async def enqueue(self, number: int) -> None:
        raise NotImplementedError

    async def enqueue_many(self, numbers: range) -> None:
        for number in numbers:
            await self.enqueue(number)

    async def work(self) -> None:
        """Run jobs until killed."""
        raise NotImplementedError

    async def verify(self, count: int) -> None:
        """Raise unless the queue's records show `count` successes, if it keeps any."""


class Producer:
    """The commands."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.install = adapter.install
        self.verify = adapter.verify

    async def now(self) -> float:
        return time.monotonic()

    async def bulk(self, count: int, per_call: int) -> float:
        """Returns the seconds taken."""
        began = time.monotonic()
        for first in range(0, count, per_call):
            await self.adapter.enqueue_many(range(first, min(first + per_call, count)))
        return time.monotonic() - began

    async def single(self, count: int) -> float:
        """Returns the seconds taken."""
        began = time.monotonic()
        for number in range(count):
            await self.adapter.enqueue(number)
        return time.monotonic() - began

    async def paced(self, count: int, interval: float) -> list[float]:
        """Returns the moment at which each enqueue call began."""
        began, moments = time.monotonic(), []
        for number in range(count):
            await asyncio.sleep(max(0, began + number * interval - time.monotonic()))
            moments.append(time.monotonic())
            await self.adapter.enqueue(number)
        return moments


def main(adapter: Adapter) -> None:
    run(_serve(adapter, role=sys.argv[1]))


async def _serve(adapter: Adapter, role: str) -> None:
    await adapter.connect()
    if role == "work":
        return await adapter.work()
    producer = Producer(adapter)
    for line in sys.stdin:
        command, *arguments = json.loads(line)
        answer = await getattr(producer, command)(*arguments)
        print(f"@{json.dumps(answer)}", flush=True)
