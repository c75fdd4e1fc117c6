"""A task's parameters: from a call to stored JSON, and back."""

import inspect
import re
from collections.abc import Callable
from functools import cached_property
from inspect import Parameter
from typing import Any, Optional, ParamSpecArgs, ParamSpecKwargs, get_args, get_origin

import msgspec
from msgspec.structs import asdict

from onward.errors import InvalidArgument
from onward.tasks import callables, codec
from onward.tasks.annotations import names_around, resolve
from onward.tasks.codec import Codec, secret
from onward.tasks.codec.converters import decoder
from onward.tasks.codec.encoding import refusing
from onward.tasks.codec.keyring import ANY_KEY, HOW_TO_SET, Keyring, needs_of
from onward.tasks.codec.secret import MARK, SIGN

_BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
_UNPACK = re.compile(r"\*|.*Unpack\[")


class Signature:
    """Annotations are resolved on first use, so they may name classes defined further down."""

    def __init__(self, function: Callable[..., Any], task: str, keyring: Keyring) -> None:
        self._keyring = keyring
        self._function = function
        self._task = task
        self._signature = callables.callers_signature(function)
        self.parameters = parameters = self._signature.parameters
        self._all_by_name = all(p.kind in _BY_NAME for p in parameters.values())
        self._required = {
            name
            for name, p in parameters.items()
            if p.default is p.empty and p.kind not in callables.VARIADIC
        }
        self._positional = tuple(
            name for name, p in parameters.items() if p.kind is p.POSITIONAL_OR_KEYWORD
        )
        #: How many positional arguments give every parameter, if any number does.
        self._complete = len(parameters) if len(self._positional) == len(parameters) else -1
        self._has_optional = len(self._required) < len(parameters)
        self._names = set(parameters)
        self._what = f"the arguments of {task}()"
        self._codecs: dict[str, Codec] = {}
        annotations = [p.annotation for p in parameters.values()]
        self._local_names = names_around(
            function, [*annotations, self._signature.return_annotation]
        )

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The given arguments by parameter name."""
        # inspect's own bind would cost more than all the rest of an enqueue in bulk.
        given = dict(zip(self._positional, args))  # noqa: B905
        if kwargs:
            given.update(kwargs)
        elif len(args) == self._complete:
            return given
        if (
            self._all_by_name
            and len(given) == len(args) + len(kwargs)
            and (given.keys() == self._names or self._required <= given.keys() <= self._names)
        ):
            return given
        try:
            given = self._signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            unknown = [name for name in kwargs if name not in self._names]
            takes_any = any(p.kind is p.VAR_KEYWORD for p in self.parameters.values())
            fault = (
                f"got an unexpected argument {unknown[0]!r}"
                if unknown and not takes_any
                else f"was called wrongly: {error}"
            )
            takes = ", ".join(self.parameters) or "nothing"
            raise InvalidArgument(f"{self._task}() {fault}; it takes: {takes}") from None
        for name, parameter in self.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD and _UNPACK.match(str(parameter.annotation)):
                given.setdefault(name, {})  # Its TypedDict may have required keys.
        return given

    def with_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        defaults = {n: p.default for n, p in self.parameters.items() if p.default is not p.empty}
        return defaults | given

    def dump(self, given: dict[str, Any]) -> str:
        return self.encrypted(self.open_json(given))

    def encrypted(self, text: str) -> str:
        # A result that could not be stored is refused now, not after the work.
        if self.returns_secret and not self._keyring.keys:
            raise InvalidArgument(f"{self._task}() returns a secret, with no key; {HOW_TO_SET}")
        return self._keyring.encrypt(text, self._what)

    def open_json(self, given: dict[str, Any]) -> str:
        """Not to be stored before it is `encrypted`, if it may have a secret."""
        codecs = self._codecs
        stored = given
        for name, value in given.items():
            its = codecs.get(name) or self.codec(name)
            if type(value) not in its.exact:
                stored = {**stored, name: msgspec.Raw(its.checked(value, self._argument(name)))}
        return codec.open_json(stored, self._what)

    def load(self, payload: str) -> dict[str, Any]:
        given: dict[str, Any]
        if SIGN in payload and MARK in payload:
            given = asdict(secret.decoded(self._decode, self._keyring.decrypt(payload)))
        else:
            given = asdict(self._decode(payload))
        if self._has_optional:
            return {name: value for name, value in given.items() if value is not msgspec.UNSET}
        return given

    def needs(self, payload: str) -> str:
        """The secret keys without which these arguments cannot be run."""
        return needs_of(payload) or (ANY_KEY if self.returns_secret else "")

    def call(self, given: dict[str, Any]) -> Any:
        self.result  # noqa: B018 - Raises before the work if no result could be stored.
        if self._all_by_name:
            return self._function(**given)
        bound = inspect.BoundArguments(self._signature, given)
        bound.apply_defaults()
        return self._function(*bound.args, **bound.kwargs)

    @cached_property
    def result(self) -> Codec:
        what = f"the result of {self._task}()"
        return Codec(self._resolve(self._signature.return_annotation, what), what, self._keyring)

    @cached_property
    def returns_secret(self) -> bool:
        """Raises if the result's type cannot be stored."""
        return self.result.has_secret

    def _resolve(self, annotation: Any, what: str) -> Any:
        return resolve(self._function, annotation, what, self._local_names)

    def codec(self, name: str) -> Codec:
        """Made when the argument is first given, so that one which never is may have any type."""
        if name not in self._codecs:
            parameter, what = self.parameters[name], self._argument(name)
            kind = self._resolve(parameter.annotation, what)
            if parameter.kind in callables.VARIADIC:
                kind = _collected(kind, parameter.kind is parameter.VAR_KEYWORD)
            elif parameter.default is None and kind is not Any:
                kind = Optional[kind]  # noqa: UP045 - Not every annotation supports `|`.
            self._codecs[name] = Codec(kind, what, self._keyring, whole=False)
        return self._codecs[name]

    def _argument(self, name: str) -> str:
        return f"argument {name!r} of {self._task}()"

    @cached_property
    def _decode(self) -> Callable[[str], Any]:
        fields: list[Any] = []
        for name in self.parameters:
            try:
                kind = self.codec(name).kind
            except InvalidArgument as error:
                kind = refusing(str(error))
            fields.append((name, kind) if name in self._required else (name, kind, msgspec.UNSET))
        shape = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
        return decoder(shape)


def _collected(kind: Any, by_name: bool) -> Any:
    """The type of all of `*args` or `**kwargs`, given their annotation."""
    if getattr(get_origin(kind), "_name", None) == "Unpack":
        [whole] = get_args(kind)
        if by_name or get_origin(whole) is tuple:
            return whole
        kind = Any
    elif isinstance(kind, ParamSpecArgs | ParamSpecKwargs):
        kind = Any
    return dict[str, kind] if by_name else tuple[kind, ...]
