"""Around each job, does for the ORM's connections what Django does around each request."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any

from asgiref.sync import SyncToAsync, ThreadSensitiveContext, sync_to_async
from django.db import Error, connections


def around_sync_job(job: object) -> Iterator[None]:
    if asyncio._get_running_loop() is not None:
        yield
        return
    # Only a test runs a job inside a transaction, and that must stay as it is.
    of_the_test = []
    for connection in connections.all(initialized_only=True):
        if connection.in_atomic_block:
            of_the_test.append(connection)
        elif connection.connection is not None:
            connection.close_if_unusable_or_obsolete()
            # A thread may idle for hours, so a kept connection is tested whatever the settings
            # say. That happens at its first use, and costs a job without queries nothing.
            connection.health_check_enabled = True
    try:
        yield
    finally:
        for connection in connections.all(initialized_only=True):
            if connection.connection is not None and connection not in of_the_test:
                _tidy(connection)


def _tidy(connection: Any) -> None:
    connection.queries_log.clear()
    # The job's work is done, and a connection that cannot even be closed must not undo that.
    with suppress(Error):
        if connection.in_atomic_block:
            # The task never left its atomic block. Nothing but a new wrapper forgets that.
            del connections[connection.alias]
            connection.close()
        else:
            connection.close_if_unusable_or_obsolete()


async def around_async_job(job: object) -> AsyncIterator[None]:
    """As under ASGI, a job's queries get a thread of their own, and so a connection."""
    async with ThreadSensitiveContext() as context:
        try:
            yield
        finally:
            if context in SyncToAsync.context_to_thread_executor:
                await sync_to_async(connections.close_all)()
