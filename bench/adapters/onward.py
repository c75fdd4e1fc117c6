"""Onward, at its defaults. Its worker is the real `onward worker`, pointed at `app`."""

from bench.adapters import handlers
from bench.adapters.driver import Adapter, main
from onward import App

app = App(handlers.URL)
noop = app.task(name="noop")(handlers.noop)


class Onward(Adapter):
    async def install(self) -> None:
        app.migrate()

    async def enqueue(self, number: int) -> None:
        noop.enqueue(number)

    async def enqueue_many(self, numbers: range) -> None:
        app.enqueue_many(noop.bind(number) for number in numbers)

    async def verify(self, count: int) -> None:
        if (succeeded := app.jobs.count(state="succeeded")) != count:
            raise AssertionError(f"the history holds {succeeded} succeeded jobs, not {count}")


if __name__ == "__main__":
    main(Onward())
