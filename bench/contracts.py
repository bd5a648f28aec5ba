"""What a regressor, a dataset and a metric are. The only module that a plugin may import."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NotRequired, Protocol, TypeAlias

from typing_extensions import TypedDict  # before Python 3.12, pydantic accepts only this one

from bench.support.machine import free_memory_mb as free_memory_mb

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any]
else:
    Array = Any  # so that `--help` and `list` need not import NumPy

Sampler: TypeAlias = "Callable[[np.random.Generator, int], Array]"


class InputError(ValueError):
    """Bad input from the user. The message names the place and the cause, and is shown bare."""


class Regressor(Protocol):
    """Any class with these two methods, built with a suite's `params` as keywords.

    Its uncertainty is that of a new observation, noise included. It comes from the first of these
    that it has: `predict_distribution(X)`, an object over the rows with SciPy's `ppf` and, if there
    is a density, `logpdf`; `predict_quantiles(X, levels)`, rows × levels; and
    `predict(X, return_std=True)`.

    Also used when present: a `random_state` keyword, a `validation` keyword of `fit`, the class
    attribute `inputs = "frame"`, `skip_reason(n, m)`, `relevance_` (else `|coef_|`, else
    `feature_importances_`), `support_` (else `coef_ != 0`), `coef_`, `coef_std_`, `intercept_`,
    `weight_names_` (when `coef_` belongs to a basis, not to the columns), `n_iter_`, `converged_`.
    """

    def fit(self, X: Array, y: Array) -> object: ...

    def predict(self, X: Array) -> Any: ...


class Distribution(Protocol):
    """Of an input or of the noise, by its quantile function. SciPy's frozen distributions fit."""

    def ppf(self, q: Array, /) -> Array: ...


@dataclass(frozen=True)
class Sample:
    """Training and test rows."""

    X_train: Array
    y_train: Array
    X_test: Array
    y_test: Array


@dataclass(frozen=True)
class Generator:
    """A dataset that is drawn afresh for each repeat: y = function(x) + noise.

    A dataset plugin is a function that takes a suite's `params` as keywords and returns a
    `Generator` or a `Table`. If it has a keyword `rng`, it gets the repeat's NumPy generator;
    a `Table` is made only once, with the first repeat's.
    The framework applies `n` and `n_test` itself, and passes them on if the function names them.
    A function that stands for several datasets has an attribute `members`, which takes the same
    keywords and returns each member's own, by its label.
    """

    inputs: Sequence[Distribution] | Sampler
    """A distribution for each independent input, or `(rng, rows) -> rows × inputs`."""
    function: Callable[[Array], Array]
    """From rows × inputs to one value a row."""
    noise: float | Distribution = 0.0
    """The standard deviation of Gaussian noise, or any other noise's distribution."""
    n: int = 200
    n_test: int = 1000
    irrelevant: int = 0
    """Further features, uniform on [0, 1), after the inputs. `function` never sees them."""
    relevance: Sequence[float] | Array | None = None
    """Each input's total effect, on any scale. Computed from `function` when not given."""
    weights: Sequence[float] | Array | None = None
    """Each input's true weight, if `function` is linear."""
    names: Sequence[str] | None = None
    """The inputs' names; x0, x1, ... when not given."""
    sample: Callable[[], Sample] | None = None
    """Gives the inputs' rows and the targets, for a design that is not a plain random draw."""
    noise_scale: Callable[[Array], Array] | None = None
    """From rows × inputs to the factor on each row's noise."""
    test_inputs: Sequence[Distribution] | Sampler | None = None
    """In place of `inputs` for the test rows, which may so lie outside the training range."""


@dataclass(frozen=True)
class Column:
    """A named float64 vector with NaN where missing. A category holds indices into `levels`."""

    name: str
    values: Array
    levels: tuple[str, ...] | None = None
    unit: str = ""
    """What was written beside its numbers, such as "kg" or "$"."""


@dataclass(frozen=True)
class Feature:
    """What a model's column is, without its values: a number, or a category with these levels."""

    name: str
    levels: tuple[str, ...] | None = None
    unit: str = ""
    seen: tuple[float, float] | None = None
    """A number's least and greatest value in the training rows."""


@dataclass(frozen=True)
class Table:
    """A dataset with fixed rows, which the framework splits, imputes, encodes and standardises."""

    features: Sequence[Column]
    target: Column | None
    """None only for rows that are read to be predicted. Rows where it is NaN are dropped."""
    groups: Array | None = None
    """A whole number for each row. Rows of one group stay on one side of a split."""
    times: Array | None = None
    """A number for each row that orders a split by time; the rows' own order when not given.
    Such a split leaves out rows where it is NaN."""
    notes: Sequence[str] = ()
    """Sentences for the user on what was done while reading, with counts."""
    sources: Sequence[str] | None = None
    """The files that it was read from; it is read again only when one changes. None: every run."""
    identifiers: Sequence[Column] = ()
    """Columns left out as identifiers, whose values repeat. A split may take one as its groups."""
    dates: Sequence[Column] = ()
    """Columns left out as dates, as numbers in their order. A split may take one as its times."""
    lines: Array | None = None
    line_word: str = "row"
    """Where each row stands in its source, as in "line 12". When not given, rows count from 1."""
    test_rows: Sequence[Sequence[int]] = ()
    """Its own splits: for each repeat, the rows that are tested, from 0. All the others train."""


class PredictiveDistribution(Protocol):
    """Of each test row, in the target's own units, in whichever form the regressor gave it."""

    def quantile(self, level: float) -> Array:
        """`level` is between 0 and 1."""

    def interval(self, level: float) -> tuple[Array, Array]:
        """The ends of the central interval with this coverage."""

    def log_density(self, y: Array) -> Array | None:
        """Of the test targets, per unit of the target. None if the regressor gave no density."""

    def crps(self, y: Array) -> Array:
        """The continuous ranked probability score of each of them."""


NEEDS = {
    "y": "the test targets",
    "mean": "the predictions for the test rows",
    "std": "their predictive standard deviations",
    "distribution": "their predictive distributions, as a `PredictiveDistribution`",
    "X": "the test rows' features in their own units, with a category's level as its number",
    "inside": "for each test row, whether every feature is within the training range",
    "y_train": "the training targets",
    "train_mean": "the predictions for the training rows",
    "weights": "the fitted weight of each feature, in the data's own units",
    "true_weights": "the true weight of each feature",
    "native": "what the model says of each feature's relevance, on its own scale",
    "effect": "each feature's share of the model's total effects; all 0 for a constant model",
    "truth": "each feature's share of the true function's total effects; all 0 for a constant",
    "selected": "for each feature, whether the model kept it",
}

Best: TypeAlias = Literal["low", "high"] | float
MetricFunction: TypeAlias = "Callable[..., float | Array | None]"
Bounds: TypeAlias = tuple[float | None, float | None]


class MetricInfo(TypedDict):
    """What run.json records of a `Metric`."""

    best: Best
    ranked: bool
    needs: Sequence[str]
    bounds: NotRequired[Bounds | None]
    margin: NotRequired[float | None]
    summary: NotRequired[str]
    """The first paragraph of its docstring."""
    root: NotRequired[bool]
    definition: NotRequired[str]
    """A digest of its source files, if it is the user's own."""


@dataclass(frozen=True)
class Metric:
    """A score for one cell. Its function's parameters, named from `NEEDS`, say what it needs.

    It is left empty where something that it needs does not exist, or where it returns None.
    The function gives the score, or else each test row's, which are then averaged. That lets
    regressors on a table be compared row by row.
    """

    function: MetricFunction
    best: Best = "low"
    ranked: bool = True
    bounds: Bounds | None = None
    """Its least and greatest possible values, None at an open end. Intervals stay within them.
    With (0, None) and `best="low"` it is an error, and errors are compared as ratios."""
    margin: float | None = None
    """The difference within which a regressor is as good as the best. When not given, it is 2% of
    the span of `bounds`, or else of the best's score."""
    root: bool = False
    """The function gives each row's square, and the score is the root of their mean."""

    @cached_property
    def needs(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.function).parameters)

    def __call__(self, *args: Any, **kwargs: Any) -> float | None:
        return self.reduced(self.function(*args, **kwargs))

    def reduced(self, values: float | Array | None) -> float | None:
        """The score, from what the function gave."""
        import numpy as np

        if values is None or not np.size(values) or math.isnan(score := float(np.mean(values))):
            return None
        return math.sqrt(score) if self.root else score


def metric(
    best: Best = "low",
    ranked: bool = True,
    bounds: Bounds | None = None,
    margin: float | None = None,
    root: bool = False,
) -> Callable[[MetricFunction], Metric]:
    """Declare a function as a metric. `best` is "low", "high" or the value to be nearest to."""
    return lambda function: Metric(function, best, ranked, bounds, margin, root)
