"""One repeat's rows, the same for every regressor."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bench.contracts import Array, Generator, InputError, Sample
from bench.support.digests import digest
from bench.jobs import SIZES, Source, decoy_name
from bench.measure import generated
from bench.measure.effects import EFFECT_ROWS
from bench.measure.loading import load
from bench.measure.preparation import Feature, Preparation
from bench.measure.seeds import stream
from bench.measure.signatures import parameters
from bench.measure.splits import Rows, inner_splits, split_rows
from bench.measure.tables import open_arrays

_computed_truths: dict[str, Array] = {}


class Data:
    """`raw` is in the dataset's own units, decoys included; `X`, `y` and `X_test` are prepared."""

    def __init__(self, source: Source, repeat: int) -> None:
        self.source, self.repeat = source, repeat
        self.generator: Generator | None = None
        self.related: Sequence[Sequence[int]] = ()
        sample, features = self._split_table() if source.table else self._generate()
        self.m = len(features)
        self._copied = self._choose_decoys(sample.X_train)
        decoys = [Feature(decoy_name(k), features[j].levels) for k, j in enumerate(self._copied)]
        self.features = [*features, *decoys]
        # Each side is shuffled by itself, so no test value reaches a training row.
        X_train = self._with_decoys(sample.X_train, "train")
        X_test = self._with_decoys(sample.X_test, "test")
        self.raw = Sample(X_train, sample.y_train, X_test, sample.y_test)
        self.preparation = Preparation(self.features, X_train, sample.y_train, source.standardize)
        self.X, self.X_test = map(self.preparation.transform, (X_train, X_test))
        self.y = self.preparation.y.apply(sample.y_train)
        for shared in (self.X, self.y, self.X_test):
            shared.flags.writeable = False

    @cached_property
    def inner_splits(self) -> list[tuple[Array, Array]]:
        return inner_splits(self._rows, self.source.split.kind == "time", self._stream("tune"))

    @cached_property
    def effect_rows(self) -> tuple[Array, Array]:
        """Raw rows, and independent ones to redraw their features from."""
        if self.generator and not self.generator.sample:
            base, other = generated.effect_rows(self.generator, self.source.seed, self.repeat)
            return self._with_decoys(base, "base"), self._with_decoys(other, "redrawn")
        rng, X = self._stream("effect"), self.raw.X_train
        # Every row about equally often: less noise than drawing with replacement.
        chosen = np.resize(rng.permutation(len(X)), EFFECT_ROWS)
        return X[chosen], X[rng.permutation(chosen)]

    @cached_property
    def truth(self) -> Array | None:
        if self.generator is None:
            return None
        if self.generator.relevance is not None or "rng" in parameters(load(self.source.plugin)):
            return self._padded(generated.true_shares(self.generator))
        key = digest(repr(self.source.plugin), self.source.params)
        if key not in _computed_truths:
            _computed_truths[key] = generated.true_shares(self.generator)
        return self._padded(_computed_truths[key])

    @cached_property
    def true_weights(self) -> Array | None:
        if self.generator is None or self.generator.weights is None:
            return None
        return self._padded(np.asarray(self.generator.weights, float))

    def _generate(self) -> tuple[Sample, Sequence[Feature]]:
        generator = generated.call_dataset(self.source, self.repeat)
        assert isinstance(generator, Generator)
        self.generator = generator
        sample = generated.draw_sample(generator, self.source.seed, self.repeat)
        self._rows = Rows(*[np.arange(len(sample.y_train))] * 3)
        names = generated.feature_names(generator, sample.X_train.shape[1])
        return sample, [Feature(name) for name in names]

    def _split_table(self) -> tuple[Sample, Sequence[Feature]]:
        table = open_arrays(self.source.table)
        train, test = table_rows(self.source, self.repeat)
        self._rows, self.related = table.rows[train], table.related
        return Sample(table.X[train], table.y[train], table.X[test], table.y[test]), table.features

    def _choose_decoys(self, X: Array) -> Array:
        if not self.source.decoys:
            return np.zeros(0, int)
        # A copy of a constant column would be a decoy that anything beats.
        varying = np.flatnonzero(np.fmin.reduce(X) < np.fmax.reduce(X))
        choices = self._stream("decoys").permutation(varying if len(varying) else X.shape[1])
        return np.resize(choices, self.source.decoys)

    def _with_decoys(self, X: Array, purpose: str) -> Array:
        if not self.source.decoys:
            return X
        return np.hstack(
            [X, self._stream(f"{purpose} decoys").permuted(X[:, self._copied], axis=0)]
        )

    def _padded(self, values: Array) -> Array:
        return np.concatenate([values, np.zeros(len(self.features) - len(values))])

    def _stream(self, purpose: str) -> np.random.Generator:
        return stream(self.source.seed, self.repeat, purpose)


def table_rows(source: Source, repeat: int) -> tuple[Array, Array]:
    """A table's split, thinned at random where the suite gives `n` or `n_test`."""
    sides = list(split_rows(open_arrays(source.table).rows, source.split, source.seed, repeat))
    for index, size in enumerate(SIZES):
        if size in source.params:
            wanted, rows = source.params[size], sides[index]
            if wanted > len(rows):
                raise InputError(
                    f"{size} is {wanted:,}, but the split has only {len(rows):,} such rows"
                )
            sides[index] = np.sort(stream(source.seed, repeat, size).permutation(rows)[:wanted])
    return sides[0], sides[1]
