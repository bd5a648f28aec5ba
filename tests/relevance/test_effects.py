"""Effects of wide and long tables, against closed forms."""

import numpy as np
import pytest

from bench.relevance.effects import MOST_CALLS, Redrawing, total_effects
from bench.relevance.probes import pairs_of_rows


def one_each(count):
    return [[j] for j in range(count)]


def counting(function):
    def counted(X):
        counted.calls += 1
        return function(X)

    counted.calls = 0
    return counted


def test_a_linear_models_effects_need_two_calls_and_are_the_same():
    rng = np.random.default_rng(0)
    (base, redrawn), weights = rng.normal(size=(2, 50, 600)), rng.normal(size=600)
    blocks, line = [*one_each(600), [3, 4]], counting(lambda X: X @ weights + 7)
    effects = Redrawing(line, base, redrawn).effects(blocks, weights)
    assert line.calls == 2
    np.testing.assert_allclose(effects, total_effects(line, base, redrawn, blocks))


def test_weights_behind_a_link_function_are_not_trusted():
    rng = np.random.default_rng(1)
    (base, redrawn), weights = rng.normal(size=(2, 50, 200)), rng.normal(0, 0.1, 200)

    def bent(X):
        return np.exp(X @ weights)

    effects = Redrawing(bent, base, redrawn).effects(one_each(200), weights)
    strongest = np.argsort(-effects)[:10, None]
    exact = total_effects(bent, base, redrawn, strongest)
    np.testing.assert_allclose(effects[strongest[:, 0]], exact)


def test_weak_features_of_a_wide_model_are_measured_on_fewer_rows():
    base, redrawn = np.random.default_rng(4).normal(size=(2, 256, 400))
    weights, rows = np.r_[np.full(390, 0.1), np.arange(1, 11)], []

    def line(X):
        rows.append(len(X))
        return X @ weights

    effects = Redrawing(line, base, redrawn).effects(one_each(400))
    assert sum(rows) < 0.4 * 400 * 256
    np.testing.assert_allclose(
        effects[390:], total_effects(line, base, redrawn, one_each(400))[390:]
    )
    assert effects[:390].mean() == pytest.approx(0.01, rel=0.05)


@pytest.mark.parametrize("background", [0, 0.02], ids=["sparse", "dense"])
@pytest.mark.parametrize("columns", [600, 5000])
def test_any_wide_model_takes_a_bounded_number_of_calls(columns, background):
    base, redrawn = np.random.default_rng(2).normal(size=(2, 100, columns))
    strong = [5, 6, 300, columns - 1]
    function = counting(
        lambda X: X[:, 5] * X[:, 6] + np.sin(X[:, 300]) + X[:, -1] + background * X.sum(axis=1)
    )
    effects = Redrawing(function, base, redrawn).effects(one_each(columns))
    assert function.calls <= MOST_CALLS + 1
    exact = total_effects(function, base, redrawn, [[j] for j in strong])
    np.testing.assert_allclose(effects[strong], exact)
    assert np.delete(effects, strong).mean() == pytest.approx(background**2, rel=0.2)


def test_a_rare_flag_gets_its_effect_in_every_sample():
    X = np.random.default_rng(3).normal(size=(20_000, 2))
    X[:, 1] = np.arange(len(X)) < 4
    weights = np.array([1, 50])
    for seed in range(10):
        rows, partners, row_weights = pairs_of_rows(X, 1024, np.random.default_rng(seed))
        redrawing = Redrawing(lambda X: X @ weights, X[rows], X[partners], row_weights)
        assert redrawing.effects(one_each(2)) == pytest.approx(weights**2 * X.var(axis=0), rel=0.2)
