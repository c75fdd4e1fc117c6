"""An app's secret keys. They turn the open form of each secret in some JSON into its stored form.

The stored form has the id of its key and a Fernet token: {"$secret": "1a2b3c4d.gAAAAA..."}.
"""

import os
import re
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from onward.errors import ConfigurationError, InvalidArgument, SecretKeyMissing
from onward.masking import MASK
from onward.tasks.codec.secret import FIELD, MARK, OPEN

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

SHORTEST_KEY = 20
#: A job's "needs" are the ids of the keys that its worker must have, as one text with this before
#: each id. No task's name has a line feed, so a name and needs can be joined.
NEEDS = "\n"
#: The need of a job that has no secret yet, but will have one to store.
ANY_KEY = NEEDS + "any"
HOW_TO_SET = "pass App(secret_keys=[...]) or set ONWARD_SECRET_KEYS"
_STORED = re.compile(r'\{"\$secret":"([0-9a-f]{8})\.(gAAAAA[\w=-]+)"\}', re.ASCII)

GivenKeys = Iterable[str | bytes] | str | bytes | None


class Key:
    def __init__(self, text: str) -> None:
        self.text = text
        #: Tells which key a secret needs, and nothing about the key.
        self.id = self.derive("id").hex()[:8]

    def derive(self, purpose: str) -> bytes:
        import hmac

        # A key is random already, so it needs no stretching.
        return hmac.digest(os.fsencode(self.text), f"onward {purpose}".encode(), "sha256")

    @cached_property
    def _fernet(self) -> "Fernet":
        from base64 import urlsafe_b64encode

        from cryptography.fernet import Fernet

        return Fernet(urlsafe_b64encode(self.derive("encryption")))

    def encrypt(self, data: bytes) -> str:
        return self._fernet.encrypt(data).decode()

    def decrypt(self, token: str) -> bytes:
        from cryptography.fernet import InvalidToken

        try:
            return self._fernet.decrypt(token)
        except InvalidToken:
            raise msgspec.ValidationError("a stored secret is damaged") from None


class Keyring:
    @cached_property
    def keys(self) -> dict[str, Key]:
        """By id. The first encrypts. The environment is read on first use, as for the URL."""
        return checked_keys(os.environ.get("ONWARD_SECRET_KEYS", ""), "ONWARD_SECRET_KEYS")

    def lacks(self, needs: str) -> str:
        """Those of the needs that it does not meet."""
        return as_needs(unmet(needs, self.keys))

    def encrypt(self, text: str, what: str) -> str:
        if MARK not in text:
            return text
        if _STORED.search(text):
            raise InvalidArgument(f"{what} has the form of an encrypted secret; pass a Secret")
        if not OPEN.search(text):
            return text
        if not self.keys:
            raise InvalidArgument(f"there is a secret in {what}, and no key for it; {HOW_TO_SET}")
        key = next(iter(self.keys.values()))
        return OPEN.sub(lambda it: _form(f"{key.id}.{key.encrypt(bytes.fromhex(it[1]))}"), text)

    def decrypt(self, text: str) -> str:
        if missing := sorted(key_ids(text) - self.keys.keys()):
            raise SecretKeyMissing(
                f"a secret needs the key {missing[0]}, which this app does not have; {HOW_TO_SET}"
            )
        return _STORED.sub(lambda it: _form(f"open:{self.keys[it[1]].decrypt(it[2]).hex()}"), text)

    def same(self, one: str, other: str) -> bool:
        """Whether two texts are equal once decrypted. Each encryption gives another token."""
        try:
            return one == other or (MARK in one and self.decrypt(one) == self.decrypt(other))
        except (SecretKeyMissing, msgspec.ValidationError):
            return False

    def with_digests(self, text: str) -> str:
        """The JSON with a digest for each secret. Under one key, equal secrets get the same."""

        def digest(secret: re.Match[str]) -> str:
            key = self.keys[secret[1]]
            return key.derive(f"digest of {key.decrypt(secret[2]).hex()}").hex()

        return _STORED.sub(digest, text) if MARK in text else text


def checked_keys(given: Any, what: str) -> dict[str, Key]:
    if isinstance(given, str | bytes):
        given = [it for it in os.fsdecode(given).split(",") if it.strip()]
    if not isinstance(given, Iterable):
        raise ConfigurationError(f"{what} takes a list of keys, the newest first")
    keys = []
    for position, key in enumerate(given, 1):
        if not isinstance(key, str | bytes) or len(key.strip()) < SHORTEST_KEY:
            raise ConfigurationError(
                f"key {position} of {what} must be random text of at least {SHORTEST_KEY} "
                "characters; `openssl rand -hex 32` makes one"
            )
        keys.append(Key(os.fsdecode(key).strip()))
    if keys:
        from importlib.util import find_spec

        if not find_spec("cryptography"):
            raise ConfigurationError(f"{what} needs `pip install 'onward[secrets]'`")
    return {key.id: key for key in keys}


def _form(value: str) -> str:
    return f'{{"{FIELD}":"{value}"}}'


def key_ids(text: str) -> set[str]:
    return {match[1] for match in _STORED.finditer(text)} if MARK in text else set()


def as_needs(ids: Iterable[str]) -> str:
    return "".join(NEEDS + key_id for key_id in sorted(ids))


def needs_of(text: str) -> str:
    return as_needs(key_ids(text))


def unmet(needs: str, ids: Collection[str]) -> list[str]:
    met = {*ids, ANY_KEY[1:]} if ids else ()
    return [key_id for key_id in needs.split(NEEDS)[1:] if key_id not in met]


def without_secrets(text: str) -> str:
    """The JSON with a mask in the place of each secret."""
    return OPEN.sub(f'"{MASK}"', _STORED.sub(f'"{MASK}"', text)) if MARK in text else text
