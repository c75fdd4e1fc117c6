"""What can be a task: a function, a method, a partial or a callable object, decorated or not."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Callable
from functools import partial
from inspect import Parameter
from pathlib import Path
from types import MethodType
from typing import Any

_SCRIPTS = ("__main__", "__mp_main__")
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)

if sys.version_info >= (3, 14):
    from annotationlib import Format

    #: `inspect.signature`, where an annotation may name a class that does not exist yet.
    signature = partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    signature = inspect.signature


def body_of(function: Any) -> Any:
    """The function whose code runs first in a call."""
    if isinstance(function, partial):
        return body_of(function.func)
    if isinstance(function, MethodType | staticmethod):
        return body_of(function.__func__)
    return body_of(function.__call__) if _is_object(function) else function


def source_of(function: Any) -> Any:
    """The function that its user wrote, under any decorators."""
    inner = inspect.unwrap(function) if not isinstance(function, type) else function
    return inner if (body := body_of(inner)) is inner else source_of(body)


def is_async(function: Any) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(body_of(function))


def is_redefinition(old: Any, new: Any) -> bool:
    """A module that is reloaded, or runs as a script and is also imported, defines all twice.

    Its code is then compiled again. Closures, and the methods of two objects, share their code.
    """
    before, now = (getattr(source_of(it), "__code__", None) for it in (old, new))
    if old == new or before is None or now is None or before is now:
        return bool(old == new)
    return (before.co_filename, before.co_firstlineno) == (now.co_filename, now.co_firstlineno)


def _is_object(function: Any) -> bool:
    call = getattr(type(function), "__call__", None)  # noqa: B004
    return inspect.isfunction(call) and not isinstance(function, type)


def callers_signature(function: Any) -> inspect.Signature:
    """What a caller passes, which leaves out the arguments that a decorator supplies."""
    if isinstance(function, partial):
        return signature(partial(_stub(function.func), *function.args, **function.keywords))
    if isinstance(function, MethodType):
        return signature(MethodType(_stub(function.__func__), function.__self__))
    if hasattr(function, "__signature__"):
        return signature(function)
    if not hasattr(function, "__wrapped__"):
        return callers_signature(function.__call__) if _is_object(function) else signature(function)
    wrapper, inner = body_of(function), callers_signature(function.__wrapped__)
    if not inspect.isfunction(wrapper) or isinstance(function, staticmethod):
        return inner
    own = signature(function, follow_wrapped=False)
    if not any(it.kind in VARIADIC for it in own.parameters.values()):
        return own

    places, keywords = _supplied_by(wrapper, function)
    parameters = [
        it.replace(kind=it.KEYWORD_ONLY, default=None)
        if it.name in keywords and it.default is it.empty and it.kind not in VARIADIC
        else it
        for place, it in enumerate(inner.parameters.values())
        if place not in places or it.kind >= it.VAR_POSITIONAL
    ]
    return inner.replace(parameters=sorted(parameters, key=lambda it: it.kind))


def _stub(function: Any) -> Callable[..., None]:
    def stub() -> None: ...

    vars(stub)["__signature__"] = callers_signature(function)
    return stub


def _supplied_by(wrapper: Any, decorated: Any) -> tuple[set[int], set[str]]:
    """The positions and keywords that a wrapper fills itself, as in `wrapped(session, *args)`.

    Only its source tells. `functools.wraps` makes every wrapper claim the whole signature.
    """
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(wrapper.__code__)))
        held = inspect.getclosurevars(wrapper).nonlocals
    except (OSError, SyntaxError, ValueError):
        return set(), set()
    if decorated is not wrapper:
        held = {f"self.{name}": it for name, it in getattr(decorated, "__dict__", {}).items()}
    wrapped = {name for name, value in held.items() if value is decorated.__wrapped__}
    own = wrapper.__code__.co_varnames[: wrapper.__code__.co_argcount]

    places: list[set[int]] = []
    keywords: set[str] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Call(callee, args, named) if ast.unparse(callee) in wrapped:
                stars = [n for n, it in enumerate(args) if isinstance(it, ast.Starred)]
                leading = stars[0] if stars else 0
                # A wrapper may also name its first parameters, and pass on something made of them.
                extra = leading - len(own) + (decorated is not wrapper)
                foreign = [n for n in range(leading) if ast.unparse(args[n]) not in own]
                places.append(set(foreign[: max(extra, 0)]))
                keywords |= {it.arg for it in named if it.arg}
            case ast.Subscript(_, ast.Constant(str(name)), ast.Store()):
                keywords.add(name)
            case ast.Call(ast.Attribute(_, "setdefault"), [ast.Constant(str(name)), _]):
                keywords.add(name)
    return set.intersection(*places) if places else set(), keywords - set(own)


def importable_module(module: str, function: Callable[..., Any]) -> str:
    """The name under which a worker imports the module, also if it now runs as a script."""
    if module not in _SCRIPTS:
        return module
    # Not sys.modules["__main__"], which under a profiler or a debugger is that tool.
    names = getattr(source_of(function), "__globals__", vars(sys.modules["__main__"]))
    spec = names.get("__spec__")
    if spec is not None and spec.name not in _SCRIPTS:
        return str(spec.name)
    return locate(names["__file__"])[1] if names.get("__file__") else "__main__"


def locate(file: str) -> tuple[Path, str]:
    """The folder from which a source file is imported, and its name from there."""
    path = Path(file).resolve()
    parts = [] if path.stem == "__init__" else [path.stem]
    for folder in path.parents:
        if not (folder / "__init__.py").exists():
            break
        parts.insert(0, folder.name)
    return folder, ".".join(parts)
