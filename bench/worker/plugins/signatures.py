"""A plugin's parameters, and whether a suite's values suit them."""

import inspect
import json
import sys
import types
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from bench.support.messages import literal_choices, unknown

_BEYOND_TOML = {"is_instance_of", "is_subclass_of", "needs_python_object", "callable_type"}
"""pydantic's complaints about a type, such as an array, that no suite's value could have."""


@cache
def parameters(target: Callable[..., object]) -> dict[str, inspect.Parameter]:
    """By name; a catch-all for keywords is under "**"."""
    with suppress(ValueError, TypeError):  # classes written in C may have no signature
        return {
            "**" if p.kind is p.VAR_KEYWORD else name: p
            for name, p in inspect.signature(target).parameters.items()
            if p.kind is not p.VAR_POSITIONAL
        }
    return {"**": inspect.Parameter("any", inspect.Parameter.VAR_KEYWORD)}


def annotation(target: Callable[..., object], name: str) -> Any:
    """A parameter's type: as annotated, else Any."""
    parameter = parameters(target).get(name)
    if parameter is None or parameter.annotation is parameter.empty:
        return Any
    function = target.__init__ if isinstance(target, type) else target  # type: ignore[misc]
    # One at a time, since another may name something that only a type checker imports.
    alone = types.SimpleNamespace(__annotations__={name: parameter.annotation})
    with suppress(Exception):
        return get_type_hints(alone, vars(sys.modules[function.__module__]))[name]
    return Any


def spell(expected: Any) -> str:
    if get_origin(expected) in (Union, types.UnionType):
        return " | ".join(map(spell, get_args(expected)))
    if get_origin(expected) is Literal:
        return " | ".join(map(repr, get_args(expected)))
    if get_origin(expected) in (list, tuple, Sequence):
        return "list"
    return '"None"' if expected is type(None) else getattr(expected, "__name__", str(expected))


def type_problem(value: object, expected: Any) -> str | None:
    """None where the value fits, or where only the plugin can tell."""
    if expected is Any:
        return None
    # Not at the top, where it would slow the start of every worker that replaces another.
    from pydantic import PydanticUserError, TypeAdapter, ValidationError

    try:
        adapter = TypeAdapter(expected, config={"arbitrary_types_allowed": True})
        # As JSON, in which a list may stand for a tuple and text for a path, as in TOML.
        adapter.validate_json(json.dumps(value), strict=True)
    except PydanticUserError:
        return None
    except ValidationError as invalid:
        if not _BEYOND_TOML & {error["type"] for error in invalid.errors()}:
            return _complaint(value, expected)
    return None


def _complaint(value: object, expected: Any) -> str:
    if isinstance(value, str) and (choices := literal_choices(expected)):
        if type(None) in get_args(expected):
            choices.append(None)
        return unknown("value", value, map(str, choices))
    return f"expected {spell(expected)}, not {value!r:.60}"
