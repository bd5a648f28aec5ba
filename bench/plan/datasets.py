"""From a dataset block to its datasets: one for each point of its grid and its sweep."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bench.plan.blocks import Located, identity, spell
from bench.plan.sizes import check_memory
from bench.plan.splits import explain_split, given_test_rows, repeats_of, settle_split
from bench.protocol.descriptions import (
    DataDescription,
    GeneratorDescription,
    PluginDescription,
    Sizes,
    TableDescription,
)
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import SIZES, DataRecipe, Params
from bench.protocol.requests import TrySplits
from bench.protocol.transform import within
from bench.suite.schema import DatasetBlock
from bench.support.digests import digest


@dataclass(frozen=True)
class Point:
    """A place in a sweep: its values, and the axes that it lies on. Empty without a sweep."""

    values: Params
    axes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dataset:
    """It starts from `asked_for`, and each of a worker's answers fills in more."""

    label: str
    source: Located[DatasetBlock]
    point: Point
    varied: Params
    recipe: DataRecipe
    repeats: int
    n: int | None
    n_test: int | None
    m: int | None
    description: DataDescription | Failure | None = None
    test_rows: Sequence[tuple[int, ...]] = ()
    copies: int = 0
    """Rows of the first of those that equal a training row."""

    @property
    def params(self) -> Params:
        return {**self.source.block.params, **self.varied}

    @property
    def timed(self) -> bool:
        return self.source.suite.settings.timing or bool(self.source.block.sweep)

    @property
    def family(self) -> str:
        """Equal for the variants of one generator, or of one table."""
        if isinstance(self.description, TableDescription):
            return self.description.family
        return self.source.block.use

    @property
    def split_reason(self) -> str:
        if not isinstance(self.description, TableDescription):
            return ""
        split = self.recipe.split
        return explain_split(self.source, self.description, split, self.repeats, self.copies)

    @property
    def notes(self) -> list[str]:
        """What is done to a table's rows, from reading to splitting."""
        if not isinstance(self.description, TableDescription):
            return []
        return [*self.description.notes, self.split_reason]

    @cached_property
    def identity(self) -> str:
        """A digest of all that decides its rows. A table counts by its content."""
        recipe, base = self.recipe, self.source.suite.base
        rows = Path(recipe.table).name or identity(recipe.plugin, self.params, base)
        settings = (
            recipe.seed,
            recipe.standardize,
            recipe.decoys,
            recipe.judged,
            repr(recipe.split),
        )
        return digest(rows, recipe.params, settings, recipe.target_scale, recipe.bounds)

    def recipe_to_describe(self, plugin: PluginDescription) -> DataRecipe:
        """With no more than the plugin itself sees, so that variants can share one description."""
        ours = self._sizes_left_to_us(plugin)
        theirs = {name: value for name, value in self.params.items() if name not in ours}
        seed = self.recipe.seed if "rng" in plugin.parameters else 0
        return DataRecipe(self.recipe.plugin, theirs, seed, suspects=self.recipe.suspects)

    def described_as(self, found: DataDescription, plugin: PluginDescription) -> "Dataset":
        ours = self._sizes_left_to_us(plugin)
        dataset = replace(self, description=found, m=len(found.features))
        if isinstance(found, GeneratorDescription):
            return dataset._as_generated(found, ours)
        for y in found.target_range:
            if within(self.recipe.bounds, np.array(y)) != y:
                problem = f"{found.target!r} has the value {y:.10g}, which is beyond these"
                raise self.source.error(problem, "bounds")
        seed = self.recipe.seed
        if self.params.keys() - ours.keys():
            # One plugin then gives many tables, and each needs splits of its own. By its content,
            # so that moving or relabelling a table changes nothing.
            seed = _seed(seed, found.family)
        split = settle_split(self.source, found)
        recipe = replace(self.recipe, params=ours, seed=seed, table=found.file, split=split)
        test_rows = given_test_rows(self.source, found)
        return replace(
            dataset, recipe=recipe, test_rows=test_rows, repeats=len(test_rows) or self.repeats
        )

    def splits_to_try(self) -> TrySplits:
        first = replace(self.recipe.split, test_rows=next(iter(self.test_rows), None))
        return TrySplits(replace(self.recipe, split=first))

    def sized(self, sizes: Sizes) -> "Dataset":
        check_memory(self.source, sizes.n + sizes.n_test, (self.m or 0) + self.recipe.decoys)
        repeats, copies = sizes.blocks or self.repeats, sizes.copies_in_training
        return replace(self, n=sizes.n, n_test=sizes.n_test, repeats=repeats, copies=copies)

    def _as_generated(self, found: GeneratorDescription, ours: Params) -> "Dataset":
        for key in ("split", "max_rows", "max_test_rows", "suspects", "bounds"):
            if getattr(self.source.block, key):
                problem = "this is for a table; generated data is drawn afresh for each repeat"
                raise self.source.error(problem, key)
        if found.fixed and ours:
            raise self.source.error("this dataset's design is fixed", "params", min(ours))
        return self.sized(Sizes(ours.get("n", found.n), ours.get("n_test", found.n_test)))

    def _sizes_left_to_us(self, plugin: PluginDescription) -> Params:
        return {k: v for k, v in self.params.items() if k in SIZES and k not in plugin.parameters}


def asked_for(source: Located[DatasetBlock], label: str, chosen: Params) -> list[Dataset]:
    """The datasets of one point of the grid, along its sweep, before any has been described."""
    block, datasets = source.block, []
    low, high = block.bounds or (None, None)
    seed, repeats = _seed(source.suite.settings.seed, source.plugin.name), repeats_of(source)
    for point in _sweep_points({**block.params, **chosen}, block):
        varied = {**chosen, **point.values}
        params = {**block.params, **varied}
        recipe = DataRecipe(
            source.plugin,
            params,
            seed,
            block.standardize,
            block.decoys,
            target_scale=block.target_scale or "plain",
            bounds=(low, high),
            suspects=block.suspects,
            judged=block.judges_features,
        )
        n, n_test, m = (v if type(v := params.get(size)) is int else None for size in (*SIZES, "m"))
        datasets.append(Dataset(label, source, point, varied, recipe, repeats, n, n_test, m))
    return datasets


def smallest_first(sweep: Iterable[Dataset]) -> list[Dataset]:
    """Along either size, so that a limit met at one spares the larger. Other axes come last."""

    def size(dataset: Dataset) -> tuple[bool, int, int]:
        if {"n", "m"} & set(dataset.point.axes):
            return False, dataset.n or 0, dataset.m or 0
        return True, 0, 0

    return sorted(sweep, key=size)


def _seed(*parts: object) -> int:
    return int(digest(*parts), 16)


def _sweep_points(params: Params, block: DatasetBlock) -> list[Point]:
    """One axis at a time around `params`. A point that several axes share is measured once."""
    centre = {axis: params[axis] for axis in block.sweep if axis in params}
    points: dict[str, Point] = {}
    for axis, values in block.sweep.items():
        for value in values:
            moved = {**centre, axis: value}
            place = {name: moved[name] for name in block.sweep if moved.get(name) is not None}
            axes = points.get(spell(place), Point(place)).axes
            points[spell(place)] = Point(place, tuple(dict.fromkeys((*axes, axis))))
    return list(points.values()) or [Point({})]
