"""Gives an app a queue of its own for a while, in a database that holds other things too."""

import atexit
import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from onward.app import App
from onward.clock import monotonic
from onward.database import url as urls
from onward.database.database import Database
from onward.database.removal import drop_queue
from onward.database.retry_policy import Abandoned, RetryPolicy
from onward.errors import DatabaseError, InvalidState
from onward.testing.engine import pointed_at

#: How long a test's end waits for a transaction that has used its queue.
DROP_WAIT = 1.0

#: Queues still to be dropped, each with the clean-up to run afterwards.
_leftovers: list[tuple[Database, ExitStack]] = []
_locked_folders: set[Path] = set()


@contextmanager
def queue_in(app: App, url: object) -> Iterator[None]:
    # A schema that the URL names may hold the application's real queue.
    location = replace(urls.resolve(url), schema=None)
    drop_leftovers()
    with ExitStack() as stack:
        stack.enter_context(pointed_at(app, location.url, f"onward_test_{uuid.uuid4().hex}"))
        afterwards = stack.enter_context(ExitStack())
        if location.kind == "sqlite":
            afterwards.enter_context(_one_at_a_time(Path(location.target).parent))
            if app.stored_format():
                raise InvalidState(
                    f"{location.shown} already has a queue, which a test must not touch; give the "
                    "Harness a file without one, or drop the tables if a killed test left them"
                )
            if not os.path.exists(folder := f"{location.target}-onward"):
                afterwards.callback(shutil.rmtree, folder, ignore_errors=True)
        app.migrate()
        database = app._client.database
        try:
            yield
        finally:
            _leftovers.append((database, afterwards.pop_all()))
            drop_leftovers()


@atexit.register
def drop_leftovers() -> None:
    """A fixture's transaction may outlast the harness. Its queue then stays for a later call."""
    for entry in list(_leftovers):
        database, afterwards = entry
        policy = RetryPolicy(give_up_after=0, deadline=monotonic() + DROP_WAIT)
        with suppress(DatabaseError, Abandoned):
            with closing(database):
                database.run("drop a test's queue", drop_queue, retry_policy=policy)
            _leftovers.remove(entry)
            afterwards.close()


@contextmanager
def _one_at_a_time(folder: Path) -> Iterator[None]:
    """A SQLite file has room for one queue, so parallel tests take turns.

    Its folder is locked, since closing a second descriptor of the file would drop SQLite's locks.
    """
    with ExitStack() as stack:
        if folder not in _locked_folders and folder.is_dir():
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            _locked_folders.add(folder)
            stack.callback(_locked_folders.discard, folder)
        yield
