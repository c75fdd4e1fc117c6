"""From a function's annotations to types."""

import inspect
import re
import typing
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from onward.errors import InvalidArgument


def resolve(
    function: Callable[..., Any],
    annotation: Any,
    what: str,
    local_names: Mapping[str, Any] | None = None,
) -> Any:
    """One annotation of a function as a type. Each alone, so that an error names the culprit."""
    if annotation is inspect.Parameter.empty:
        return Any
    holder = SimpleNamespace(__annotations__={"it": annotation})
    names = getattr(inspect.unwrap(function), "__globals__", {})
    try:
        return typing.get_type_hints(holder, names, local_names, include_extras=True)["it"]
    except (NameError, AttributeError, TypeError, SyntaxError) as error:
        hint = "; import it at the top of the module, outside TYPE_CHECKING"
        raise InvalidArgument(
            f"the type of {what} cannot be resolved: {error}"
            f"{hint if isinstance(error, NameError) else ''}"
        ) from None


def names_around(function: Callable[..., Any], annotations: Iterable[Any]) -> dict[str, Any]:
    """The local names that quoted annotations mention, if a running function is defining this one.

    They are gone by the time that the annotations are resolved.
    """
    code = getattr(inspect.unwrap(function), "__code__", None)
    frame = inspect.currentframe()
    while frame is not None and not any(inner is code for inner in frame.f_code.co_consts):
        frame = frame.f_back
    if code is None or frame is None or frame.f_locals is frame.f_globals:
        return {}
    mentioned = set(re.findall(r"\w+", " ".join(map(str, annotations))))
    return {name: value for name, value in frame.f_locals.items() if name in mentioned}
