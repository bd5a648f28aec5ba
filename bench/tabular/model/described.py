"""Estimators that a model file holds as plain data, so that their classes are free to change.

Such an estimator has `to_state`, which gives a description that JSON can hold and named arrays, and
a class method `from_state`, which checks them. `suites/templates/trusted.toml` declares which do.
"""

import copy
import io
import json
import pickle
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

import skops.io

from bench.contracts import Array
from bench.suite.shipped import declared_trust

Node = dict[str, Any]
"""Of the tree in skops's `schema.json`."""


class Described:
    """Stands for an estimator in a file. skops loads it by a call, which gives that estimator."""

    _arguments: tuple[str, str, Mapping[str, Array]]

    def __new__(cls, name: str, description: str, arrays: Mapping[str, Array]) -> Any:
        if name not in declared_trust().described:
            raise ValueError(f"it holds a {name!r}, which this ard-bench does not know")
        return resolve_name(name).from_state(json.loads(description), arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return Described, self._arguments


def with_descriptions(regressor: Any) -> Any:
    """A copy with a `Described` for each declared estimator, however deep it lies."""
    stand_ins: dict[int, Any] = {}

    class Finder(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if name := _declared_name(type(part)):
                description, arrays = part.to_state()
                stand_ins[id(part)] = stand_in = object.__new__(Described)
                stand_in._arguments = name, json.dumps(description), arrays
                return id(part)
            return None

    with suppress(pickle.PicklingError, AttributeError, TypeError):  # skops will say what it is
        Finder(io.BytesIO()).dump(regressor)
    return copy.deepcopy(regressor, stand_ins) if stand_ins else regressor


def _declared_name(kind: type) -> str | None:
    if not hasattr(kind, "to_state"):
        return None
    alike = (name for name in declared_trust().described if name.endswith(f".{kind.__name__}"))
    return next((name for name in alike if resolve_name(name) is kind), None)


def migrated(content: bytes) -> bytes:
    """With descriptions for the estimators that format 1 held as objects of private classes."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        schema = archive.read("schema.json").decode()
        if not any(f'"__module__": "{name}.' in schema for name in declared_trust().format_1):
            return content
        files = {name: archive.read(name) for name in archive.namelist()}
    estimators = {name.rpartition(".")[2] for name in declared_trust().described}

    def migrate(node: Node) -> Node:
        """Inner nodes come first, so an object that still has private parts is a subclass's."""
        if node.get("__loader__") != "ObjectNode" or "content" not in node:
            return node
        attributes = node["content"].get("content")
        if package := _package(node):
            if node["__class__"] in estimators:
                return node | _grafted(with_descriptions(_read(package, node, files)), node, files)
        elif isinstance(attributes, dict) and (
            inner := {*map(_package, attributes.values())} - {""}
        ):
            state = _grafted(_read(inner.pop(), node, files).__getstate__(), node, files)
            own = {k: v for k, v in attributes.items() if not any(map(_package, _nodes(v)))}
            keys = _grafted([str] * len(both := own | state["content"]), state, files)
            return node | {"content": state | {"content": both, "key_types": keys}}
        return node

    return _archive(json.loads(schema, object_hook=migrate), files)


def _package(node: Node) -> str:
    """That of the node's class, if it is one whose objects need migrating."""
    package = str(node.get("__module__")).partition(".")[0]
    return package if package in declared_trust().format_1 else ""


def _read(package: str, node: Node, files: Mapping[str, bytes]) -> Any:
    return resolve_name(declared_trust().format_1[package])(_archive(node, files))


def _grafted(value: Any, place: Node, files: dict[str, bytes]) -> Node:
    """The node for a value. Its files join the others, and no name or identity is like theirs."""
    with zipfile.ZipFile(io.BytesIO(skops.io.dumps(value))) as archive:
        root: Node = json.loads(archive.read("schema.json"))
        del root["protocol"]
        for node in _nodes(root):
            node["__id__"] = f"{place['__id__']}-{node.get('__id__', id(node))}"
            if "file" in node:
                files[name := f"{node['__id__']}.npy"] = archive.read(node["file"])
                node["file"] = name
    return root


def _nodes(tree: Any) -> list[Node]:
    if not isinstance(tree, dict | list):
        return []
    inner = [
        node
        for each in (tree.values() if isinstance(tree, dict) else tree)
        for node in _nodes(each)
    ]
    return [tree, *inner] if isinstance(tree, dict) and "__loader__" in tree else inner


def _archive(root: Node, files: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("schema.json", json.dumps(root))
        for name in {node["file"] for node in _nodes(root) if "file" in node}:
            archive.writestr(name, files[name])
    return content.getvalue()
