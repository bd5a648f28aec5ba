"""One repeat's rows, the same for every regressor."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bench.contracts import Array, Feature, Generator, Sample
from bench.data import generated
from bench.data.encoding import Unencoded
from bench.data.preparation import Prepared, prepare
from bench.data.splits import Rows, table_rows
from bench.data.tables import TableArrays
from bench.protocol.arrays import TrainingSet
from bench.protocol.recipes import DataRecipe, Inputs, decoy_name
from bench.support.digests import digest_bytes
from bench.support.seeds import stream

_LINE_POINTS = 200


class Draw:
    """`raw` is in the dataset's own units, with the decoys after its `m` features."""

    def __init__(self, source: Generator | TableArrays, recipe: DataRecipe, repeat: int) -> None:
        self.recipe, self.repeat = recipe, repeat
        self.generator = source if isinstance(source, Generator) else None
        self.related: Sequence[Sequence[int]] = ()
        self._training_groups: Array | None = None
        sample, features = (
            self._generate(source) if isinstance(source, Generator) else self._split(source)
        )
        self.m = len(features)
        self.decoys = Decoys(recipe, repeat, sample.X_train)
        self.features = [*features, *self.decoys.features(features)]
        X_train = self.decoys.added_to(sample.X_train, "train")
        X_test = self.decoys.added_to(sample.X_test, "test")
        self.raw = Sample(X_train, sample.y_train, X_test, sample.y_test)
        self.prepared = prepare(
            self.features,
            X_train,
            sample.y_train,
            recipe.standardize,
            self._training_groups,
            recipe.target_scale,
            in_time=recipe.split.kind == "time",
            bounds=recipe.bounds,
        )
        self.encoder = self.prepared.encoder

    def stream(self, purpose: str) -> np.random.Generator:
        return stream(self.recipe.seed, self.repeat, purpose)

    def prepared_as(self, inputs: Inputs) -> Prepared:
        return self.prepared if inputs == "array" else self._unencoded

    def training_set(self, inputs: Inputs) -> TrainingSet:
        prepared, rows = self.prepared_as(inputs), self.training_rows
        columns = self.features if inputs == "frame" else None
        return TrainingSet(
            prepared.X, self.raw.y_train, prepared.transform, rows.units, rows.times, columns
        )

    @cached_property
    def digest(self) -> str:
        """In single precision, since a generator's last digits depend on the processor."""
        with np.errstate(over="ignore"):
            parts = [np.ascontiguousarray(part, np.float32) for part in vars(self.raw).values()]
        return digest_bytes(*(np.nan_to_num(part, copy=False, nan=np.inf).data for part in parts))[
            :16
        ]

    @cached_property
    def _unencoded(self) -> Prepared:
        encoder, ones = Unencoded(self.encoder.features), np.ones(len(self.features))
        return Prepared(encoder, self.raw.X_train, self.prepared.transform, 0 * ones, ones)

    @cached_property
    def feature_columns(self) -> list[list[int]]:
        """Each feature's encoded columns."""
        return [list(self.encoder.columns(j)) for j in range(len(self.features))]

    def line(self) -> Array | None:
        """For a single numeric input: even steps over its whole range."""
        if len(self.features) != 1 or self.features[0].levels is not None:
            return None
        both = np.concatenate([self.raw.X_train, self.raw.X_test])
        return np.linspace(np.nanmin(both), np.nanmax(both), _LINE_POINTS)[:, None]

    def _generate(self, generator: Generator) -> tuple[Sample, Sequence[Feature]]:
        sample = generated.draw_sample(generator, self.recipe.seed, self.repeat)
        self.training_rows = Rows(*[np.arange(len(sample.y_train))] * 3)
        self.test_rows = Rows(*[np.arange(len(sample.y_test))] * 3)
        names = generated.feature_names(generator, sample.X_train.shape[1])
        return sample, [Feature(name) for name in names]

    def _split(self, table: TableArrays) -> tuple[Sample, Sequence[Feature]]:
        rows = table.rows_to_split(self.recipe.split)
        train, test = table_rows(rows, self.recipe, self.repeat)
        self.training_rows, self.test_rows, self.related = rows[train], rows[test], table.related
        if len(np.unique(units := table.rows.units[train])) < len(train):
            self._training_groups = units
        return Sample(table.X[train], table.y[train], table.X[test], table.y[test]), table.features


class Decoys:
    """Shuffled copies of columns, which show how much relevance a useless one gets."""

    def __init__(self, recipe: DataRecipe, repeat: int, X_train: Array) -> None:
        self._seed, self._repeat = recipe.seed, repeat
        self._copied = np.zeros(0, int)
        if recipe.decoys:
            # A copy of a constant column would be no column to mistake for a real one.
            varying = np.flatnonzero(np.fmin.reduce(X_train) < np.fmax.reduce(X_train))
            rng = stream(recipe.seed, repeat, "decoys")
            choices = rng.permutation(varying if len(varying) else X_train.shape[1])
            self._copied = np.resize(choices, recipe.decoys)

    def features(self, real: Sequence[Feature]) -> list[Feature]:
        return [Feature(decoy_name(k), real[j].levels) for k, j in enumerate(self._copied)]

    def added_to(self, X: Array, purpose: str) -> Array:
        """Each set of rows is shuffled by itself, so no test value reaches a training row."""
        if not len(self._copied):
            return X
        rng = stream(self._seed, self._repeat, f"{purpose} decoys")
        return np.hstack([X, rng.permuted(X[:, self._copied], axis=0)])
