"""One repeat's rows, the same for every regressor."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bench.contracts import Array, Feature, Generator, Sample
from bench.protocol.arrays import Folds
from bench.protocol.recipes import DataRecipe, Job
from bench.support.digests import digest
from bench.worker.data import generated
from bench.worker.data.decoys import Decoys
from bench.worker.data.dependence import Dependence
from bench.worker.data.preparation import Preparation
from bench.worker.data.splits import Rows, inner_splits, table_rows
from bench.worker.data.tables import open_arrays
from bench.worker.plugins.loading import load
from bench.worker.plugins.signatures import parameters
from bench.worker.seeds import seed_globals, stream
from bench.worker.session import Session

_SPELLS = 5
"""In time, the training rows are cut into this many spells, within which noise may persist."""
_computed_truths: dict[str, Array] = {}


class Draw:
    """`raw` is in the dataset's own units, with the decoys after its `m` features."""

    def __init__(self, recipe: DataRecipe, repeat: int) -> None:
        self.recipe, self.repeat = recipe, repeat
        self.generator: Generator | None = None
        self.related: Sequence[Sequence[int]] = ()
        self._training_groups: Array | None = None
        self._test_groups: Array | None = None
        sample, features = self._split_table() if recipe.table else self._generate()
        self.m = len(features)
        self.decoys = Decoys(recipe, repeat, sample.X_train)
        self.features = [*features, *self.decoys.features(features)]
        X_train = self.decoys.added_to(sample.X_train, "train")
        X_test = self.decoys.added_to(sample.X_test, "test")
        self.raw = Sample(X_train, sample.y_train, X_test, sample.y_test)
        self.preparation = Preparation(
            self.features,
            X_train,
            sample.y_train,
            recipe.standardize,
            self._training_groups,
            recipe.target_scale,
            in_time=recipe.split.kind == "time",
        )

    def stream(self, purpose: str) -> np.random.Generator:
        return stream(self.recipe.seed, self.repeat, purpose)

    @cached_property
    def folds(self) -> Folds:
        in_time = self.recipe.split.kind == "time"
        return inner_splits(self.training_rows, in_time, self.stream("tune"), self.recipe.split.gap)

    @cached_property
    def feature_columns(self) -> list[list[int]]:
        """Each feature's prepared columns."""
        return [list(self.preparation.columns(j)) for j in range(len(self.features))]

    @cached_property
    def group_columns(self) -> list[list[int]]:
        return [[c for j in group for c in self.feature_columns[j]] for group in self.related]

    @cached_property
    def group_freedom(self) -> list[float]:
        return [self.dependence.freedom(block) for block in self.group_columns]

    @cached_property
    def dependence(self) -> Dependence:
        clusters = self._training_groups
        if self.recipe.split.kind == "time":
            times = self.training_rows.times
            clusters = np.searchsorted(np.sort(times), times) * _SPELLS // len(times)
        y = self.preparation.y.apply(self.raw.y_train)
        return Dependence(self.preparation.training_rows(), y, clusters)

    @property
    def test_clusters(self) -> Array | None:
        """Equal for test rows that may share their noise: a group, or one spell of time."""
        in_time = self.recipe.split.kind == "time"
        return np.zeros(len(self.raw.y_test), int) if in_time else self._test_groups

    @cached_property
    def truth(self) -> Array | None:
        if self.generator is None:
            return None
        if self.generator.relevance is not None or "rng" in parameters(load(self.recipe.plugin)):
            return self._padded(generated.true_shares(self.generator))
        key = digest(repr(self.recipe.plugin), self.recipe.params)
        if key not in _computed_truths:
            _computed_truths[key] = generated.true_shares(self.generator)
        return self._padded(_computed_truths[key])

    @cached_property
    def true_weights(self) -> Array | None:
        if self.generator is None or self.generator.weights is None:
            return None
        return self._padded(np.asarray(self.generator.weights, float))

    def _generate(self) -> tuple[Sample, Sequence[Feature]]:
        generator = generated.call_dataset(self.recipe, self.repeat)
        assert isinstance(generator, Generator)
        self.generator = generator
        sample = generated.draw_sample(generator, self.recipe.seed, self.repeat)
        self.training_rows = Rows(*[np.arange(len(sample.y_train))] * 3)
        names = generated.feature_names(generator, sample.X_train.shape[1])
        return sample, [Feature(name) for name in names]

    def _split_table(self) -> tuple[Sample, Sequence[Feature]]:
        table = open_arrays(self.recipe.table)
        rows = table.rows_to_split(in_time=self.recipe.split.kind == "time")
        train, test = table_rows(rows, self.recipe, self.repeat)
        self.training_rows, self.related = rows[train], table.related
        if len(np.unique(units := table.rows.units[train])) < len(train):
            self._training_groups, self._test_groups = units, table.rows.units[test]
        return Sample(table.X[train], table.y[train], table.X[test], table.y[test]), table.features

    def _padded(self, values: Array) -> Array:
        return np.concatenate([values, np.zeros(len(self.features) - len(values))])


_last: list[Draw] = []


def draw_for(session: Session, job: Job) -> Draw:
    """Cells come ordered by their data, so the last draw is the only one worth keeping."""
    if not (_last and _last[0].repeat == job.repeat and _last[0].recipe.is_same(job.data)):
        _last.clear()
        session.verify_measuring_code(job.measuring_code)
        if not job.data.table:
            session.load(job.data.plugin)
        session.begin("preparing data", "setup_seconds")
        seed_globals(job.data.seed, job.repeat, "dataset")
        _last.append(Draw(job.data, job.repeat))
    return _last[0]
