"""Brings the tables to the current format, safely when many processes start at once."""

from onward.database.dialect import Fault
from onward.database.schema import MIGRATIONS
from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.errors import ConfigurationError, SchemaTooNew

IS_INSTALLED = Sql(
    sqlite="SELECT 1 FROM sqlite_master WHERE name = 'onward_format'",
    # The catalog is read as a table, since its caches may be older than a lock just granted.
    postgres="""
        SELECT 1 FROM pg_catalog.pg_tables
        WHERE schemaname = CAST(:schema AS text) AND tablename = 'onward_format'
    """,
)
SURROUNDINGS = Sql(
    postgres="""
    SELECT current_setting('server_encoding'),
           EXISTS (SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = CAST(:schema AS text))
"""
)
CREATE_SCHEMA = Sql(postgres="CREATE SCHEMA IF NOT EXISTS {schema}")
CREATE_FORMAT = Sql("CREATE TABLE onward_format (version integer PRIMARY KEY)")
READ_VERSION = Sql("SELECT coalesce(max(version), 0) FROM onward_format")
WRITE_VERSION = Sql("INSERT INTO onward_format (version) VALUES (:version)")
TABLES = Sql(
    postgres="""
    SELECT CAST(tablename AS text) FROM pg_catalog.pg_tables
    WHERE schemaname = CAST(:schema AS text) AND tablename ~ '^onward_[a-z_]+$' ORDER BY 1
"""
)
# All who want a table queue behind whoever waits to alter it. Giving way soon lets them pass, and
# the retry layer brings the upgrade back.
WAIT_BRIEFLY = Sql(postgres="SET LOCAL lock_timeout = '500ms'")
SAVEPOINT = Sql(postgres="SAVEPOINT onward_locks")
LET_GO = Sql(postgres="ROLLBACK TO SAVEPOINT onward_locks")
MOST_ROUNDS = 50


def stored_version(tx: Transaction, schema: str) -> int:
    """The format of the tables, or 0 if there are none."""
    if not tx.execute(IS_INSTALLED, {"schema": schema}):
        return 0
    version: int = tx.column(READ_VERSION)[0]
    if version > len(MIGRATIONS):
        raise SchemaTooNew(
            f"{tx.dialect.location.shown} has Onward's tables in format {version}, but this "
            f"version of Onward knows only up to {len(MIGRATIONS)}; upgrade the onward package"
        )
    return version


def is_current(tx: Transaction, schema: str) -> bool:
    return stored_version(tx, schema) == len(MIGRATIONS)


def upgrade(tx: Transaction, schema: str) -> None:
    tx.dialect.exclude(tx, "migrate")
    version = stored_version(tx, schema)
    if version == 0:
        if tx.dialect.name == "postgres":
            _prepare_postgres(tx, schema)
        tx.execute(CREATE_FORMAT)
    elif tx.dialect.name == "postgres":
        text = " ".join(sql.text_for("postgres") for step in MIGRATIONS[version:] for sql in step)
        # An index is named after its table, so this finds the tables of indexes too.
        _lock_together(tx, [name for name in tx.column(TABLES, {"schema": schema}) if name in text])
    for number, statements in enumerate(MIGRATIONS[version:], start=version + 1):
        for statement in statements:
            tx.execute(statement)
        tx.execute(WRITE_VERSION, {"version": number})


def _lock_together(tx: Transaction, tables: list[str]) -> None:
    """Wait for a table only while holding no other against work, so that no deadlock can form."""
    # This mode stops no work, and can wait long enough for PostgreSQL to cancel an autovacuum.
    for table in tables:
        tx.execute(Sql(f"LOCK TABLE {table} IN SHARE UPDATE EXCLUSIVE MODE"))
    tx.execute(WAIT_BRIEFLY)
    tx.execute(SAVEPOINT)
    for rounds_left in reversed(range(MOST_ROUNDS)):
        try:
            for table in tables:
                tx.execute(Sql(f"LOCK TABLE {table} {'' if table == tables[0] else 'NOWAIT'}"))
            return
        except Exception as error:
            if table == tables[0] or not rounds_left or tx.dialect.classify(error) != Fault.BUSY:
                raise
            tx.execute(LET_GO)
            # The one that was in use is the one to wait for.
            tables = [table, *(other for other in tables if other != table)]


def _prepare_postgres(tx: Transaction, schema: str) -> None:
    [(encoding, has_schema)] = tx.execute(SURROUNDINGS, {"schema": schema})
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise ConfigurationError(f"Onward needs a UTF8 database, and this one is {encoding}")
    # Even with IF NOT EXISTS, creating a schema needs a right that the role may lack.
    if not has_schema:
        tx.execute(CREATE_SCHEMA)
