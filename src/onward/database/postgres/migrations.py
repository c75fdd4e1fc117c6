"""What a migration needs on PostgreSQL: a schema, locks that cannot deadlock, and tuning."""

from onward.database.dialect import Fault
from onward.database.migrations import BadTables, tables
from onward.database.postgres import placement
from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.errors import ConfigurationError

# The catalog is read as a table, since its caches may be older than a lock just granted.
# Row security hides all rows from a command for which the role has no policy.
RELATIONS = Sql("""
    SELECT CAST(relname AS text), relrowsecurity AND row_security_active(relation.oid) AND EXISTS (
        SELECT 1 FROM (VALUES ('SELECT', 'r'), ('INSERT', 'a'), ('UPDATE', 'w'), ('DELETE', 'd'))
            AS commands (command, letter)
        WHERE has_table_privilege(relation.oid, command) AND NOT EXISTS (
            SELECT 1 FROM pg_catalog.pg_policy, unnest(polroles) AS role
            WHERE polrelid = relation.oid AND polpermissive
              AND CAST(polcmd AS text) IN ('*', letter)
              AND CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END
        )
    )
    FROM pg_catalog.pg_class AS relation
    JOIN pg_catalog.pg_namespace AS schema ON schema.oid = relnamespace
    WHERE nspname = CAST(:schema AS text) AND relname ~ '^onward_[a-z0-9_]+$'
      AND relkind IN ('r', 'p', 'S')
""")
SURROUNDINGS = Sql("""
    SELECT current_setting('server_encoding'),
           EXISTS (SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = CAST(:schema AS text))
""")
CREATE_SCHEMA = Sql("CREATE SCHEMA IF NOT EXISTS {schema}")
SAVEPOINT = Sql("SAVEPOINT onward_locks")
RELEASE_LOCKS = Sql("ROLLBACK TO SAVEPOINT onward_locks")
MOST_ROUNDS = 50
LOCK_WAIT = 0.5

#: Storage settings, by the format that brings them.
TUNING = {
    1: [
        # By default vacuum waits for a fifth of the table to be dead, which is late for a queue.
        # Half of each page is left for the version that the claim writes.
        Sql("""
            ALTER TABLE onward_jobs SET (
                autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 10000,
                fillfactor = 48
            )
        """),
        Sql("ALTER INDEX {schema}.onward_jobs_pkey SET (fillfactor = 48)"),
        # Compressing large arguments would cost more than all the rest of an enqueue.
        Sql("ALTER TABLE onward_payloads ALTER payload SET STORAGE EXTERNAL"),
    ]
}


def relations(tx: Transaction, schema: str) -> set[str]:
    found: dict[str, bool] = dict(tx.execute(RELATIONS, {"schema": schema}))
    if hidden := [name for name in ("onward_format", *tables()) if found.get(name)]:
        raise BadTables(
            f"row security keeps this role from the rows of {', '.join(hidden)} in "
            f"{tx.dialect.queue_name}; connect as the owner of the tables, give the role a policy "
            "or BYPASSRLS, or run ALTER TABLE ... DISABLE ROW LEVEL SECURITY"
        )
    return set(found)


def migrate(tx: Transaction, schema: str, version: int, statements: list[Sql]) -> None:
    statements = [*statements, *TUNING.get(version, [])]
    if version == 1:
        _prepare(tx, schema)
        is_default = schema == placement.default_of(tx.dialect.location)
        if is_default and placement.choose(tx)[0] != placement.FORMER_DEFAULT:
            statements.append(placement.MARK)
    else:
        # An index is named after its table, so this finds the tables of indexes too.
        text = " ".join(statement.text for statement in statements)
        _lock_together(
            tx, sorted(it for it in ("onward_format", *tables(version - 1)) if it in text)
        )
    for statement in statements:
        tx.execute(statement)


def _lock_together(tx: Transaction, tables: list[str]) -> None:
    """Lock all the tables. It waits for one only while it blocks no other, so cannot deadlock."""
    # This mode stops no work, and can wait long enough for PostgreSQL to cancel an autovacuum.
    for table in tables:
        tx.execute(Sql(f"LOCK TABLE {table} IN SHARE UPDATE EXCLUSIVE MODE"))
    # All who want a table queue behind whoever waits to alter it. Giving way soon lets them pass,
    # and the retry layer brings the upgrade back.
    tx.dialect.limit_lock_waits(tx, LOCK_WAIT)
    tx.execute(SAVEPOINT)
    for rounds_left in reversed(range(MOST_ROUNDS)):
        try:
            for table in tables:
                tx.execute(Sql(f"LOCK TABLE {table} {'' if table == tables[0] else 'NOWAIT'}"))
            return
        except Exception as error:
            if table == tables[0] or not rounds_left or tx.dialect.classify(error) != Fault.HELD:
                raise
            tx.execute(RELEASE_LOCKS)
            # The one that was in use is the one to wait for.
            tables = [table, *(other for other in tables if other != table)]


def _prepare(tx: Transaction, schema: str) -> None:
    [(encoding, has_schema)] = tx.execute(SURROUNDINGS, {"schema": schema})
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise ConfigurationError(f"Onward needs a UTF8 database, and this one is {encoding}")
    # Even with IF NOT EXISTS, creating a schema needs a right that the role may lack.
    if not has_schema:
        tx.execute(CREATE_SCHEMA)
