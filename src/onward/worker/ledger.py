"""A run's view of its job's stored checkpoints."""

from typing import Any

from onward.database import adapters
from onward.database.dialect import Mode
from onward.database.effort import Effort
from onward.database.transaction import Transaction
from onward.errors import JobLost
from onward.jobs import checkpoints
from onward.jobs.checkpoints import Checkpoint, Kind
from onward.worker.run import Run, Stop

# A checkpoint outwaits a database restart, rather than cost the job an attempt.
SAVING = Effort(give_up_after=60, repeatable=True)


class Ledger:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._stored: dict[tuple[Kind, str], Checkpoint] | None = (
            None if run.job.checkpointed else {}
        )
        #: Whether this run has saved anything new.
        self.advanced = False

    def load(self) -> dict[tuple[Kind, str], Checkpoint]:
        if self._stored is None:
            run = self._run
            found = run.client.database.read(
                "load checkpoints", lambda tx: checkpoints.load(tx, run.job.id), SAVING
            )
            self._stored = {(checkpoint.kind, checkpoint.name): checkpoint for checkpoint in found}
        return self._stored

    def save(self, checkpoint: Checkpoint, connection: Any = None) -> None:
        run = self._run
        # Saving again what an earlier run saved is no progress, or a job could fail for ever.
        before = self.load().get((checkpoint.kind, checkpoint.name))
        advanced = checkpoint.value is not None and (not before or before.value != checkpoint.value)

        def work(tx: Transaction) -> bool:
            return checkpoints.save(tx, run.job.id, run.claim, checkpoint, advanced)

        try:
            if connection is None:
                cancelling = run.client.database.run("save a checkpoint", work, Mode.SINGLE, SAVING)
            else:
                cancelling = run.client.write("save a checkpoint", work, connection, Mode.SINGLE)
        except JobLost:
            run.stop = Stop.LOST
            raise
        self.advanced |= advanced
        if cancelling:
            run.ask_to_stop(Stop.CANCEL)

    def cursor_as_seen_from(self, connection: Any, name: str) -> str | None:
        """A cursor that was saved in a caller's transaction, which may have been rolled back."""
        run = self._run
        through = connection if adapters.is_open_and_sync(connection) else None
        return run.client.read(
            "read a cursor", lambda tx: checkpoints.read_cursor(tx, run.job.id, name), through
        )
