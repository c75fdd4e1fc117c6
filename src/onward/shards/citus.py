"""The shards of a Citus cluster: its coordinator and its nodes, from its own catalogue."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import partial
from typing import Any, TypeVar
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from onward.client.client import Client, UrlSource
from onward.database import url as urls
from onward.database.postgres.citus import HAS_EXTENSION
from onward.database.sql import Row, Sql
from onward.database.transaction import Transaction
from onward.errors import (
    ConfigurationError,
    DatabaseError,
    DatabaseUnavailable,
    InvalidArgument,
    ShardUnavailable,
)
from onward.shards import record
from onward.shards.layout import Layout, no_url
from onward.shards.record import MOST_SHARDS, Place
from onward.shards.shard import Shard, missing
from onward.tasks import checks
from onward.tasks.call import ShardKey

T = TypeVar("T")

COORDINATOR = "coordinator"
# A node's group is its position, since that outlasts a failover and a change of its address.
NODES = Sql("""
    SELECT groupid, nodename, nodeport FROM pg_catalog.pg_dist_node
    WHERE groupid <> 0 AND noderole = 'primary'
      AND nodecluster = current_setting('citus.cluster_name')
""")
GROUPS = Sql("""
    SELECT DISTINCT relation, min(groupid), count(*)
    FROM rows(:keys, relation text, value text) AS given,
         LATERAL get_shard_id_for_distribution_column(CAST(relation AS regclass), value) AS found
    JOIN pg_catalog.pg_dist_placement ON shardid = found
    GROUP BY relation, value
""")


class CitusLayout(Layout):
    how_to_start_again = (
        "delete its row from the coordinator's table onward_shards. Its ids then repeat, unless "
        "the node is removed and added again in a new group"
    )

    def __init__(self, root: Client, url: UrlSource, direct_url: UrlSource) -> None:
        url = url or (lambda: os.environ.get("ONWARD_URL", ""))
        super().__init__(root, {COORDINATOR: url}, {COORDINATOR: direct_url})
        #: By group. A node that has left the cluster stays, so that its jobs are still run.
        self._addresses: dict[int, tuple[str, int]] = {}
        self._listed: set[int] = set()
        self._with_jobs: list[Place] = []
        self._adding = threading.Lock()
        #: Every node has the catalogue. This one answered last.
        self._source = self.first

    def stand_in(self) -> Layout:
        return _StandIn(self.root, {COORDINATOR: no_url, "node-1": no_url})

    def current(self) -> list[Shard]:
        with suppress(DatabaseUnavailable):
            if not missing([self.first]):
                self._source = self.first
                self._with_jobs = self.first.inspect(record.others)
            elif not (up := self._reachable()):
                return self._in_cluster()
            else:
                self._source = up[0]
            nodes = self._source.inspect(_nodes)
            for group, host, port in nodes:
                self._add(group, host, port)
            self._listed = {group for group, *_ in nodes}
        return self._in_cluster()

    def _in_cluster(self) -> list[Shard]:
        return [it for it in self.known if it is self.first or it.place.position in self._listed]

    def _reachable(self) -> list[Shard]:
        down = missing(shards := self._in_cluster())
        return [shard for shard in shards if shard.shard not in down]

    def _add(self, group: int, host: str, port: int) -> None:
        if group >= MOST_SHARDS:
            raise ConfigurationError(f"a node has the group {group}, and ids allow {MOST_SHARDS}")
        self._addresses[group] = host, port
        with self._adding:
            if group not in self._shards:
                place, url = Place(group, f"node-{group}"), partial(self._url_of, group)
                added = self._shards | {group: Shard.of(self, place, url, None)}
                self._shards = dict(sorted(added.items()))

    def _url_of(self, group: int) -> str:
        """The coordinator's URL, with the node's address."""
        location = self.first.database.dialect.location
        parts = urlsplit((urls.parse(location.source()) if location.source else location).url)
        host, port = self._addresses[group]
        credentials = "".join(parts.netloc.rpartition("@")[:2])
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        options = [it for it in parse_qsl(parts.query) if it[0] not in ("host", "hostaddr", "port")]
        query = urlencode(options, quote_via=quote)
        return parts._replace(netloc=credentials + address, query=query).geturl()

    def gone(self) -> dict[str, str]:
        return {
            name: "it was given jobs, and has left the cluster. Add it again with "
            f"groupid => {group}; or if its jobs are no longer needed, delete its row from the "
            "coordinator's table onward_shards"
            for group, name in self._with_jobs
            if group not in self._listed
        }

    def at(self, position: int) -> Shard | None:
        if position not in self._shards and 0 < position < MOST_SHARDS:
            self.current()
            name, gone = f"node-{position}", self.gone()
            if name in gone:
                raise ShardUnavailable({name: gone[name]})
            # Without the catalogue, nobody can say that there is no such node.
            if position not in self._shards and (reasons := missing([self.first])):
                raise ShardUnavailable(reasons)
        return self._shards.get(position)

    def named(self, name: str) -> Shard:
        group = name.removeprefix("node-")
        shard = self.at(int(group)) if group.isdecimal() and len(group) < 9 else None
        return shard if shard and shard.shard == name else super().named(name)

    def pinned(self, name: str, url: str) -> Shard:
        if name != COORDINATOR:
            parts = urlsplit(url)
            self._add(int(name.removeprefix("node-")), parts.hostname or "", parts.port or 0)
        return self.named(name)

    def checked_key(self, given: Any) -> ShardKey:
        return checked_key(given)

    def _locate_rows(self, rows: list[tuple[str, str]]) -> set[Shard]:
        if not rows:
            return set()
        try:
            found = self._ask(lambda tx: tx.execute(GROUPS, {"keys": rows}))
        except DatabaseUnavailable:
            raise
        except DatabaseError as error:
            reason = " ".join(str(error.__cause__ or error).split())
            raise InvalidArgument(f"Citus has no node for shard={rows[0]!r}: {reason}") from error
        for table, _, copies in found:
            if copies > 1:
                raise InvalidArgument(
                    f"the rows of {table} are on several nodes; name another table"
                )
        return {self.named(f"node-{group}" if group else COORDINATOR) for _, group, _ in found}

    def _ask(self, work: Callable[[Transaction], T]) -> T:
        with suppress(DatabaseUnavailable):
            return self._source.inspect(work)
        self._source = next(iter(self._reachable()), self.first)
        return self._source.database.read("find a row's node", work)

    def refuse_dropped(self, with_jobs: list[Place]) -> None:
        """A node that has left the cluster is no mistake in `shards=`. `gone` reports it."""


class _StandIn(Layout):
    """For tests: one queue stands for the coordinator, and one for all the nodes."""

    def checked_key(self, given: Any) -> ShardKey:
        return checked_key(given)

    def _locate_rows(self, rows: list[tuple[str, str]]) -> set[Shard]:
        return {self.known[-1]} if rows else set()


def checked_key(given: Any) -> ShardKey:
    match given:
        case str():
            return checks.name(given, "a shard's name")
        case (str() as table, value) if value is not None:
            value = value.value if isinstance(value, Enum) else value
            text = f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)
            return checks.name(table, "a table's name"), text
    raise InvalidArgument(
        f'shard= takes a table and a value, as in ("orders", tenant_id), or a name, not {given!r}'
    )


def _nodes(tx: Transaction) -> list[Row]:
    if tx.dialect.name != "postgres" or not tx.execute(HAS_EXTENSION):
        raise ConfigurationError(
            f'shards="citus" needs the extension citus, and {tx.dialect.location.shown} lacks it'
        )
    return tx.execute(NODES)
