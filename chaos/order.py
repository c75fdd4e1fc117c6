"""One order of a producer: its random choices, its tickets, and the noting of its transactions."""

import itertools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random
from typing import Any, TypeVar

from chaos import shop
from chaos.record import Answer, Offer, Promise, note
from chaos.tasks import async_work, work
from onward import Call, DatabaseUnavailable, Job, OutcomeUnknown

T = TypeVar("T")


class _RolledBack(Exception):
    pass


class Order:
    def __init__(self, seed: int, number: int) -> None:
        self.random = Random(f"{seed}/{number}")
        self._tickets = (f"{number}.{n}" for n in itertools.count())
        self._url = os.environ["ONWARD_URL"]
        #: What the next transaction is to store.
        self.offer = Offer(self.ticket())

    def ticket(self) -> str:
        return next(self._tickets)

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def promise(self, **terms: Any) -> str:
        self.offer.promises.append(Promise(ticket := self.ticket(), **terms))
        return ticket

    def promise_fallible(self, failing: float, **terms: Any) -> tuple[str, int]:
        """A ticket, and how often to fail: for good in the share `failing`, once in as many."""
        failures = 2 if self.chance(failing) else int(self.chance(failing))
        fate = "fails" if failures == 2 else "succeeds"
        return self.promise(fate=fate, attempt=min(failures + 1, 2), **terms), failures

    def plain(
        self,
        *,
        failing: float = 0,
        seconds: float = 0,
        using: dict[str, Any] | None = None,
        **terms: Any,
    ) -> Call:
        """A sync or async job."""
        ticket, failures = self.promise_fallible(failing, **terms)
        task = work if self.chance(0.5) else async_work
        return (task.using(**using) if using else task).bind(ticket, seconds, failures)

    def place(self, store: Callable[[], T]) -> T | None:
        """Note the offer, store it and note the answer. None unless it is surely stored."""
        offer, self.offer = self.offer, Offer(self.ticket())
        offer.at = time.time()
        note(offer)
        try:
            stored = store()
        except (_RolledBack, DatabaseUnavailable):
            note(Answer(offer.order, stored=False))
            return None
        except (OutcomeUnknown, shop.driver_error(self._url)):
            return None
        note(Answer(offer.order, True, stored.id if isinstance(stored, Job) else None))
        return stored

    def place_either_way(self, store: Callable[[Any], T], *, commit: bool = True) -> T | None:
        """Like `place`, and now and then in the application's own transaction."""
        joined = not commit or self.chance(0.1)

        def within() -> T:
            with self._transaction(commit) as connection:
                return store(connection)

        return self.place(within if joined else lambda: store(None))

    @contextmanager
    def _transaction(self, commit: bool) -> Iterator[Any]:
        with shop.transaction(self._url) as connection:
            yield connection
            if not commit:
                connection.rollback()
                raise _RolledBack
