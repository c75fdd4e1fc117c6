"""Checks the counts of permits against the running jobs.

They differ only where a job was started or ended by other code: a hook's own SQL, an operator's,
or a worker of format 1.
"""

from collections import Counter

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.limits import permits
from onward.engine.limits.candidates import needs
from onward.tasks.call import RATE

#: Workers of format 1 take this lock too, for every claim of limited jobs.
LOCK = "gates"
AT_ONCE = 5_000
#: The keys of rates sort after all others, and only their releases are due over a minute ahead.
_WITHOUT_RATES = {"before": RATE, "within": 60.0}
_WITH_RATES = {"before": "~", "within": permits.EVER}

# One statement, so that a job which ends meanwhile is seen either as running or as its release.
COUNTS = Sql("""
    SELECT 'count', name, used FROM onward_limits WHERE name < :before
    UNION ALL SELECT 'job', gates {bytewise}, 0 FROM onward_jobs
        WHERE claim <> 0 AND gates IS NOT NULL
    UNION ALL SELECT 'release', permits {bytewise}, 0 FROM onward_releases
        WHERE due_at < {now} + :within
""")
REMOVE_UNUSED = Sql("""
    DELETE FROM onward_limits WHERE at_rows(
        SELECT {row_id} FROM onward_limits WHERE name < :before AND used = 0 AND waiting IS NULL
        LIMIT :limit {skip_locked}
    ) RETURNING 1
""")


def surplus(tx: Transaction, *, with_rates: bool) -> Counter[str]:
    """By how much each count is too high. Call it under LOCK, and store the correction."""
    scope = _WITH_RATES if with_rates else _WITHOUT_RATES
    found: Counter[str] = Counter()
    for kind, text, used in tx.execute(COUNTS, scope):
        if kind == "count":
            found[text] += used
        elif kind == "release":
            found.subtract(permits.read_permits(text))
        else:
            found.subtract(limit.key for limit in needs(text).limits if not limit.per)
    return Counter({k: n for k, n in found.items() if n and (with_rates or not k.startswith(RATE))})


def correct(tx: Transaction) -> None:
    tx.dialect.exclude(tx, LOCK, briefly=True)
    permits.store_release(tx, surplus(tx, with_rates=False))


def remove_unused(tx: Transaction) -> bool:
    """Remove the rows of limits that nobody uses. Returns whether there may be more."""
    return len(tx.execute(REMOVE_UNUSED, {"before": RATE, "limit": AT_ONCE})) == AT_ONCE
