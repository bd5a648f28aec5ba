"""What dataset and regressor blocks share: grids, labels and the checking of parameters."""

import hashlib
import itertools
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.catalog import Catalog
from bench.contracts import InputError
from bench.jobs import SIZES, Params, Plugin, Record
from bench.support.messages import unknown
from bench.suite import Block, Suite

Choices = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Entry:
    """A block whose plugin has been found."""

    suite: Suite
    place: tuple[str, int]
    block: Block
    plugin: Plugin

    @property
    def label(self) -> str:
        return self.block.label or self.plugin.name

    @property
    def choices(self) -> dict[str, Choices]:
        """The sections that list several values for a parameter."""
        sections = ("grid", "sweep", "tune")
        return {name: getattr(self.block, name) for name in sections if hasattr(self.block, name)}

    def error(self, problem: object, *keys: str) -> InputError:
        return self.suite.error((*self.place, *keys), problem)

    def labelled_grid(self) -> Iterator[tuple[str, Params]]:
        grid = self.block.grid
        for values in itertools.product(*grid.values()):
            chosen = dict(zip(grid, values, strict=True))
            yield f"{self.label}[{spell(chosen, ',')}]" if chosen else self.label, chosen

    def accept(self, answer: Record, *keys: str) -> Record:
        """A worker's answer, unless it blames the suite."""
        if answer.get("bad_input"):
            raise self.error(answer["reason"], *keys)
        return answer

    def describe(self, catalog: Catalog) -> tuple[Plugin, Record]:
        """Load the plugin in a worker, and check the block's parameters against it."""
        plugin, description = catalog.plugin(self.plugin)
        if "status" not in self.accept(description, "use"):
            self._check_names(description["parameters"])
            self._check_values(catalog, plugin)
        return plugin, description

    def _check_names(self, accepted: Record) -> None:
        sections = {"params": self.block.params, **self.choices}
        known = {*accepted, *(SIZES if self.plugin.kind == "dataset" else ())} - {"rng"}
        for section, given in sections.items():
            for name in given:
                if name not in known and "**" not in known:
                    raise self.error(unknown("parameter", name, known), section, name)
        for name, parameter in accepted.items():
            if parameter["required"] and not any(name in given for given in sections.values()):
                raise self.error(f"{self.plugin.name} requires this", "params", name)

    def _check_values(self, catalog: Catalog, plugin: Plugin) -> None:
        # Each value once, not each combination: a grid may have a million of those.
        trials = [("params", dict(self.block.params))] + [
            (section, {name: value})
            for section, given in self.choices.items()
            for name, values in given.items()
            for value in values
        ]
        if any(trial for _, trial in trials):
            first = {name: v[0] for given in self.choices.values() for name, v in given.items()}
            params = {**first, **self.block.params}
            found = catalog.values(plugin, params, [trial for _, trial in trials])
            if "problem" in found:
                section = trials[found["trial"]][0]
                if section == "params" and found["name"] not in self.block.params:
                    section = next(
                        (s for s, g in self.choices.items() if found["name"] in g), section
                    )
                raise self.error(found["problem"], section, *filter(None, [found["name"]]))


def combinations(choices: Choices) -> int:
    return math.prod(len(values) for values in choices.values())


def spell(values: Params, separator: str = ", ") -> str:
    return separator.join(f"{name}={spell_value(value)}" for name, value in values.items())


def spell_value(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def identity(plugin: Plugin, settings: object, base: Path) -> list[object]:
    """What a cell's key must know of a plugin and its settings, files that they name included."""
    contents = []
    for path in named_files(settings, base):
        with path.open("rb") as file:
            contents.append(hashlib.file_digest(file, "sha256").hexdigest())
    return [plugin.code, plugin.module, plugin.attribute, settings, contents]


def named_files(value: object, base: Path) -> list[Path]:
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list | tuple):
        return [path for item in value for path in named_files(item, base)]
    # Unlike Path.is_file, this takes any text, however long.
    is_file = isinstance(value, str) and os.path.isfile(base / value)  # noqa: PTH113
    return [base / str(value)] if is_file else []
