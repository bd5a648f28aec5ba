"""A plugin's parameters, and whether a suite's values suit them."""

import inspect
import os
import sys
import types
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin

from bench.support.messages import unknown

_PLAIN: dict[object, tuple[type, ...]] = {
    bool: (bool,),
    int: (int,),
    float: (int, float),
    str: (str,),
    type(None): (type(None),),
}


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
    if isinstance(parameter.annotation, str):
        function = target.__init__ if isinstance(target, type) else target  # type: ignore[misc]
        with suppress(Exception):  # it may name something that only a type checker imports
            return eval(parameter.annotation, vars(sys.modules[function.__module__]))
        return Any
    return parameter.annotation


def spell(expected: Any) -> str:
    if get_origin(expected) in (Union, types.UnionType):
        return " | ".join(map(spell, get_args(expected)))
    if get_origin(expected) is Literal:
        return " | ".join(map(repr, get_args(expected)))
    if get_origin(expected) in (list, tuple, Sequence):
        return "list"
    return '"None"' if expected is type(None) else getattr(expected, "__name__", str(expected))


def type_problem(value: object, expected: Any) -> str | None:
    if _fits(value, expected):
        return None
    options = get_args(expected) if get_origin(expected) is not Literal else (expected,)
    choices = [c for option in options if get_origin(option) is Literal for c in get_args(option)]
    if isinstance(value, str) and choices:
        return unknown("value", value, map(str, choices + [None] * _fits(None, expected)))
    return f"expected {spell(expected)}, not {value!r:.60}"


def _fits(value: object, expected: Any) -> bool:
    origin, arguments = get_origin(expected), get_args(expected)
    if origin in (Union, types.UnionType):
        return any(_fits(value, option) for option in arguments)
    if origin is Literal:
        return value in arguments
    if origin in (list, Sequence):
        return isinstance(value, list) and all(_fits(v, a) for v in value for a in arguments)
    if expected in _PLAIN:
        return type(value) in _PLAIN[expected]
    if isinstance(kind := origin or expected, type) and issubclass(kind, os.PathLike):
        return isinstance(value, str)
    return True  # nothing is known of it
