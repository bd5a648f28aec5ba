"""Dataset plugins that read a user's file, and what each declares of itself.

A reader is registered in `bench.readers` under its dataset's name, pointing to a package that holds
a `reader.toml`. That is data, so the command line learns a reader's options without importing it.
"""

import tomllib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path

from bench.protocol.recipes import Plugin
from bench.suite.shipped import table_template

PATH, TARGET = "path", "target"
"""The parameters that every reader takes: its file, and the column to predict."""


@dataclass(frozen=True)
class Option:
    """A parameter of a reader that is also an option of the command line."""

    name: str
    value: str
    """What `--help` calls its value."""
    help: str
    repeated: bool = False
    for_new_rows: bool = False
    """Rows to predict may differ in it from the training table."""


@dataclass(frozen=True)
class Roles:
    """The options that take columns' names, by what they do. A reader need have none of them."""

    drop: str | None = None
    """Leaves a list of columns out, as each of several targets is for the others."""
    group: str | None = None
    """Makes one of a table's `identifiers` or `dates` its `groups`."""
    time: str | None = None
    """Makes one of its `dates` its `times`."""


@dataclass(frozen=True)
class Reader:
    name: str
    suffixes: Sequence[str]
    options: Sequence[Option]
    new_rows: Plugin
    """`function(path or DataFrame, training features, **params) -> Table` of those features."""
    new_row_blocks: Plugin | None
    """The same for a path, yielding each block's `Table` with the share of the file read so far."""
    roles: Roles


def readers() -> dict[str, Reader]:
    found = {}
    for entry in entry_points(group="bench.readers"):
        try:
            found[entry.name] = _declared_by(entry)
        except (OSError, ValueError, LookupError, TypeError) as error:
            warnings.warn(f"the reader {entry.name} was left out: {error!r}", stacklevel=1)
    return found


def reader_for(path: Path | None) -> Reader:
    """The one that claims its suffix. The table template's own comes first, and takes the rest."""
    installed = readers()
    default = installed[table_template()["datasets"][0]["use"]]
    suffix = path.suffix.lower() if path else ""
    return next((r for r in (default, *installed.values()) if suffix in r.suffixes), default)


def as_list(value: object) -> list[object]:
    """The values of an option that may be repeated."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | set) else [value]


def _declared_by(entry: EntryPoint) -> Reader:
    top, *below = entry.module.split(".")
    if (package := find_spec(top)) is None or package.origin is None:
        raise LookupError(f"there is no package {top}")
    file = Path(package.origin).parent.joinpath(*below, "reader.toml")
    content = tomllib.loads(file.read_text("utf-8"))
    return Reader(
        entry.name,
        content["suffixes"],
        [Option(name, **declared) for name, declared in content["options"].items()],
        _function(content["new_rows"]),
        _function(content["new_row_blocks"]) if "new_row_blocks" in content else None,
        Roles(**content.get("roles", {})),
    )


def _function(import_path: str) -> Plugin:
    module, _, function = import_path.partition(":")
    return Plugin("dataset", function, function, module)
