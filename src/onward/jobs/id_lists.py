"""Many ids as one value of a result. A row for each would cost more than the work on them."""

import re

import msgspec

from onward.database.sql import Sql

_decode = msgspec.json.Decoder(list[int]).decode


def gathering(statement: str) -> Sql:
    """A statement in which `gather(column)` is an aggregate that `read` understands."""
    gather = r"\bgather\(([\w ]+)\)"
    return Sql(
        postgres=re.sub(gather, r"string_agg(CAST(\1 AS text), ',')", statement),
        sqlite=re.sub(gather, r"group_concat(\1)", statement),
    )


def read(gathered: str | None) -> list[int]:
    return _decode(f"[{gathered or ''}]")
