"""One shard: an ordinary client with a database of its own, and the app's tasks and listeners."""

import logging
import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from onward.client.client import Client, UrlSource, clients
from onward.client.framework import FrameworkClient
from onward.clock import monotonic
from onward.database import bridge
from onward.database import url as urls
from onward.database.database import Database
from onward.database.dialect import Mode
from onward.database.retry_policy import CALLER, Abandoned, RetryPolicy
from onward.database.transaction import Transaction
from onward.engine import pauses
from onward.errors import (
    ConfigurationError,
    DatabaseError,
    DatabaseUnavailable,
    InvalidArgument,
    OnwardError,
    ShardUnavailable,
)
from onward.formatting import one_line
from onward.shards import record, threads
from onward.shards.open_calls import WatchedDatabase
from onward.shards.record import SPAN, Place
from onward.tasks.call import Call
from onward.tasks.job_options import read_options

if TYPE_CHECKING:
    from onward.app import App
    from onward.shards.layout import Layout

log = logging.getLogger("onward.shards")
T = TypeVar("T")

#: A shard that is silent for this long counts as missing.
PATIENCE = 5.0
#: The wait for one that was silent last time too.
LESS_PATIENCE = 0.25
ANNOUNCE_AGAIN_AFTER = 60.0
_ONE_TRY = RetryPolicy(give_up_after=0, silence=PATIENCE, repeatable=True, background=True)
_SHARED = "events", "keyring", "tasks", "middleware", "lifespans", "meta_sources", "imports"


class Shard(Client):
    shard: str
    layout: "Layout"
    place: Place
    #: An ordinary app with this one shard for its database.
    app: "App | None" = None

    @staticmethod
    def of(layout: "Layout", place: Place, url: UrlSource, direct_url: UrlSource) -> "Shard":
        root = layout.root
        shard = (
            _FrameworkShard(root.given_hooks, root.framework.for_shard(place.name))
            if isinstance(root, FrameworkClient)
            else Shard(root.given_hooks)
        )
        shard.layout, shard.place, shard.shard = layout, place, place.name
        clients.discard(shard)
        for name in *_SHARED, "pool_size", *([] if place.position else ["schedules"]):
            setattr(shard, name, getattr(root, name))
        has_password = url and not callable(url) and urls.parse(url).has_password
        shard.password = None if has_password else root.password
        shard.point_at(url, root.schema, direct_url)
        return shard

    #: The latest try to reach it, the process that made it, and when.
    _probe: tuple[Future[str | None], int, float] | None = None
    _is_silent = False
    _announce_at = 0.0
    _announce_after_write = False

    @property
    def has_bulk_tasks(self) -> bool:  # type: ignore[override]
        return self.layout.root.has_bulk_tasks

    @property
    def is_lent_by_a_test(self) -> bool:
        """Whether its connection is a test's, which only this thread may use."""
        return isinstance(self, FrameworkClient) and self.framework.is_testing()

    def _direct_url(self) -> UrlSource:
        # ONWARD_DIRECT_URL names one server, so it is for the first shard alone.
        return self.direct_url if self.place.position else super()._direct_url()

    def _new_database(
        self, location: urls.Location, schema: str | None, direct: urls.Location | None
    ) -> Database:
        return WatchedDatabase(location, schema, direct, self, self.events)

    def is_set_up(self, tx: Transaction) -> bool:
        if not record.is_in_place(tx, self.place):
            return False
        self._check_others(tx)
        return True

    def set_up(self, tx: Transaction) -> None:
        if record.is_new(tx, self.place):
            used, paused = self._ask_first_shard()
            if any(it.position == self.place.position for it in used):
                raise ConfigurationError(
                    f"the shard {self.shard!r} has been given jobs, and {self.shown} has no trace "
                    "of them; as a new shard it would hand out their ids again. Check its URL, or "
                    f"restore its database. If the jobs are lost, {self.layout.how_to_start_again}"
                )
            # A queue that is paused stays so for the jobs of a shard that is added.
            for queue in paused:
                pauses.pause(tx, queue)
        record.put_in_place(tx, self.place)
        self._check_others(tx)

    def _ask_first_shard(self) -> tuple[list[Place], list[str]]:
        """The shards that have been given jobs, and the paused queues. Empty while it is down."""
        first = self.layout.first
        if not (first is self or self.is_lent_by_a_test or missing([first])):
            with suppress(DatabaseError):
                if first.database.stored_version():
                    return first.inspect(lambda tx: (record.others(tx), pauses.paused(tx)))
        return [], []

    def _check_others(self, tx: Transaction) -> None:
        if not self.place.position:
            self.layout.refuse_dropped(record.others(tx))

    def announce(self, *, before_a_job: bool) -> None:
        """Have the first shard list this one, which is about to get its first job, or has some.

        While the first cannot be told, jobs are stored all the same, and a worker tells it later.
        """
        if not self.place.position or monotonic() < self._announce_at or self.is_lent_by_a_test:
            return
        try:
            # A first connection to a SQLite file would wait for the caller's own transaction.
            may_connect = not (before_a_job and self.database.dialect.has_one_writer)
            has_jobs = may_connect and self.inspect(record.has_jobs)
            if before_a_job and has_jobs:
                # Listed with its first job. If that failed, a worker sees to it.
                self._announce_at = math.inf
            elif (before_a_job or has_jobs) and self._list_on_first_shard(may_connect):
                self._announce_at = math.inf
        except (DatabaseError, Abandoned) as error:
            log.debug("the first shard has not been told of %r yet: %s", self.shard, error)
            self._announce_at = monotonic() + ANNOUNCE_AGAIN_AFTER

    def _list_on_first_shard(self, may_connect: bool) -> bool:
        """False if that has to wait until the next write has set this shard up."""
        first = self.layout.first
        if reasons := missing([first]):
            raise ShardUnavailable(reasons)
        if self.place in first.database.read("list shards", record.others):
            return True
        # A shard that is listed before it is set up would be taken for one that has lost its jobs.
        if may_connect:
            self.database.prepare(Mode.READ, _ONE_TRY)
        if not self.database.is_current:
            self._announce_after_write = True
            return False
        # The caller's own transaction may hold the lock that this needs.
        brief = RetryPolicy(0, repeatable=True, deadline=monotonic() + PATIENCE)
        note = partial(record.note_other, place=self.place)
        first.database.run("list a shard", note, retry_policy=brief)
        return True

    def write(
        self,
        operation: str,
        work: Callable[[Transaction], T],
        connection: Any = None,
        mode: Mode = Mode.WRITE,
        retry_policy: RetryPolicy = CALLER,
    ) -> T:
        result = super().write(operation, work, connection, mode, retry_policy)
        if self._announce_after_write and self.database.is_current:
            self._announce_after_write = False
            self.announce(before_a_job=True)
        return result

    def own_calls(self, calls: list[Call]) -> list[Call]:
        named = {call.shard for call in calls if call.shard}
        for other in self.layout.locate(named) - {self}:
            raise InvalidArgument(
                f"this call is for the shard {other.shard!r}, but its batch, parent or transaction "
                f"is on {self.shard!r}; they must all be on one shard"
            )
        for call in calls:
            if call.after:
                self._refuse_links(parent for parent, _ in call.after.jobs + call.after.batches)
            if self.place.position:
                self._refuse_keys(call)
        return [replace(call, shard=None) for call in calls] if named else calls

    def _refuse_links(self, parents: Iterable[int]) -> None:
        for parent in parents:
            other = self.layout.at(parent // SPAN) if parent > 0 else None
            if other not in (None, self):
                raise link_refused(other, self)

    def _refuse_keys(self, call: Call) -> None:
        if call.limits or call.unique_key or call.fair_key:
            definition = self.tasks.get(call.task)
            if not (definition and definition.per_shard):
                raise InvalidArgument(
                    f"{call.task} has a key, a limit or a rate, and those hold only within a "
                    f"shard, so its job is refused on {self.shard!r}. Declare the task with "
                    f"per_shard=True if that is enough, or use shard={self.layout.first.shard!r}"
                )
        if call.options and (handler := read_options(call.options).on_failure):
            self._refuse_keys(handler)

    def inspect(self, work: Callable[[Transaction], T]) -> T:
        """A read that waits out no outage, and makes no tables."""
        try:
            return self.database.inspect("reach the shard", work, _ONE_TRY)
        except DatabaseUnavailable:
            # Once more, since a pooled connection may date from before a restart.
            return self.database.inspect("reach the shard", work, _ONE_TRY)

    def _start_probe(self) -> tuple[Future[str | None], float]:
        probe = self._probe
        if probe is None or probe[0].done() or probe[1] != os.getpid():
            self.database  # noqa: B018 - Imports the driver before the probe's time starts.
            probe = self._probe = threads.start(self._reach), os.getpid(), monotonic()
        return probe[0], probe[2]

    def _reach(self) -> str | None:
        dialect = self.database.dialect
        try:
            # Connecting would make a new file.
            if dialect.exists() or not os.path.isdir(os.path.dirname(dialect.location.target)):
                self.inspect(Transaction.now)
        except OnwardError as error:
            return f"{self.shown} cannot be reached: {one_line(str(error.__cause__ or error), 300)}"
        self._is_silent = False
        return None


class _FrameworkShard(FrameworkClient, Shard):
    pass


def missing(shards: Iterable[Shard], patience: float = PATIENCE) -> dict[str, str]:
    """Those that do not answer now, each with the reason."""
    probes = {shard: shard._start_probe() for shard in shards if not shard.is_lent_by_a_test}
    reasons = {}
    for shard, (probe, began) in probes.items():
        deadline = began + (min(LESS_PATIENCE, patience) if shard._is_silent else patience)
        if not probe.done():
            bridge.off_loop(wait, [probe], max(deadline - monotonic(), 0))
        if not probe.done():
            shard._is_silent = True
            reasons[shard.shard] = f"{shard.shown} gives no answer"
        elif reason := probe.result():
            reasons[shard.shard] = reason
    return reasons


def link_refused(parents: Shard, waiters: Shard) -> InvalidArgument:
    return InvalidArgument(
        f"a job or batch on the shard {waiters.shard!r} cannot be tied to one on "
        f"{parents.shard!r}; put both on one shard, as with shard={parents.shard!r}"
    )
