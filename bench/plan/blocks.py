"""What dataset and regressor blocks share: grids, labels and the checking of parameters."""

import hashlib
import itertools
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Self, TypeAlias, TypeVar

from bench.contracts import InputError
from bench.protocol.descriptions import PluginDescription, ValuesChecked
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import SIZES, Params, Plugin
from bench.protocol.requests import CheckValues
from bench.suite.registry import Registry
from bench.suite.schema import Block, RangeSection, Suite
from bench.support.messages import unknown

Choices: TypeAlias = Mapping[str, Sequence[Any]]
B = TypeVar("B", bound=Block, covariant=True)
Given = TypeVar("Given", bound=Block)
T = TypeVar("T")


@dataclass(frozen=True)
class Located(Generic[B]):
    """A block with its place in the suite, for messages, and with its plugin."""

    suite: Suite
    index: int
    block: B
    plugin: Plugin
    parent: str = ""
    """For one of the several datasets that a block stands for, that block's label."""

    @property
    def label(self) -> str:
        return self.block.label or self.plugin.name

    @property
    def choices(self) -> dict[str, Choices]:
        """The sections that give several values for a parameter. Of a range, its two ends."""
        return {
            section: {
                name: [values.low, values.high] if isinstance(values, RangeSection) else values
                for name, values in getattr(self.block, section).items()
            }
            for section in ("grid", "sweep", "tune")
            if hasattr(self.block, section)
        }

    def error(self, problem: object, *keys: str) -> InputError:
        problem = f"in {self.label}, {problem}" if self.parent else problem
        return self.suite.error((f"{self.plugin.kind}s", self.index, *keys), problem)

    def accept(self, answer: T, *keys: str) -> T:
        """A worker's answer, unless it blames the suite."""
        if isinstance(answer, Failure) and answer.bad_input:
            raise self.error(answer.reason, *keys)
        return answer

    def chosen_grid(self, only: set[str]) -> list[tuple[str, Params]]:
        """Of `labelled_grid`, what `--only` leaves."""
        grid = labelled_grid(self.label, self.block)
        return [pair for pair in grid if not only or only & {pair[0], self.label, self.parent}]

    def described_as(self, description: PluginDescription) -> Self:
        """With its plugin's code fixed, once the plugin has proved to take these parameters."""
        sections = {"params": self.block.params, **self.choices}
        known = {*description.parameters, *(SIZES if self.plugin.kind == "dataset" else ())}
        known.discard("rng")
        for section, given in sections.items():
            for name in given:
                if name not in known and "**" not in known:
                    raise self.error(unknown("parameter", name, known), section, name)
        for name, parameter in description.parameters.items():
            if parameter.required and not any(name in given for given in sections.values()):
                raise self.error(f"{self.plugin.name} requires this", "params", name)
        return replace(self, plugin=replace(self.plugin, code=description.code))

    def values_to_check(self) -> CheckValues | None:
        trials = [trial for _, trial in self._trials()]
        first = {name: v[0] for given in self.choices.values() for name, v in given.items()}
        params = {**first, **self.block.params}
        return CheckValues(self.plugin, params, trials) if params else None

    def refuse_bad_value(self, checked: ValuesChecked | Failure) -> None:
        if isinstance(checked, Failure) or (bad := checked.first_bad) is None:
            return
        section = self._trials()[bad.trial][0]
        if section == "params" and bad.name not in self.block.params:
            section = next((s for s, given in self.choices.items() if bad.name in given), section)
        raise self.error(bad.problem, section, *filter(None, [bad.name]))

    def _trials(self) -> list[tuple[str, Params]]:
        """Each value once, by its section. Not each combination: a grid may have a million."""
        singles = (
            (section, {name: value})
            for section, given in self.choices.items()
            for name, values in given.items()
            for value in values
        )
        return [("params", self.block.params), *singles]


def locate_block(suite: Suite, registry: Registry, index: int, block: Given) -> Located[Given]:
    try:
        if block.use in suite.objects:
            plugin = Plugin(block.kind, str(block.label), pickled=suite.objects[block.use])
        else:
            plugin = registry.find(block.kind, block.use, suite.base)
    except InputError as error:
        raise suite.error((f"{block.kind}s", index, "use"), error) from None
    located = Located(suite, index, block, plugin)
    seen: dict[str, str] = {}
    for section, choices in located.choices.items():
        for name in choices:
            if seen.setdefault(name, section) != section:
                raise located.error(f"this is in {seen[name]} too", section, name)
    return located


def labelled_grid(label: str, block: Block) -> Iterator[tuple[str, Params]]:
    """Each combination of the grid's values, with its label."""
    for values in itertools.product(*block.grid.values()):
        chosen = dict(zip(block.grid, values, strict=True))
        yield f"{label}[{spell(chosen, ',')}]" if chosen else label, chosen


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
    return [plugin.code and plugin.code.digest, plugin.module, plugin.attribute, settings, contents]


def named_files(value: object, base: Path) -> list[Path]:
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list | tuple):
        return [path for item in value for path in named_files(item, base)]
    # Unlike Path.is_file, this takes any text, however long.
    is_file = isinstance(value, str) and os.path.isfile(base / value)  # noqa: PTH113
    return [base / str(value)] if is_file else []
