"""A position in a long job."""

from typing import Any, Generic, TypeVar

import msgspec

from onward.clock import monotonic
from onward.database import bridge
from onward.database.dialect import Mode
from onward.database.external.transaction import ExternalTransaction
from onward.database.transaction import Transaction
from onward.engine.workflows.checkpoints import Checkpoint, SaveResult
from onward.errors import InvalidArgument, JobLost, StepError
from onward.tasks import codec
from onward.tasks.codec.keyring import ANY_KEY
from onward.workflows.named_calls import NamedCalls
from onward.workflows.publishing import note_call
from onward.workflows.uncommitted import UncommittedSaves

T = TypeVar("T")


class Cursor(Generic[T]):
    def __init__(
        self, calls: NamedCalls, stored: Checkpoint, start: T, kind: Any, every: float
    ) -> None:
        self.name = stored.name
        self._path = stored.path
        self._calls = calls
        self._store = calls.store
        self._start = start
        self._codec = codec.codec_for(
            codec.type_of(start) if kind is None else kind, calls.run.client.keyring
        )
        if self._codec.has_secret:
            calls.require_keys(ANY_KEY)
        self._what = f"the value of cursor {self.name!r}"
        self._every = every
        self._write_at = monotonic() + every
        self._uncommitted: UncommittedSaves | None = None
        self._value, self._text = self._decode(stored.value), stored.value

    @property
    def value(self) -> T:
        """The last value saved, or `start`. A save that was rolled back does not count."""
        if self._uncommitted is not None:
            self._text, is_final = self._uncommitted.state()
            self._value = self._decode(self._text)
            if is_final:
                self._uncommitted = None
        self._note_position(self._text)
        return self._value

    def save(self, value: T, *, connection: Any = None) -> None:
        """Store the position, then stop here if the worker is stopping.

        With `connection=` it commits with the task's own writes and never stops, which would undo
        it: call `job.checkpoint()` after the commit. Raises `JobLost` if the job now belongs to
        another worker.
        """
        try:
            text = self._codec.dump(value, self._what)
        except InvalidArgument as error:
            error.add_note("A cursor has the type of its start=, unless type= names another.")
            raise
        checkpoint = Checkpoint("cursor", self.name, text, self._path)
        self._note_position(text)
        if connection is not None:
            return self._save_through(connection, checkpoint)
        self._calls.go_past_errors()
        if (now := monotonic()) >= self._write_at:
            self._store.unwritten.pop(self.name, None)
            self._store.save(checkpoint)
            self._write_at = now + self._every
        else:
            self._store.unwritten[self.name] = checkpoint
        self._value, self._text, self._uncommitted = value, text, None
        self._calls.control.checkpoint()

    def _save_through(self, connection: Any, checkpoint: Checkpoint) -> None:
        store, raised = self._store, self._calls.raised
        passed = raised.passed_by(self._calls.branch) if raised else []

        def work(tx: Transaction) -> tuple[SaveResult, Any]:
            assert isinstance(tx, ExternalTransaction)
            for step in passed:
                store.write(tx, step)
            # The worker cannot write the progress while the task's transaction holds the job.
            return store.write(tx, checkpoint, store.run.progress), tx.adapter.raw

        try:
            result, raw = store.run.client.write("save a checkpoint", work, connection, Mode.SINGLE)
        except JobLost as error:
            store.raise_lost(error)
        store.unwritten.pop(self.name, None)
        self._uncommitted = self._uncommitted or UncommittedSaves(store.run, self.name)
        self._uncommitted.add(checkpoint.value, result, raw)
        store.note_saved(checkpoint, cancelling=result.cancelling, committed=False)

    async def asave(self, value: T, *, connection: Any = None) -> None:
        await bridge.call(self.save, value, connection=connection)

    async def avalue(self) -> T:
        """`value` without blocking: after a save with `connection=`, it asks the database."""
        return await bridge.call(lambda: self.value)

    def _note_position(self, text: str | None) -> None:
        note_call("cursor", self.name, text and self._calls.run.client.keyring.with_digests(text))

    def _decode(self, text: str | None) -> T:
        try:
            return self._start if text is None else self._codec.decode(text)
        except msgspec.DecodeError as error:
            raise StepError(
                f"the stored cursor {self.name!r} does not fit its type: {error}"
            ) from None

    def __repr__(self) -> str:
        return f"<Cursor {self.name!r}>"
