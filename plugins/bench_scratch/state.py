"""A fitted model as a description that JSON can hold, and named arrays.

A model is a tree of parts. The description names each by the word given to `part`, and not by its
class, so classes may be renamed or moved. Reading builds only those parts, from fields of the
declared types, and runs nothing that the description names.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cache
from types import UnionType
from typing import (
    Any,
    ClassVar,
    TypeVar,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
AnyPart = TypeVar("AnyPart", bound="Part")

_parts: dict[str, type[Part]] = {}


class Part:
    """A frozen record whose fields are numbers, text, arrays, other parts, or tuples of those."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    saved_as: ClassVar[str]

    def __getstate__(self) -> dict[str, Any]:
        """Without what was cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass_transform(frozen_default=True, eq_default=False)
def part(name: str) -> Callable[[type[AnyPart]], type[AnyPart]]:
    """Saved models hold this name and those of the fields. Changing one needs a new version."""

    def register(kind: type[AnyPart]) -> type[AnyPart]:
        kind.saved_as, _parts[name] = name, kind
        return dataclass(frozen=True, eq=False)(kind)

    return register


def describe(value: Any, place: str, arrays: Arrays) -> Any:
    """The description of a value. Its arrays go into `arrays`, named by their places."""
    if isinstance(value, Part):
        return {"part": value.saved_as, **describe(value.__getstate__(), place, arrays)}
    if isinstance(value, dict):
        return {key: describe(each, f"{place}.{key}", arrays) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return [describe(each, f"{place}.{i}", arrays) for i, each in enumerate(value)]
    if isinstance(value, np.ndarray):
        shared = next((name for name, other in arrays.items() if other is value), place)
        arrays[shared] = value
        return {"array": shared}
    if isinstance(value, np.generic):
        value = value.item()
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def build(kind: Any, node: Any, place: str, arrays: Mapping[str, Any]) -> Any:
    """The value of the type `kind` that a description stands for, or a ValueError."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        if node is None and type(None) in arguments:
            return None
        return build(arguments[0], node, place, arrays)
    if origin is np.ndarray and isinstance(node, dict) and isinstance(node.get("array"), str):
        return _array(get_args(arguments[1])[0], node["array"], arrays)
    if origin in (tuple, list) and isinstance(node, list):
        return origin(build(arguments[0], v, f"{place}.{i}", arrays) for i, v in enumerate(node))
    if origin is dict and isinstance(node, dict):
        return {key: build(arguments[1], v, f"{place}.{key}", arrays) for key, v in node.items()}
    if kind is float and (node in ("inf", "-inf") or (type(node) in (int, float) and node == node)):
        return float(node)
    if kind in (bool, int, str) and type(node) is kind:
        return node
    found = _parts.get(str(node.get("part"))) if isinstance(node, dict) else None
    if found is None or not (isinstance(kind, type) and issubclass(found, kind)):
        raise ValueError(f"{place} cannot be {str(node)[:60]}")
    content = {key: value for key, value in node.items() if key != "part"}
    return found(**build_each(_field_types(found.saved_as), content, place, arrays))


def build_each(
    kinds: Mapping[str, Any], nodes: Mapping[str, Any], place: str, arrays: Mapping[str, Any]
) -> dict[str, Any]:
    if odd := sorted(kinds.keys() ^ nodes.keys()):
        raise ValueError(f"{place} {'lacks' if odd[0] in kinds else 'cannot have'} {odd[0]!r}")
    return {key: build(kind, nodes[key], f"{place}.{key}", arrays) for key, kind in kinds.items()}


@cache
def _field_types(name: str) -> dict[str, Any]:
    hints = get_type_hints(kind := _parts[name])
    return {field.name: hints[field.name] for field in fields(kind)}


def _array(dtype: type[np.generic], name: str, arrays: Mapping[str, Any]) -> NDArray[Any]:
    array = arrays.get(name)
    if not isinstance(array, np.ndarray) or array.dtype.kind != np.dtype(dtype).kind:
        raise ValueError(f"there is no array {name!r} of {np.dtype(dtype)}")
    if np.isnan(array).any():
        raise ValueError(f"the array {name!r} holds NaN")
    return np.asarray(array, dtype)
