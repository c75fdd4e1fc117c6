"""The statements of a released format never change, even in ways that no dump would show."""

import hashlib

import pytest

from onward.database.mysql.tables import first_tables
from onward.database.postgres.migrations import TUNING
from onward.database.schema import MIGRATIONS

#: A format's digest is added when it is released: `python -m tests.format.test_frozen` prints it.
RELEASED = {
    1: "2d36b3e471d19b3a32ed3ddd7a2c91ca8f2a81348c4a8060aa429fb2a1e3e571",
    2: "be82d9fff6758e3cb0edbcd8df6f8887ed40b0914553d6914a7200051c47ea0a",
}
#: Its tables there are made in one step, with columns and indexes of their own.
FIRST_ON_MYSQL = 2


def digest(version):
    statements = [*MIGRATIONS[version - 1], *TUNING.get(version, [])]
    texts = [statement.text for statement in statements]
    if version == FIRST_ON_MYSQL:
        texts += [table.create() for table in first_tables().values()]
    text = ";".join(" ".join(text.split()) for text in texts)
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.parametrize("version", RELEASED)
def test_a_released_migration_is_unchanged(version):
    assert digest(version) == RELEASED[version], "add a migration; never edit a released one"


def test_only_the_newest_format_may_be_unreleased():
    assert set(RELEASED) >= set(range(1, len(MIGRATIONS)))


if __name__ == "__main__":
    print(f'    {len(MIGRATIONS)}: "{digest(len(MIGRATIONS))}",')
