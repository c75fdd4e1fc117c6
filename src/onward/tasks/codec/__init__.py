"""Typed JSON for arguments, results, steps and cursors. It refuses what would come back changed."""

import reprlib
from functools import cached_property, lru_cache
from typing import Any

import msgspec

from onward.errors import InvalidArgument
from onward.tasks.codec import encoding, secret
from onward.tasks.codec.converters import Converters, decoder
from onward.tasks.codec.keyring import Keyring
from onward.tasks.codec.round_trip import MAX_DEPTH, Changed, compare
from onward.tasks.codec.secret import MARK, SIGN
from onward.tasks.codec.unions import members_of
from onward.tasks.codec.values import EXACT

MAX_BYTES = 16 * 1024 * 1024


def encode(value: Any, what: str) -> str:
    """JSON for a value that is stored in the clear, and so must hold no secret."""
    text = open_json(value, what)
    return _encrypted(text, what, None) if MARK in text else text


def _encrypted(text: str, what: str, keyring: Keyring | None) -> str:
    if keyring is None and secret.OPEN.search(text):
        raise InvalidArgument(f"{what} cannot hold a secret, since it is stored in the clear")
    return keyring.encrypt(text, what) if keyring else text


def open_json(value: Any, what: str) -> str:
    """With its secrets in their open form, which must never be stored."""
    try:
        data = encoding.to_json(value)
    except RecursionError:
        raise InvalidArgument(f"{what} is nested deeper than {MAX_DEPTH} levels") from None
    except encoding.ERRORS as error:
        raise InvalidArgument(f"{what} cannot be stored as JSON: {error}") from None
    if len(data) > MAX_BYTES:
        raise InvalidArgument(
            f"{what} would take {len(data):,} bytes as JSON, and the limit is {MAX_BYTES:,}; "
            "store the data elsewhere and pass a reference to it"
        )
    return data.decode()


class Codec:
    """Stores values of one annotated type.

    A result is known only when the work is done, so every part of its type must be storable. For
    an argument it is enough that the given value is, and `whole` is false.
    """

    def __init__(
        self, kind: Any, what: str, keyring: Keyring | None = None, *, whole: bool = True
    ) -> None:
        self._annotation, self._keyring = kind, keyring
        converters = Converters()
        try:
            self._converter = converters.get(kind)
            #: The type as msgspec can read it.
            self.kind = self._converter.kind
            self._decode = decoder(self.kind)
            if whole and converters.unusable:
                raise TypeError(converters.unusable[0])
        except (TypeError, NameError) as error:
            raise InvalidArgument(f"the type of {what} cannot be read from JSON: {error}") from None
        #: Types whose values always survive, so that they are not read back to check.
        self.exact = EXACT if self.kind is Any else {it for it in EXACT if it in members_of(kind)}

    @cached_property
    def has_secret(self) -> bool:
        return secret.is_in(self._annotation)

    def decode(self, text: str) -> Any:
        if MARK in text and self._keyring:
            return secret.decoded(self._decode, self._keyring.decrypt(text))
        return self._decode(text)

    def dump(self, value: Any, what: str) -> str:
        text = open_json(value, what) if type(value) in self.exact else self.checked(value, what)
        return _encrypted(text, what, self._keyring) if SIGN in text else text

    def checked(self, value: Any, what: str) -> str:
        """Its `open_json`, if the value would come back from that as it is."""
        text = ""
        try:
            text = open_json(self._converter.written(value), what)
            back = secret.decoded(self._decode, text) if MARK in text else self._decode(text)
            compare(value, back)
        except RecursionError:
            raise InvalidArgument(f"{what} is nested deeper than {MAX_DEPTH} levels") from None
        except Changed as change:
            fault = change.without_values if MARK in text or self.has_secret else change
            raise InvalidArgument(f"{what} {fault}") from None
        except msgspec.DecodeError as error:
            nan = "; JSON has no NaN or infinity" if "`float`, got `null`" in str(error) else ""
            given = "" if self.has_secret else f" (given {reprlib.repr(value)})"
            raise InvalidArgument(f"{what} does not fit its type: {error}{given}{nan}") from None
        except InvalidArgument:
            raise
        except encoding.ERRORS as error:
            raise InvalidArgument(f"{what} cannot be stored as JSON: {error}") from None
        return text


def codec_for(kind: Any, keyring: Keyring | None = None) -> Codec:
    try:
        hash(kind)
    except TypeError:
        return Codec(kind, "the value", keyring)
    # With its text, since unions are equal in any order and are read in their own.
    return _cached_codec(kind, str(kind), keyring)


@lru_cache(maxsize=512)
def _cached_codec(kind: Any, text: str, keyring: Keyring | None) -> Codec:
    return Codec(kind, "the value", keyring)


def type_of(value: Any) -> Any:
    """The annotation under which values like this one come back as they are."""
    if type(value) is tuple:
        members = tuple(map(type_of, value))
        return tuple[members] if members else tuple  # type: ignore[valid-type]
    return Any if value is None else type(value)
