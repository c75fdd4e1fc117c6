"""The shared schema as MySQL's tables.

Changing a table is slow and commits, and no release of format 1 ran on MySQL. So the statements of
the first two formats are folded into one CREATE TABLE for each table.
"""

import re
from dataclasses import dataclass, field
from functools import cache

from onward.database.migrations import CREATE_FORMAT
from onward.database.mysql import indexes
from onward.database.schema.format1 import VERSION_1
from onward.database.schema.format2 import VERSION_2
from onward.database.sql import Sql, split
from onward.records import State

FOLDED = [CREATE_FORMAT, *VERSION_1, *VERSION_2]
#: See `signals.py` and `mutexes.py`.
OWN_TABLES = [
    Sql("""
        CREATE TABLE onward_signals (
            id {identity},
            sent_at double precision NOT NULL,
            repeats boolean NOT NULL,
            messages text NOT NULL
        )
    """),
    Sql("CREATE TABLE onward_mutexes (name text {bytewise} PRIMARY KEY)"),
]

#: An index holds at most 3,072 bytes, and counts four for each character.
_SHORT_TEXT = "varchar(500)"
_SHORT_TEXTS = {
    **dict.fromkeys(("task", "queue", "fair_key"), "varchar(200)"),
    "secret_keys": "varchar(1000)",
    "onward_checkpoints.name": "varbinary(2600)",
    "onward_children.name": "varbinary(2600)",
}
_WORDS = ("state", "kind")

_CREATE_TABLE = re.compile(r"CREATE TABLE (\w+) \((.*)\)")
_ADD_COLUMN = re.compile(r"ALTER TABLE (\w+) ADD COLUMN (.*)")
_CREATE_INDEX = re.compile(r"CREATE (?:UNIQUE )?INDEX (\w+) ON (\w+) \((.*?)\)(?: WHERE .*)?")


@dataclass
class Table:
    name: str
    #: Each column's definition in the shared schema.
    columns: dict[str, str] = field(default_factory=dict)
    key: list[str] = field(default_factory=list)
    indexes: list[str] = field(default_factory=list)

    @property
    def is_numbered(self) -> bool:
        return "{identity}" in self.columns.get("id", "")

    def type_of(self, column: str) -> str:
        """As `rows(...)` names it."""
        return "text" if self.columns[column].startswith("text") else "bigint"

    def add(self, definition: str) -> None:
        name, _, rest = definition.partition(" ")
        if name == "PRIMARY":
            self.key = re.findall(r"\w+", rest)[1:]
            return
        self.columns[name] = rest.replace(" PRIMARY KEY", "")
        if re.search(r"PRIMARY KEY|\{identity\}|\{key\}", rest):
            self.key = [name]

    def column(self, name: str) -> str:
        definition = self.columns[name]
        if name == "state" and self.name in ("onward_jobs", "onward_history"):
            text = f"enum{tuple(state.value for state in State)}"
        elif name in _WORDS:
            text = "varchar(20)"
        elif "{bytewise}" in definition or name in self.key or " DEFAULT " in definition:
            text = _SHORT_TEXTS.get(f"{self.name}.{name}") or _SHORT_TEXTS.get(name, _SHORT_TEXT)
        else:
            text = "longtext"
        return f"`{name}` {re.sub('^text', text, definition)}"

    def create(self) -> str:
        parts = [
            *map(self.column, self.columns),
            *(f"{it} STORED INVISIBLE" for it in indexes.GENERATED.get(self.name, ())),
            f"PRIMARY KEY ({', '.join(f'`{name}`' for name in self.key)})",
            *self.indexes,
        ]
        return f"""
            CREATE TABLE IF NOT EXISTS {self.name} ({", ".join(parts)})
            ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4 COLLATE {{collation}}
        """


def defines(statement: Sql) -> bool:
    return statement.text.split()[0] not in ("INSERT", "UPDATE", "DELETE")


@cache
def first_tables() -> dict[str, Table]:
    tables: dict[str, Table] = {}
    for statement in FOLDED + OWN_TABLES:
        text = " ".join(statement.text.split())
        if match := _CREATE_TABLE.fullmatch(text):
            tables[match[1]] = _table(*match.groups())
        elif match := _ADD_COLUMN.fullmatch(text):
            tables[match[1]].add(match[2])
        elif match := _CREATE_INDEX.fullmatch(text):
            if not indexes.LEFT_OUT.fullmatch(match[1]):
                columns = indexes.COLUMNS.get(match[1], match[3])
                tables[match[2]].indexes.append(f"INDEX {match[1]} ({columns})")
        elif defines(statement) and "{marker}" not in text:
            raise ValueError(f"{statement} cannot be folded into a table")
    return tables


def translate(statement: Sql) -> str:
    """A definition of a later format."""
    text = " ".join(statement.text.split())
    if match := _CREATE_TABLE.fullmatch(text):
        return _table(*match.groups()).create()
    if match := _ADD_COLUMN.fullmatch(text):
        (table := Table(match[1])).add(match[2])
        return f"ALTER TABLE {table.name} ADD COLUMN {table.column(*table.columns)}"
    if match := _CREATE_INDEX.fullmatch(text):
        return f"CREATE INDEX {match[1]} ON {match[2]} ({match[3]})"
    return text


def _table(name: str, definitions: str) -> Table:
    table = Table(name)
    for definition in split(definitions):
        table.add(definition)
    if not table.key:
        # Rows are locked by their key, and some hosts demand one.
        table.add("id {identity}")
    return table
