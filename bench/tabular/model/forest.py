"""scikit-learn's trees as plain arrays, which is how model files hold them.

Its own nodes change between its releases, and it follows them without checking their bounds, so
skops does not load them untrusted. These give the same predictions, to the last digit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import ensemble, tree

from bench.contracts import Array

_LEAF = -1
_PATHS_AT_ONCE = 2**14


@dataclass(frozen=True, eq=False)
class Forest:
    """Predicts (base + the sum of each tree's leaf) / divisor, or the exponential of that.

    The fields are part of the model file's format. All the trees' nodes stand in one list.
    """

    base: float
    divisor: int
    single_precision: bool
    """Values are rounded to float32 before they are compared."""
    roots: Array
    column: Array
    """For each node, the one that it tests; -1 at a leaf."""
    value: Array
    """A leaf's prediction, or else the greatest value that goes to the first child."""
    children: Array
    """Nodes × 2."""
    missing_goes_second: Array | None = None
    """For each node, where NaN goes. Files of format 1 lack it, and were never given one."""
    is_logarithm: bool = False
    """The sum is the logarithm of the prediction, as under a Poisson or a gamma loss."""

    def fit(self, X: Array, y: Array) -> None:
        raise NotImplementedError("these trees were saved to predict, and cannot be fitted again")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        """With the two above, what a pipeline asks of its last step."""
        return tree.DecisionTreeRegressor().__sklearn_tags__()

    def predict(self, X: Array) -> Array:
        X = np.ascontiguousarray(X, np.float32 if self.single_precision else np.float64)
        total, step = np.full(len(X), self.base), max(1, _PATHS_AT_ONCE // len(X))
        for first in range(0, len(self.roots), step):
            for leaves in self._leaves(X, self.roots[first : first + step]):
                total += self.value[leaves]
        return np.asarray(np.exp(total) if self.is_logarithm else total / self.divisor)

    def _leaves(self, X: Array, roots: Array) -> Array:
        """Trees × rows. All the paths take one step down at a time."""
        ends = np.repeat(roots, len(X))
        missing_goes_second = self.missing_goes_second if np.isnan(X).any() else None
        paths, nodes = np.arange(len(ends)), ends.copy()
        row_starts = paths % len(X) * X.shape[1]
        while len(paths):
            columns = self.column.take(nodes)
            if len(going := np.flatnonzero(columns != _LEAF)) < len(paths):
                ends[paths] = nodes
                paths, nodes = paths.take(going), nodes.take(going)
                columns, row_starts = columns.take(going), row_starts.take(going)
            values = X.take(row_starts + columns)
            is_second = values > self.value.take(nodes)
            if missing_goes_second is not None:
                is_second |= np.isnan(values) & missing_goes_second.take(nodes)
            nodes = self.children.take(2 * nodes + is_second)
        return ends.reshape(len(roots), len(X))


@dataclass(frozen=True)
class _Tree:
    is_leaf: Array
    column: Array
    threshold: Array
    prediction: Array
    left: Array
    right: Array
    missing_goes_left: Array


class NoPlainForm(Exception):
    """Trees that a `Forest` cannot stand for. The message says why."""


def as_forest(model: Any) -> Forest | None:
    """None unless it predicts as one of scikit-learn's regression trees or plain sums of them."""

    def predicts_as(kind: type[Any]) -> bool:
        return isinstance(model, kind) and type(model).predict is kind.predict

    if predicts_as(tree.DecisionTreeRegressor) and hasattr(model, "tree_"):
        return _joined([_grown(model.tree_)], 0.0, 1, single_precision=True)
    averages = predicts_as(ensemble.ExtraTreesRegressor) or predicts_as(
        ensemble.RandomForestRegressor
    )
    if averages and hasattr(model, "estimators_"):
        trees = [_grown(each.tree_) for each in model.estimators_]
        return _joined(trees, 0.0, len(trees), single_precision=True)
    if predicts_as(ensemble.HistGradientBoostingRegressor) and hasattr(model, "_predictors"):
        if model.is_categorical_ is not None:
            raise NoPlainForm("its trees split on categories")
        if (link := type(model._loss.link).__name__) not in ("IdentityLink", "LogLink"):
            raise NoPlainForm(f"its trees predict through a {link}")
        trees = [_boosted(each.nodes) for [each] in model._predictors]
        forest = _joined(trees, model._baseline_prediction.item(), 1, single_precision=False)
        return replace(forest, is_logarithm=link == "LogLink")
    return None


def _grown(nodes: Any) -> _Tree:
    left, right = nodes.children_left, nodes.children_right
    if nodes.n_outputs > 1:
        raise NoPlainForm("its trees predict several values")
    value, missing = nodes.value[:, 0, 0], nodes.missing_go_to_left
    return _Tree(left < 0, nodes.feature, nodes.threshold, value, left, right, missing)


def _boosted(nodes: Array) -> _Tree:
    fields = "feature_idx", "num_threshold", "value", "left", "right", "missing_go_to_left"
    return _Tree(nodes["is_leaf"] != 0, *(nodes[name] for name in fields))


def _joined(trees: Sequence[_Tree], base: float, divisor: int, single_precision: bool) -> Forest:
    roots = np.cumsum([0, *(len(each.is_leaf) for each in trees[:-1])])
    children = [
        np.where(each.is_leaf[:, None], 0, root + np.column_stack([each.left, each.right]))
        for root, each in zip(roots, trees, strict=True)
    ]
    return Forest(
        base,
        divisor,
        single_precision,
        roots.astype(np.int32),
        column=np.concatenate(
            [np.where(t.is_leaf, _LEAF, t.column) for t in trees], dtype=np.int32
        ),
        value=np.concatenate([np.where(t.is_leaf, t.prediction, t.threshold) for t in trees]),
        children=np.concatenate(children, dtype=np.int32),
        missing_goes_second=np.concatenate([t.missing_goes_left == 0 for t in trees]),
    )
