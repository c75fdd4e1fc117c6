"""Which shard a caller's connection leads to."""

import os
from collections.abc import Callable
from concurrent.futures import as_completed
from contextlib import suppress
from functools import partial
from typing import Any

from onward.client.framework import FrameworkClient
from onward.client.hooks.transaction import HookTransaction
from onward.database import bridge
from onward.database.external import adapters
from onward.database.external.drivers import Adapter
from onward.database.external.transaction import in_its_context
from onward.database.sql import Row, Sql
from onward.errors import DatabaseError, InvalidConnection
from onward.shards import threads
from onward.shards.layout import Layout
from onward.shards.shard import Shard


class Finder:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        #: By `_identity`. A restarted server may have a new one, which is then learnt.
        self._servers: dict[str, Shard] = {}

    def shard_of(self, connection: Any) -> Shard:
        if isinstance(connection, HookTransaction):
            database = connection._tx.context.database
            for shard in self.layout.known:
                if shard.database is database:
                    return shard
            raise self._nowhere("another app's queue")
        for shard in self.layout.known:
            if isinstance(shard, FrameworkClient) and shard.framework.manages(connection):
                return shard
        return in_its_context(connection, lambda: self._ask(adapters.adapt(connection)))

    def _ask(self, adapter: Adapter) -> Shard:
        notes = adapter.notes()
        finder, shard = notes.get("onward shard", (None, None))
        if finder is not self:
            shard = (
                self._by_file(adapter) if adapter.dialect == "sqlite" else self._by_server(adapter)
            )
            notes["onward shard"] = self, shard
        found: Shard = shard
        return found

    def _by_file(self, adapter: Adapter) -> Shard:
        file = os.fsdecode(adapter.execute("PRAGMA database_list")[0][2])
        for shard in self._of_kind(adapter, self.layout.known):
            if file and os.path.realpath(file) == shard.database.dialect.location.target:
                return shard
        raise self._nowhere(file or "a database in memory")

    def _by_server(self, adapter: Adapter) -> Shard:
        if not (shards := self._of_kind(adapter, self.layout.known)):
            raise self._nowhere(f"a {adapter.dialect} database")
        identity = _identity(shards[0], lambda sql: adapter.execute(sql.text))
        if identity not in self._servers:
            shards = self._of_kind(adapter, self.layout.current())
            bridge.off_loop(self._learn, identity, shards)
        if identity not in self._servers:
            raise self._nowhere("a database or server that answers for none of them")
        return self._servers[identity]

    def _learn(self, identity: str, shards: list[Shard]) -> None:
        """Ends with the first answer that matches, so that a shard which is down delays nothing."""

        def ask(shard: Shard) -> str:
            return _identity(shard, lambda sql: shard.inspect(lambda tx: tx.execute(sql)))

        asked = {threads.start(partial(ask, shard)): shard for shard in shards}
        for answer in as_completed(asked):
            with suppress(DatabaseError):
                # Shards may share a database, in schemas of their own. The first of them is meant.
                sharing = (it for it in shards if it.shown == asked[answer].shown)
                self._servers[answer.result()] = next(sharing)
            if identity in self._servers:
                return

    def _of_kind(self, adapter: Adapter, shards: list[Shard]) -> list[Shard]:
        return [shard for shard in shards if shard.database.dialect.name == adapter.dialect]

    def _nowhere(self, where: str) -> InvalidConnection:
        shards = ", ".join(f"{shard.shard} at {shard.shown}" for shard in self.layout.known)
        return InvalidConnection(
            f"the app's shards are {shards}, and this connection is to {where}; use after_commit= "
            "for a queue that lives in another database"
        )


def _identity(shard: Shard, read: Callable[[Sql], list[Row]]) -> str:
    """The rows by which this kind of database is told apart, without the queue's schema."""
    rows: list[Row] = []

    def note(sql: Sql) -> list[Row]:
        rows.extend(read(sql))
        return rows

    shard.database.dialect.identify(note)
    return repr(rows)
