"""Typed JSON that refuses whatever would come back changed."""

import dataclasses
import reprlib
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import msgspec

from onward.errors import InvalidArgument

MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 100

_EXACT = frozenset({int, str, bool, NoneType})


def _to_plain(value: Any) -> Any:
    if isinstance(value, PurePath):
        return str(value)
    if hasattr(type(value), "model_dump_json"):
        return msgspec.Raw(value.model_dump_json(by_alias=True, round_trip=True))
    raise TypeError(f"{type(value).__name__} has no JSON form")


def _from_plain(kind: Any, value: Any) -> Any:
    if kind is object:
        return value
    if isinstance(kind, type) and issubclass(kind, PurePath):
        return kind(value)
    if hasattr(kind, "model_validate_json"):
        return kind.model_validate_json(msgspec.json.encode(value))
    raise TypeError(f"{getattr(kind, '__name__', kind)} has no JSON form")


_encode = msgspec.json.Encoder(enc_hook=_to_plain).encode
_encode_sorted = msgspec.json.Encoder(enc_hook=_to_plain, order="sorted").encode


def decoder(kind: Any) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(kind, dec_hook=_from_plain)


def encode(value: Any, what: str) -> str:
    try:
        data = _encode(value)
    except RecursionError:
        raise InvalidArgument(f"{what} is nested deeper than {MAX_DEPTH} levels") from None
    except (TypeError, ValueError, OverflowError, msgspec.EncodeError) as error:
        raise InvalidArgument(f"{what} cannot be stored as JSON: {error}") from None
    if len(data) > MAX_BYTES:
        raise InvalidArgument(
            f"{what} takes {len(data):,} bytes as JSON, and the limit is {MAX_BYTES:,}; "
            "store the data elsewhere and pass a reference to it"
        )
    return data.decode()


def canonical(value: Any) -> str:
    """The same text for equal values, whatever the order of their dicts and sets."""
    return _encode_sorted(
        msgspec.to_builtins(
            value,
            enc_hook=lambda item: msgspec.json.decode(_encode(item)),
            str_keys=True,
            order="deterministic",
        )
    ).decode()


class Codec:
    """Stores values of one annotated type."""

    def __init__(self, kind: Any, what: str) -> None:
        members = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
        #: Types whose values always survive, so that they need no trial.
        self.exact = _EXACT if kind is Any else frozenset(t for t in _EXACT if t in members)
        try:
            self.decode = decoder(kind).decode
        except (TypeError, NameError) as error:
            raise InvalidArgument(f"the type of {what} cannot be read from JSON: {error}") from None

    def dump(self, value: Any, what: str) -> str:
        text = encode(value, what)
        if type(value) not in self.exact:
            try:
                _compare(value, self.decode(text), 0)
            except RecursionError:
                raise InvalidArgument(f"{what} is nested deeper than {MAX_DEPTH} levels") from None
            except _Changed as change:
                raise InvalidArgument(f"{what} {change}") from None
            except msgspec.DecodeError as error:
                raise InvalidArgument(
                    f"{what} does not fit its type: {error} (given {reprlib.repr(value)})"
                ) from None
        return text


@lru_cache(maxsize=512)
def codec_for(kind: Any) -> Codec:
    return Codec(kind, "the value")


def type_of(value: Any) -> Any:
    """The annotation under which values like this one come back as they are."""
    if type(value) is tuple:
        members = tuple(map(type_of, value))
        return tuple[members] if members else tuple  # type: ignore[valid-type]
    return Any if value is None else type(value)


class _Changed(Exception):
    pass


def _compare(given: Any, back: Any, depth: int) -> None:
    kind = type(given)
    if kind is type(back) or (kind is int and type(back) is float):
        if isinstance(given, datetime):
            if given.utcoffset() is None:
                raise _Changed(f"holds a naive datetime ({given}); give it a time zone")
            # Across zones, == is always false in a repeated hour; a difference is not.
            if not given - back:
                return
        elif (parts := _parts(given)) is None:
            if given == back:
                return
        elif depth >= MAX_DEPTH:
            raise RecursionError
        else:
            if kind is dict and given.keys() == back.keys():
                back = {key: back[key] for key in given} if list(given) != list(back) else back
            before, after = list(parts), list(_parts(back) or ())
            if len(before) == len(after):
                kinds = list(map(type, before))
                if not (
                    _EXACT.issuperset(kinds) and kinds == list(map(type, after)) and before == after
                ):
                    for pair in zip(before, after, strict=True):
                        _compare(*pair, depth + 1)
                return
    raise _Changed(
        f"would come back changed: the {kind.__name__} {reprlib.repr(given)} as "
        f"{reprlib.repr(back)}; annotate its exact type, or pass plain JSON values"
    )


def _parts(value: Any) -> Iterable[Any] | None:
    if isinstance(value, str | int | float):
        return None
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, set | frozenset):
        return sorted(value, key=_encode)
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.astuple(value)
    if hasattr(type(value), "model_dump_json"):
        return [*(item for _, item in value), value.__pydantic_private__]
    return None
