"""Unique keys and limits' keys that have a secret in them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from weakref import WeakKeyDictionary

from onward.client.client import Client
from onward.database.database import Database
from onward.database.retry_policy import RetryPolicy
from onward.engine import secret_keys
from onward.errors import DatabaseError, InvalidArgument
from onward.tasks import canonical
from onward.tasks.codec.keyring import HOW_TO_SET

_digest_keys: WeakKeyDictionary[Database, bytes] = WeakKeyDictionary()


@contextmanager
def digest_key(client: Client, *, in_transaction: bool) -> Iterator[None]:
    keyring, database = client.keyring, client.database
    if not keyring.keys:
        raise InvalidArgument(f"a job's key is made of a secret, which needs a key; {HOW_TO_SET}")
    if database not in _digest_keys:
        read = partial(secret_keys.digest_key, keyring=keyring)
        _digest_keys[database], lacking = client.read("read the digest key", read)
        # Store it under the keys that lack it. Every worker does so too as it starts, so this is
        # skipped where it could wait for the caller's own locks.
        if lacking and len(keyring.keys) > 1 and not in_transaction:
            with suppress(DatabaseError):
                store = partial(secret_keys.pass_on_digest_key, keyring=keyring)
                client.write("store the digest key", store, retry_policy=RetryPolicy(0))
    before = canonical.digest_key.set(_digest_keys[database])
    try:
        yield
    finally:
        canonical.digest_key.reset(before)
