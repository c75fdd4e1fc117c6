"""The kinds of orders, and how many of each a run has."""

import math
import time
from collections.abc import Callable
from random import Random
from typing import Any

from chaos import tasks
from chaos.order import Order
from chaos.settings import PAUSED_QUEUE, Settings
from chaos.tasks import app
from onward import Batch, Call

BULK = 100
FAILING_MEMBERS = 0.04


def bulk(order: Order) -> None:
    using = {"queue": order.random.choice(["default", "default", "bulk", PAUSED_QUEUE])}
    calls = [order.plain(failing=0.002, using=using) for _ in range(BULK)]
    order.place_either_way(lambda connection: app.enqueue_many(calls, connection=connection))


def rolled_back(order: Order) -> None:
    if order.chance(0.5):
        order.place_either_way(_whole_batch(order), commit=False)
    else:
        calls = [order.plain() for _ in range(3)]
        order.place_either_way(lambda tx: app.enqueue_many(calls, connection=tx), commit=False)


def delayed(order: Order) -> None:
    delay = order.random.uniform(0.05, 2)
    using = {"delay": delay, "priority": order.random.randint(-2, 2)}
    _enqueue(order, order.plain(failing=0.1, using=using, not_before=time.time() + delay))


def snoozing(order: Order) -> None:
    _enqueue(order, tasks.snooze.bind(order.promise(attempt=1), time.time() + 1))


def slow(order: Order) -> None:
    _enqueue(order, tasks.linger.bind(order.promise(attempt=1), order.random.uniform(1, 2.5)))


def at_most_once(order: Order) -> None:
    _enqueue(order, tasks.charge.bind(order.promise(fate="once"), order.random.uniform(0, 0.6)))


def resumable(order: Order) -> None:
    items = order.random.randint(5, 15)
    _enqueue(order, tasks.backfill.bind(order.promise(effects=items), items, 0.2))


def self_completing(order: Order) -> None:
    _enqueue(order, tasks.settle.bind(order.promise(effects=1), order.random.uniform(0, 2)))


def limited(order: Order) -> None:
    """Failures and cancellations must pass a slot on, as successes do."""
    pick = order.random
    calls = {}
    for _ in range(10):
        ticket, failures = order.promise_fallible(0.05)
        user, survey, seconds = pick.randrange(12), pick.randrange(4), pick.uniform(0, 0.15)
        calls[ticket] = tasks.respond.bind(ticket, user, survey, seconds, failures)
    if (jobs := _enqueue(order, *calls.values())) and order.chance(0.5):
        _cancel(order, *pick.choice(list(zip(calls, jobs, strict=True))))


def rated(order: Order) -> None:
    count = tasks.MAILS * 3 // 2
    _enqueue(order, *(tasks.mail.bind(order.promise(attempt=1)) for _ in range(count)))


def unique(order: Order) -> None:
    key = f"account{order.random.randrange(3)}"
    ticket, seconds = order.promise(fate="unique", key=key), order.random.uniform(0, 0.4)
    order.place_either_way(lambda tx: tasks.sync.using(connection=tx).enqueue(ticket, key, seconds))


def debounced(order: Order) -> None:
    key = f"document{order.random.randrange(3)}"
    ticket, seconds = order.promise(fate="debounce", key=key), order.random.uniform(0, 0.4)
    order.place(lambda: tasks.index.enqueue(ticket, key, seconds))


def dependants(order: Order) -> None:
    """Each job waits for one or two earlier ones, which may be ending just then."""
    stored: dict[str, Any] = {}
    for _ in range(4):
        parents = order.random.sample(list(stored), min(len(stored), order.random.randint(1, 2)))
        using = {"after": [stored[ticket] for ticket in parents]}
        call = order.plain(failing=0.05, seconds=0.005, using=using, after=tuple(parents))
        ticket = order.offer.promises[-1].ticket
        if not (jobs := _enqueue(order, call)):
            return
        stored[ticket] = jobs[0]
    if order.chance(0.2):
        _cancel(order, *order.random.choice(list(stored.items())))


def whole_batch(order: Order) -> None:
    store = _whole_batch(order)
    [name] = order.offer.batches
    batch = order.place_either_way(store)
    if batch is not None and order.chance(0.2):
        _enqueue(order, order.plain(using={"after": batch}, after=(name,)))


def open_batch(order: Order, parent: Batch | None = None, parent_name: str | None = None) -> None:
    """Filled over several commits, while its first members are already ending."""
    name = order.ticket()
    order.offer.batches[name] = parent_name
    batch = order.place(lambda: app.batches.open(name=name, parent=parent, **_callbacks(name)))
    if batch is None:
        return
    for _ in range(order.random.randint(0, 3)):
        if order.chance(0.3):
            order.place_either_way(_whole_batch(order, batch, name))
        elif parent is None and order.chance(0.1):
            open_batch(order, batch, name)
        else:
            _add_members(order, batch, name)
    if order.chance(0.15):
        call = order.plain(seconds=0.05, batch=name)
        ticket = order.offer.promises[-1].ticket
        if job := order.place(lambda: batch.add(call)):
            _cancel(order, ticket, job)
    order.offer.seals.append(name)
    order.place(batch.seal)


def _enqueue(order: Order, *calls: Call) -> Any:
    return order.place(lambda: app.enqueue_many(calls))


def _cancel(order: Order, ticket: str, job: Any) -> None:
    order.offer.cancels.append(ticket)
    order.place(lambda: app.jobs.cancel(job.id))


def _callbacks(name: str) -> dict[str, Any]:
    return {
        f"on_{when}": tasks.callback.bind(f"{name}:{when}")
        for when in ("success", "failure", "finish")
    }


def _members(order: Order, name: str) -> list[Call]:
    calls = [
        order.plain(failing=FAILING_MEMBERS, seconds=order.random.choice([0, 0, 0.01]), batch=name)
        for _ in range(order.random.randint(0, 8))
    ]
    if order.chance(0.1):
        children = [order.promise(batch=name) for _ in range(3)]
        calls.append(tasks.fan_out.bind(order.promise(batch=name), children))
    return calls


def _add_members(order: Order, batch: Batch, name: str) -> None:
    calls = _members(order, name)
    order.place_either_way(lambda connection: batch.add(calls, connection=connection))


def _whole_batch(
    order: Order, parent: Batch | None = None, parent_name: str | None = None
) -> Callable[[Any], Batch]:
    name = order.ticket()
    order.offer.batches[name] = parent_name
    order.offer.seals.append(name)
    calls = _members(order, name)

    def store(connection: Any) -> Batch:
        with app.batch(name=name, parent=parent, connection=connection, **_callbacks(name)) as new:
            new.add(calls)
        return new

    return store


_EACH_SECOND = {
    rolled_back: 1,
    delayed: 3,
    snoozing: 1,
    slow: 3,
    at_most_once: 2,
    resumable: 1.5,
    self_completing: 2,
    limited: 1.5,
    rated: 0.15,
    unique: 6,
    debounced: 6,
    dependants: 1.5,
}


def plan(settings: Settings) -> list[Callable[[Order], None]]:
    counts: dict[Callable[[Order], None], float] = {
        bulk: settings.jobs / BULK,
        whole_batch: settings.batches * 0.75,
        open_batch: settings.batches * 0.25,
        **{kind: rate * settings.seconds for kind, rate in _EACH_SECOND.items()},
    }
    orders = [kind for kind, count in counts.items() for _ in range(math.ceil(count))]
    Random(settings.seed).shuffle(orders)
    return orders
