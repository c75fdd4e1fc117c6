"""Changes, for one call, those settings of a caller's MySQL session that would change a result."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from onward.database.external.drivers import Adapter
from onward.errors import InvalidConnection

T = TypeVar("T")

_CHARSET = "character_set_client", "character_set_results", "collation_connection"
_SETTINGS = *_CHARSET, "sql_select_limit", "sql_mode"
_NO_LIMIT = 2**64 - 1
#: With these of MariaDB's, '' is NULL, or a statement is parsed as another database's.
_BAD_MODES = "EMPTY_STRING_IS_NULL", "ORACLE"


def with_safe_settings(adapter: Adapter, work: Callable[[], T]) -> T:
    """The settings are read at a connection's first call."""
    if adapter.dialect != "mysql":
        return work()
    notes = adapter.notes()
    if "onward_settings" not in notes:
        notes["onward_settings"] = _change_and_restore(adapter)
    if not (statements := notes["onward_settings"]):
        return work()
    change, restore = statements
    adapter.execute(change)
    notes["onward_settings"] = None  # A hook may make a call of its own.
    try:
        return work()
    finally:
        notes["onward_settings"] = statements
        # It fails only if the connection is gone, which its next use tells.
        with suppress(Exception):
            adapter.execute(restore)


def _change_and_restore(adapter: Adapter) -> tuple[str, str] | None:
    """A statement for each, or None if the settings can stay."""
    [row] = adapter.execute(f"SELECT {', '.join(f'@@{name}' for name in _SETTINGS)} LIMIT 1")
    values = (it.decode() if isinstance(it, bytes) else it for it in row)
    theirs = dict(zip(_SETTINGS, values, strict=True))
    if not (safe := _safe_values(theirs)):
        return None
    # The server keeps the values to restore, since the caller may have changed them by then.
    keep = [f"@onward_{name} = @@{name}" for name in safe]
    # These are numbers and the server's own names, which Python quotes as SQL does.
    change = [f"{name} = {value!r}" for name, value in safe.items()]
    restore = [f"{name} = @onward_{name}" for name in safe]
    return f"SET {', '.join(keep + change)}", f"SET {', '.join(restore)}"


def _safe_values(theirs: dict[str, Any]) -> dict[str, Any]:
    """For the settings that need another."""
    safe: dict[str, Any] = {}
    if any(theirs[name] and not theirs[name].startswith("utf8mb4") for name in _CHARSET):
        if not (charset := theirs["character_set_client"]).startswith("utf8"):
            raise InvalidConnection(
                f"this connection's character set is {charset}, which cannot carry every job's "
                "text; connect with charset=utf8mb4"
            )
        # MySQL's `utf8` lacks emoji, but is whole UTF-8 to a driver, and so can be widened.
        safe |= zip(_CHARSET, ["utf8mb4", "utf8mb4", "utf8mb4_bin"], strict=True)
    if int(theirs["sql_select_limit"]) != _NO_LIMIT:
        safe["sql_select_limit"] = _NO_LIMIT
    modes = (theirs["sql_mode"] or "").split(",")
    if set(modes).intersection(_BAD_MODES):
        safe["sql_mode"] = ",".join(
            ["STRICT_ALL_TABLES", *(m for m in modes if m not in _BAD_MODES)]
        )
    return safe
