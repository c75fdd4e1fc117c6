"""A position in a long job."""

import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec

from onward.database import bridge
from onward.errors import StepError
from onward.jobs.checkpoints import Checkpoint
from onward.tasks import codec
from onward.worker.ledger import Ledger

T = TypeVar("T")


class Cursor(Generic[T]):
    def __init__(
        self,
        ledger: Ledger,
        name: str,
        start: T,
        kind: Any,
        every: float,
        checkpoint: Callable[[], None],
    ) -> None:
        self.name = name
        self._ledger = ledger
        self._start = start
        self._codec = codec.codec_for(codec.type_of(start) if kind is None else kind)
        self._every = every
        self._checkpoint = checkpoint
        self._write_at = time.monotonic() + every
        self._unwritten: str | None = None
        self._saved_through: Any = None
        stored = ledger.load().get(("cursor", name))
        self._value = self._decode(stored.value if stored else None)

    @property
    def value(self) -> T:
        """The last value saved, or `start`. A save that was rolled back does not count."""
        if self._saved_through is not None:
            return self._decode(self._ledger.cursor_as_seen_from(self._saved_through, self.name))
        return self._value

    def save(self, value: T, *, connection: Any = None) -> None:
        """Store the position, then stop here if the worker is stopping.

        With `connection=` it commits with the task's own writes and never stops, which would undo
        it: call `job.checkpoint()` after the commit. Raises `JobLost` if the job now belongs to
        another worker.
        """
        text = self._codec.dump(value, f"the value of cursor {self.name!r}")
        if connection is not None:
            self._ledger.save(Checkpoint("cursor", self.name, text), connection)
            self._unwritten, self._saved_through = None, connection
            return
        self._value, self._unwritten, self._saved_through = value, text, None
        if time.monotonic() >= self._write_at:
            self._flush()
        self._checkpoint()

    async def asave(self, value: T, *, connection: Any = None) -> None:
        await bridge.call(self.save, value, connection=connection)

    async def avalue(self) -> T:
        """`value` without blocking: after a save with `connection=`, it is read back."""
        return await bridge.call(lambda: self.value)

    def _flush(self) -> None:
        if self._unwritten is not None:
            self._ledger.save(Checkpoint("cursor", self.name, self._unwritten))
            self._unwritten = None
            self._write_at = time.monotonic() + self._every

    def _decode(self, text: str | None) -> T:
        try:
            return self._start if text is None else self._codec.decode(text)
        except msgspec.DecodeError as error:
            raise StepError(
                f"the stored cursor {self.name!r} does not fit its type: {error}"
            ) from None
