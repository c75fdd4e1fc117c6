"""Brings the tables to the current format, safely when many processes start at once.

`onward_format` has a row for each format that was applied. One that shuts no older process out is
stored negated, so that the largest number is the oldest format that can use the tables. That number
is all that a process of format 1 reads.
"""

import logging
import re

from onward.database.schema import ADDITIVE, MIGRATIONS
from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.errors import DatabaseError, SchemaTooNew

log = logging.getLogger("onward.database")

#: What `{marker}` creates. It is no table, so it outlasts a tool that drops unknown tables.
MARKER = "onward_installed"

CREATE_FORMAT = Sql("CREATE TABLE onward_format (version integer PRIMARY KEY)")
READ_VERSIONS = Sql("SELECT max(abs(version)), max(version) FROM onward_format")
WRITE_VERSION = Sql("INSERT INTO onward_format (version) VALUES (:version)")


class BadTables(DatabaseError):
    """The database is there, and Onward's tables are missing from it or hidden."""


def tables(version: int | None = None, having: str = "") -> list[str]:
    """The tables of a format, but for `onward_format`; or those whose definition holds a text."""
    texts = [sql.text for statements in MIGRATIONS[:version] for sql in statements]
    definitions = " ".join(text for text in texts if having in text)
    return re.findall(r"CREATE TABLE (onward_\w+)", definitions)


def stored_version(tx: Transaction, *, anew: bool = False) -> int:
    """The format of the tables, or 0 if there are none. With `anew`, also if all were dropped."""
    found = tx.dialect.relations(tx)
    if "onward_format" not in found:
        if not found.isdisjoint(tables()):
            raise _partly_dropped(tx, {"onward_format", *tables(1)} - found)
        if MARKER in found and not anew:
            raise BadTables(
                f"Onward's tables have been dropped from {tx.dialect.queue_name}, perhaps by a "
                "migration tool that did not know them; restore them from a backup, or run "
                "`onward migrate` to begin again with an empty queue"
            )
        return 0
    [(version, oldest_allowed)] = tx.execute(READ_VERSIONS)
    if version is None:
        raise BadTables(
            f"no row of the table onward_format in {tx.dialect.queue_name} can be seen: the tables "
            "were emptied or copied without their rows, or a row security policy hides them"
        )
    if oldest_allowed > len(MIGRATIONS):
        raise SchemaTooNew(
            f"{tx.dialect.location.shown} has Onward's tables in format {version}, but this "
            f"version of Onward knows only up to {len(MIGRATIONS)}; upgrade the onward package"
        )
    if missing := set(tables(version)) - found:
        # Look again, since another process may have upgraded between the two reads.
        missing -= tx.dialect.relations(tx)
    if missing:
        raise _partly_dropped(tx, missing)
    return int(version)


def _partly_dropped(tx: Transaction, missing: set[str]) -> BadTables:
    return BadTables(
        f"{tx.dialect.queue_name} has only some of Onward's tables, and lacks "
        f"{', '.join(sorted(missing))}; restore them from a backup, or drop the rest and run "
        "`onward migrate` to begin again with an empty queue"
    )


def is_current(tx: Transaction, *, anew: bool = False) -> bool:
    return stored_version(tx, anew=anew) >= len(MIGRATIONS) and tx.context.is_set_up(tx)


def upgrade(tx: Transaction, *, anew: bool = False) -> None:
    tx.dialect.exclude(tx, "migrate")
    stored = stored_version(tx, anew=anew)
    if stored == 0 and MARKER in tx.dialect.relations(tx):
        log.warning("the tables in %s had been dropped; making empty ones", tx.dialect.queue_name)
    for version, statements in enumerate(MIGRATIONS[stored:], start=stored + 1):
        tx.dialect.migrate(
            tx, version, [CREATE_FORMAT, *statements] if version == 1 else statements
        )
    for version in range(stored + 1, len(MIGRATIONS) + 1):
        # New tables shut format 1 out: only in upgraded ones are its keys and limits looked for.
        lets_older_in = version in ADDITIVE and (stored > 0 or version > 2)
        tx.execute(WRITE_VERSION, {"version": -version if lets_older_in else version})
    tx.context.set_up(tx)
    tx.dialect.finish_migration(tx)
