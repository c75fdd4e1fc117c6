"""Which shard a new job goes to, and which one an id is on."""

from collections.abc import Collection, Iterable
from contextvars import ContextVar
from typing import Any

from msgspec.structs import replace

from onward import batch_scope
from onward.client.batch_snapshot import BatchSnapshot
from onward.client.client import Client
from onward.client.enqueue import checked_calls, enqueue
from onward.client.framework import FrameworkClient
from onward.client.hooks.transaction import HookTransaction
from onward.client.job import Job
from onward.client.job_ids import reference_of
from onward.database import bridge
from onward.errors import InvalidArgument
from onward.shards.connections import Finder
from onward.shards.layout import Layout
from onward.shards.record import SPAN
from onward.shards.shard import Shard, link_refused
from onward.tasks.call import Call, ShardKey
from onward.workflows.run import current


class Router:
    def __init__(self, layout: Layout) -> None:
        self.use(layout)

    def use(self, layout: Layout) -> None:
        self.layout = layout
        self._finder = Finder(layout)

    @property
    def first(self) -> Shard:
        return self.layout.first

    def close(self) -> None:
        for shard in self.layout.known:
            shard.close()

    def pinned(self, name: str, url: str) -> Shard:
        return self.layout.pinned(name, url)

    def checked_key(self, given: Any) -> ShardKey:
        return self.layout.checked_key(given)

    def holder(self, given: Any) -> Shard | None:
        """The shard of a job, a batch or a worker, by handle or id. None for an id of no shard."""
        if isinstance(given, Job | BatchSnapshot):
            return self._own(given._client) or self.layout.at(given.id // SPAN)
        return self.layout.at(reference_of(given, "an id")[0] // SPAN)

    def holder_of_parents(self, parents: Iterable[Any]) -> Shard:
        first, *others = dict.fromkeys(filter(None, map(self.holder, parents))) or [self.first]
        if others:
            raise link_refused(first, others[0])
        return first

    def enqueue(
        self,
        chunks: list[list[Call]],
        connection: Any,
        after_commit: Any,
        default: Shard | None = None,
    ) -> list[Job[Any]]:
        if not chunks:
            return []
        keys = {call.shard for chunk in chunks for call in chunk}
        shard = self.destination(keys, connection, default)
        if (block := self._block()) not in (None, shard):
            raise link_refused(block or shard, shard)
        if keys != {None}:
            chunks = [[replace(call, shard=None) for call in chunk] for chunk in chunks]
        chunks = [checked_calls(shard, chunk) for chunk in chunks]
        shard.announce(before_a_job=True)
        return enqueue(shard, chunks, connection, after_commit)

    def destination(
        self, keys: Collection[ShardKey | None], connection: Any, default: Shard | None = None
    ) -> Shard:
        """For calls that name these shards. None stands for one that names none."""
        shards = self.layout.locate([key for key in keys if key])
        if connection is not None:
            found = self._finder.shard_of(connection)
            for other in shards - {found}:
                # Shards may share a database, in schemas of their own.
                if other.shown != found.shown:
                    raise InvalidArgument(
                        f"shard= names {other.shard!r}, and this connection is to "
                        f"{found.shard!r}; a job can commit only on its transaction's shard"
                    )
            shards = shards or {found}
        elif None in keys:
            shards.add(self._ambient(default))
        if len(shards) > 1:
            names = " and ".join(sorted(repr(shard.shard) for shard in shards))
            raise InvalidArgument(
                f"these calls are for the shards {names}, so they cannot be stored all or none; "
                "enqueue those of each shard by themselves"
            )
        return shards.pop()

    def _ambient(self, default: Shard | None) -> Shard:
        """For a call that names no shard: that of whatever it is made inside, the nearest first."""
        hook = HookTransaction.running()
        if shard := default or self._block() or (hook and self._own(hook._tx.context)):
            return shard
        for router, key in chosen.get():
            if router is self:
                return self.layout.locate([key]).pop()
        run = current.get(None)
        usual = (run and self._own(run.client)) or self.first
        if not isinstance(first := self.first, FrameworkClient):
            return usual
        if bridge.is_active():
            in_transaction = bridge.wait(first.framework.run_sync(self._in_transaction))
        else:
            in_transaction = self._in_transaction()
        if len(in_transaction) > 1:
            names = " and ".join(repr(shard.shard) for shard in in_transaction)
            raise InvalidArgument(
                f"transactions are open on the shards {names}, and a job can commit with only "
                "one; choose it with `with app.shards.using(name):`"
            )
        return next(iter(in_transaction), usual)

    def _in_transaction(self) -> list[Shard]:
        return [
            shard
            for shard in self.layout.known
            if isinstance(shard, FrameworkClient) and shard.framework.in_own_transaction()
        ]

    def _block(self) -> Shard | None:
        blocks = (block for block in batch_scope.blocks.get() if block._collecting)
        return next(filter(None, (self._own(block._client) for block in blocks)), None)

    def _own(self, client: Client | object) -> Shard | None:
        return client if isinstance(client, Shard) and client.layout is self.layout else None


#: The open `with app.shards.using(...)` blocks, innermost first.
chosen: ContextVar[tuple[tuple[Router, ShardKey], ...]] = ContextVar("onward_shard", default=())


def shown(shards: Iterable[Shard]) -> str:
    return ", ".join(f"{shard.shown} ({shard.shard})" for shard in shards)
