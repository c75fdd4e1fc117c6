"""Keeps text whole on a caller's MySQL connection, whose character set may not hold it all."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from onward.database.external.drivers import Adapter
from onward.errors import InvalidConnection

T = TypeVar("T")

_SETTINGS = "character_set_client", "character_set_results", "collation_connection"


def in_utf8mb4(adapter: Adapter, work: Callable[[], T]) -> T:
    """Run `work` with the session in utf8mb4, and then restore its character set.

    MySQL's `utf8` lacks emoji. Drivers treat it as full UTF-8, so only the server must be told.
    """
    if adapter.dialect != "mysql":
        return work()
    notes = adapter.notes()
    if "onward_charset" not in notes:
        notes["onward_charset"] = _restoring_statement(adapter)
    if not (restore := notes["onward_charset"]):
        return work()
    adapter.execute("SET NAMES utf8mb4")
    notes["onward_charset"] = ""  # A hook may make a call of its own.
    try:
        return work()
    finally:
        notes["onward_charset"] = restore
        # It fails only if the connection is gone, which its next use tells.
        with suppress(Exception):
            adapter.execute(restore)


def _restoring_statement(adapter: Adapter) -> str:
    """The statement that restores the connection's settings, or "" if they can stay."""
    [row] = adapter.execute(f"SELECT {', '.join(f'@@{name}' for name in _SETTINGS)}")
    values = [it.decode() if isinstance(it, bytes) else it for it in row]
    if all(not it or it.startswith("utf8mb4") for it in values):
        return ""
    if not values[0].startswith("utf8"):
        raise InvalidConnection(
            f"this connection's character set is {values[0]}, which cannot carry every job's "
            "text; connect with charset=utf8mb4"
        )
    pairs = zip(_SETTINGS, values, strict=True)
    return "SET " + ", ".join(f"{name} = {value or 'NULL'}" for name, value in pairs)
