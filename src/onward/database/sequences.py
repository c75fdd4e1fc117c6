"""Mends sequences that are behind their tables, as after a move by logical replication.

A new job would get the id of a finished one, and could then never be moved to the history.
"""

import logging

from onward.database import migrations
from onward.database.findings import Finding
from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.formatting import counted, listed
from onward.tasks.checks import MAX_INTEGER

log = logging.getLogger("onward.database")

NUMBERED = migrations.tables(having="{identity}")
_HOLDERS = [*NUMBERED, "onward_history"]
#: A sequence starts again at the lowest ids, so a quick check looks only at so many of those.
SAMPLE = 1_000

HIGHEST = Sql("SELECT " + ", ".join(f"(SELECT coalesce(max(id), 0) FROM {it})" for it in _HOLDERS))
REUSED = Sql("""
    SELECT id FROM (SELECT id FROM onward_jobs ORDER BY id LIMIT :limit) AS live
    WHERE (SELECT id FROM onward_history WHERE id = live.id) IS NOT NULL
""")
_REUSED_AT = "(SELECT created_at FROM onward_jobs WHERE id = :old)"
#: Gives a finished job a new id. The unfinished one keeps the id that its caller was told.
RENUMBER = [
    Sql("""
        UPDATE onward_payloads SET job_id = :new
        WHERE job_id = :old AND (SELECT args FROM onward_history WHERE id = :old) = ''
    """),
    Sql(f"""
        UPDATE onward_checkpoints SET job_id = :new WHERE job_id = :old AND saved_at < {_REUSED_AT}
    """),
    Sql("""
        UPDATE onward_children SET parent_id = :new
        WHERE parent_id = :old AND name IN (SELECT name FROM onward_checkpoints WHERE job_id = :new)
    """),
    Sql(f"UPDATE onward_messages SET job_id = :new WHERE job_id = :old AND sent_at < {_REUSED_AT}"),
    Sql(f"""
        UPDATE onward_streams SET job_id = :new WHERE job_id = :old AND published_at < {_REUSED_AT}
    """),
    Sql(f"""
        UPDATE onward_links SET parent_id = :new
        WHERE parent_id = :old AND kind = 'job' AND {_REUSED_AT} > coalesce(
            (SELECT created_at FROM onward_history WHERE id = waiter_id),
            (SELECT created_at FROM onward_jobs WHERE id = waiter_id)
        )
    """),
    Sql("UPDATE onward_history SET id = :new WHERE id = :old"),
]


def _behind(tx: Transaction) -> dict[str, int]:
    """The tables whose sequence is behind, each with its highest id."""
    # Read before the sequences, which only grow.
    highest = dict(zip(_HOLDERS, tx.execute(HIGHEST)[0], strict=True))
    highest["onward_jobs"] = max(highest["onward_jobs"], highest["onward_history"])
    last_ids = tx.dialect.last_ids(tx, NUMBERED)
    return {table: highest[table] for table, last in last_ids.items() if last < highest[table]}


def diagnose(tx: Transaction) -> list[Finding]:
    if behind := _behind(tx):
        summary = f"The sequence of ids is behind the rows in {listed(list(behind))}."
    elif tx.execute(REUSED, {"limit": SAMPLE}):
        summary = "Unfinished jobs have the ids of finished ones, since a sequence was behind."
    else:
        return []
    advice = "Run `onward migrate` as the owner of the tables, which mends this."
    return [Finding("sequences", "problem", summary, advice)]


def mend(tx: Transaction) -> None:
    tx.dialect.exclude(tx, "mend sequences")
    for table, highest in _behind(tx).items():
        tx.dialect.reserve_ids(tx, table, highest, 0)
        log.warning("the sequence of %s was behind its rows, and now follows %d", table, highest)
    if reused := tx.column(REUSED, {"limit": MAX_INTEGER}):
        first = tx.dialect.reserve_ids(tx, "onward_jobs", 0, len(reused))
        for new, old in enumerate(reused, start=first):
            for statement in RENUMBER:
                tx.execute(statement, {"old": old, "new": new})
        jobs = counted(len(reused), "finished job")
        log.warning("renumbered %s from %d on, since newer jobs had the same ids", jobs, first)
