import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

from bench.analysis.scaling import crossovers, scaling_laws

SIZES = 100 * 2 ** np.arange(6)


def measured(costs, series=1, repeats=3, noise=0.02, seed=0):
    """Noisy costs, as sizes × series × repeats."""
    costs = np.reshape(costs, (len(costs), -1, 1))
    shape = (len(costs), max(series, costs.shape[1]), repeats)
    return costs * np.exp(np.random.default_rng(seed).normal(0, noise, shape))


def laws(results, quantity="fit_seconds"):
    table = scaling_laws(results)
    return table[table["quantity"] == quantity].reset_index(drop=True)


@pytest.mark.parametrize(("axis", "power"), [("n", 2), ("m", 1), ("n", 3)])
def test_overhead_does_not_bias_the_exponent(make_sweep, axis, power):
    costs = 0.002 + 0.05 * (SIZES / SIZES[-1]) ** power
    table = laws(make_sweep(SIZES, measured(costs, series=50), axis))
    assert power - np.polyfit(np.log(SIZES), np.log(costs), 1)[0] > 0.2
    assert (table["exponent"] - power).abs().max() <= 0.1
    assert table["overhead"].median() == pytest.approx(0.002, rel=0.05)


def test_fit_agrees_with_scipy(make_sweep):
    costs = measured(0.002 + 1e-6 * SIZES**1.5, repeats=1, noise=0.05)
    row, y = laws(make_sweep(SIZES, costs)).iloc[0], costs.ravel()
    (a, c, p), _ = curve_fit(lambda x, a, c, p: a + c * x**p, SIZES, y, (0.002, 1e-6, 1.5), y)
    assert row["exponent"] == pytest.approx(p, abs=0.006)
    drawn = row["overhead"] + row["coefficient"] * SIZES ** row["exponent"]
    np.testing.assert_allclose(drawn, a + c * SIZES**p, rtol=0.02)


def test_waiting_for_a_core_does_not_bend_the_law(make_sweep):
    own = measured(0.002 + 1e-5 * SIZES)
    waited = own * (own > 0.005)
    table = laws(make_sweep(SIZES, own + waited, fit_waited=waited))
    assert table["exponent"].tolist() == pytest.approx([1], abs=0.1)


def test_memory_in_steps_and_from_zero(make_sweep):
    megabytes = np.floor(measured(0.01 * SIZES - 0.9, series=20, noise=0.01) / 0.2) * 0.2
    table = laws(make_sweep(SIZES, megabytes, quantity="peak_mb"), "peak_mb")
    assert megabytes.min() == 0
    assert (table["exponent"] - 1).abs().max() <= 0.1


@pytest.mark.parametrize("noise", [0.03, 0.1])
@pytest.mark.parametrize(("sizes", "repeats"), [(3, 2), (3, 3), (4, 1), (4, 3), (5, 1), (6, 2)])
def test_intervals_cover(make_sweep, sizes, repeats, noise):
    size = SIZES[:sizes]
    costs = measured(0.002 + 0.1 * (size / size[-1]) ** 2, 400, repeats, noise)
    table = laws(make_sweep(size, costs)).dropna(subset="exponent")
    assert len(table) >= 150
    assert ((table["low"] <= 2) & (table["high"] >= 2)).mean() >= 0.93


def test_many_repeats_do_not_hide_that_sizes_stray_from_the_law(make_sweep):
    strayed = measured(0.002 + 1e-8 * SIZES**2, 300, 1, noise=0.06, seed=1)
    table = laws(make_sweep(SIZES, measured(strayed, repeats=10, noise=0.01)))
    assert ((table["low"] <= 2) & (table["high"] >= 2)).mean() >= 0.9


@pytest.mark.parametrize(
    ("costs", "repeats", "quantity", "reason"),
    [
        ([1, 4], 3, "fit_seconds", "too few sizes"),
        ([1, 4, 16], 1, "fit_seconds", "too few sizes for a single repeat"),
        ([1, 1, 1, 1.1], 3, "fit_seconds", "the cost does not rise clearly above its overhead"),
        ([0, 0, 0, 0], 3, "peak_mb", "the cost does not rise clearly above its overhead"),
        ([0, 0.2, 0.2, 0.6], 3, "peak_mb", "the cost does not rise clearly above its overhead"),
        ([1, 20, 3, 50], 3, "fit_seconds", "no single power law fits"),
    ],
)
def test_a_reason_takes_the_place_of_an_unfounded_exponent(
    make_sweep, costs, repeats, quantity, reason
):
    results = make_sweep(SIZES[: len(costs)], measured(costs, repeats=repeats), quantity=quantity)
    row = laws(results, quantity).iloc[0]
    assert row["note"] == reason
    assert row[["exponent", "low", "high", "coefficient"]].isna().all()


@pytest.mark.parametrize(("side", "powers"), [(np.minimum, [2, 1]), (np.maximum, [1, 2])])
def test_each_regime_has_its_own_law(make_sweep, side, powers):
    sizes = 25 * 2 ** np.arange(8)
    table = laws(make_sweep(sizes, measured(1e-4 + 1e-6 * sizes * side(sizes, 400)), m=400))
    assert table["regime"].tolist() == ["n < m", "n >= m"]
    assert table["exponent"].tolist() == pytest.approx(powers, abs=0.15)
    assert set(table["note"]) == {"the regime changes at N = M"}


def test_one_law_may_hold_on_both_sides(make_sweep):
    table = laws(make_sweep(SIZES, measured(0.002 + 1e-4 * SIZES), "m", n=500))
    assert table["exponent"].tolist() == pytest.approx([1], abs=0.1)


def test_a_bend_elsewhere_leaves_the_law_of_the_largest_sizes(make_sweep):
    sizes = 25 * 2 ** np.arange(8)
    row = laws(make_sweep(sizes, measured(sizes * np.minimum(sizes, 200) ** 2.0))).iloc[0]
    assert row["exponent"] == pytest.approx(1, abs=0.1)
    assert row["note"] == "sizes under 200 follow another law"


def test_a_limit_is_a_bound_and_its_survivors_are_left_out(make_sweep):
    costs, status = measured(1e-6 * SIZES**2), np.full((6, 1, 3), "ok", dtype=object)
    costs[4], status[4, 0, 1:], status[5] = 0.1, "timeout", "skipped"
    hardware = np.where(status == "skipped", "", "cpu")
    iterations = np.arange(1, 7)[:, None, None]
    table = laws(make_sweep(SIZES, costs, status=status, hardware=hardware, n_iter=iterations))
    assert table["exponent"].tolist() == pytest.approx([2], abs=0.1)
    columns = ["size_max", "limit", "limit_size", "iterations_first", "iterations_last", "note"]
    assert table.loc[0, columns].tolist() == [800, "timeout", 1600, 1, 4, "timeout at size 1600"]


def test_threads_and_hardware_have_laws_of_their_own(make_sweep):
    results = pd.concat(
        make_sweep(SIZES, measured(SIZES**power), threads=threads, hardware=hardware)
        for power, threads, hardware in [(1, 1, "a"), (2, 2, "a"), (3, 1, "b")]
    )
    assert laws(results)["exponent"].tolist() == pytest.approx([1, 2, 3], abs=0.1)


def test_decoys_count_as_features_and_other_sweeps_are_no_axis(make_sweep):
    results = make_sweep(SIZES, measured((SIZES + 500.0) ** 2), "m", decoys=500)
    assert laws(results)["exponent"].tolist() == pytest.approx([2], abs=0.1)
    assert scaling_laws(results.assign(sweep="noise")).empty
    assert crossovers(results[:0]).empty


def test_a_sweep_in_which_everything_failed(make_sweep):
    results = make_sweep(SIZES, measured(SIZES, series=2), status="error")
    assert set(scaling_laws(results)["note"]) == {"too few sizes"}
    assert crossovers(results).empty


def test_crossover_is_where_the_curves_meet(make_sweep):
    costs = np.column_stack([SIZES**2 / 600, SIZES, 100 * SIZES])
    table = crossovers(make_sweep(SIZES, measured(costs)))
    assert table[["regressor", "overtakes", "low", "high"]].to_numpy().tolist() == [
        ["r1", "r0", 400, 800]
    ]
    assert table["size"][0] == pytest.approx(600, rel=0.05)


@pytest.mark.parametrize("repeats", [1, 3])
def test_noise_between_equals_is_no_crossover(make_sweep, repeats):
    assert crossovers(make_sweep(SIZES, measured(SIZES, 6, repeats, noise=0.08))).empty
