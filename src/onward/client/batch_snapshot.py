"""What a batch's handle knows of it."""

from datetime import datetime
from typing import Self

from onward.client.client import Client
from onward.client.job import optional_moment
from onward.client.same_queue import refuse_foreign, share_queue
from onward.engine.batches import batches
from onward.engine.batches.batches import BatchRecord
from onward.errors import NotStored
from onward.records import State
from onward.tasks import checks
from onward.tasks.call import Reference


class BatchSnapshot:
    """Given only an id, it reads the batch when first asked about it."""

    def __init__(self, client: Client, known: BatchRecord | int | None) -> None:
        self._client = client
        self._known = known

    @property
    def _reference(self) -> Reference:
        if self._known is None:
            raise NotStored("this batch is stored only when its block ends and is committed")
        if isinstance(self._known, int):
            return self._known, None
        return self._known.id, self._known.token

    def _reference_in(self, client: Client) -> Reference:
        refuse_foreign(client, self, self._client)
        return self._reference

    @property
    def _stored(self) -> BatchRecord:
        return self._known if isinstance(self._known, BatchRecord) else self.refresh()._stored

    @property
    def id(self) -> int:
        return self._reference[0]

    @property
    def shard(self) -> str | None:
        """The name of its shard, in an app that has shards."""
        return self._client.shard

    @property
    def name(self) -> str | None:
        return self._stored.name

    @property
    def state(self) -> str:
        """One of open, sealed and finished."""
        return self._stored.state

    @property
    def outcome(self) -> State | None:
        """Succeeded, failed or cancelled, once the batch has finished."""
        return self._stored.outcome if self.state == "finished" else None

    @property
    def parent_id(self) -> int | None:
        return self._stored.parent_id

    @property
    def total(self) -> int:
        return self._stored.total

    @property
    def pending(self) -> int:
        return self._stored.pending

    @property
    def succeeded(self) -> int:
        return self._stored.succeeded

    @property
    def failed(self) -> int:
        return self._stored.failed

    @property
    def cancelled(self) -> int:
        return self._stored.cancelled

    @property
    def progress(self) -> float:
        """The share of the members that have ended, from 0 to 1."""
        return 1 - self.pending / self.total if self.total else float(self.state == "finished")

    @property
    def created_at(self) -> datetime:
        return checks.moment(self._stored.created_at)

    @property
    def touched_at(self) -> datetime:
        return checks.moment(self._stored.touched_at)

    @property
    def finished_at(self) -> datetime | None:
        return optional_moment(self._stored.finished_at)

    def refresh(self) -> Self:
        reference = self._reference
        self._known = self._client.read("get a batch", lambda tx: batches.get(tx, *reference))
        return self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, BatchSnapshot) or self._known is None or other._known is None:
            return self is other
        tokens = {self._reference[1], other._reference[1]} - {None}
        return self.id == other.id and len(tokens) < 2 and share_queue(self._client, other._client)

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        if not isinstance(self._known, BatchRecord):
            return f"<Batch {self._known or 'not stored yet'}>"
        return f"<Batch {self.id} {self.state} {self.total - self.pending}/{self.total}>"
