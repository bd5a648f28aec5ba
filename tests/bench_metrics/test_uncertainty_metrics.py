"""Against closed forms and SciPy's own integrals, for each form in which a prediction may come."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from bench.protocol.predictive import LEVELS, Predictive
from bench.protocol.record import Record
from bench.protocol.transform import TargetTransform
from bench_metrics import uncertainty
from bench_metrics.uncertainty import DECILES, coverage95, crps, interval_score95, nlpd, pinball

cdf, pdf = stats.norm.cdf, stats.norm.pdf


def crps_of_t(y, df):
    """Jordan, Krüger and Lerch (2019), as are the others."""
    t, beta = stats.t(df), special.beta
    constant = 2 * df**0.5 * beta(0.5, df - 0.5) / ((df - 1) * beta(0.5, df / 2) ** 2)
    return y * (2 * t.cdf(y) - 1) + 2 * t.pdf(y) * (df + y**2) / (df - 1) - constant


def crps_of_log_normal(y):
    z = np.log(y)
    return y * (2 * cdf(z) - 1) - 2 * np.exp(0.5) * (cdf(z - 1) + cdf(0.5**0.5) - 1)


FAMILIES = {
    "normal": (stats.norm(), lambda y: y * (2 * cdf(y) - 1) + 2 * pdf(y) - np.pi**-0.5),
    "log-normal": (stats.lognorm(1), crps_of_log_normal),
    "exponential": (stats.expon(), lambda y: y + 2 * np.exp(-y) - 1.5),
    "Student's t": (stats.t(3), lambda y: crps_of_t(y, 3)),
}


def from_quantiles(family, rows, with_density=False):
    quantiles = np.tile(family.ppf(LEVELS), (rows, 1))
    density = family.logpdf if with_density else None
    return Predictive.of_quantiles(np.full(rows, family.mean()), quantiles, density)


@pytest.mark.parametrize("name", FAMILIES)
def test_scores_from_quantiles_agree_with_closed_forms(name):
    family, closed_form = FAMILIES[name]
    y = family.ppf((np.arange(200) + 0.5) / 200)
    found = from_quantiles(family, len(y))
    assert found.crps(y) == pytest.approx(closed_form(y), rel=0.005)
    levels = np.array(DECILES)[:, None]
    misses = y - family.ppf(levels)
    assert pinball(y, found) == pytest.approx(
        np.maximum(levels * misses, (levels - 1) * misses).mean()
    )
    low, high = family.interval(0.95)
    score = high - low + 40 * ((low - y) * (y < low) + (y - high) * (y > high))
    assert interval_score95(y, found) == pytest.approx(score.mean())
    assert uncertainty.width95(found) == pytest.approx(high - low)
    assert coverage95(y, found) == 0.95
    assert uncertainty.calibration_error(y, found) < 1e-9
    assert cdf(found.normal_score(y)) == pytest.approx(family.cdf(y), abs=2e-3)
    assert nlpd(y, found) is None
    assert nlpd(y, from_quantiles(family, len(y), True)) == pytest.approx(-family.logpdf(y).mean())


def test_a_gaussian_has_the_same_scores_in_any_form_and_is_kept_as_one():
    y, middle, scale = np.random.default_rng(0).normal(size=(3, 50))
    peer, given = stats.norm(middle, abs(scale)), Predictive.gaussian(middle, abs(scale))
    asked = Predictive.of_quantiles(middle, peer.ppf(LEVELS[:, None]).T, peer.logpdf)
    assert asked.offsets is None
    for found in (given, asked):
        assert nlpd(y, found) == pytest.approx(-peer.logpdf(y).mean())
        exact = abs(scale) * FAMILIES["normal"][1]((y - middle) / abs(scale))
        assert found.crps(y) == pytest.approx(exact)


@pytest.mark.parametrize("as_quantiles", [False, True])
def test_a_gaussian_of_the_logarithm_is_a_log_normal(as_quantiles):
    log = TargetTransform(kind="log", start=1e-9, end=1e9, least=0.0, seen_deviation=9)
    y, peer = np.array([0.3, 20.0, 1.5]), stats.lognorm(1)
    raw = from_quantiles(stats.norm(), 3) if as_quantiles else Predictive.gaussian(0 * y, 1 + 0 * y)
    found = raw.through(log)
    assert [*found.mean, *found.std] == pytest.approx(
        [peer.mean()] * 3 + [peer.std()] * 3, rel=2e-3
    )
    assert found.crps(y) == pytest.approx(crps_of_log_normal(y), rel=1e-3)
    assert coverage95(y, found) == 2 / 3
    assert as_quantiles or nlpd(y, found) == pytest.approx(-peer.logpdf(y).mean())


def test_certain_predictions():
    y, none = np.array([1.0, 2.0]), np.zeros(2)
    right, wrong = Predictive.gaussian(y, none), Predictive.gaussian(y + np.array([0, 3]), none)
    assert (nlpd(y, right), crps(y, right), coverage95(y, right)) == (None, 0, 1)
    assert (nlpd(y, wrong), crps(y, wrong), coverage95(y, wrong)) == (np.inf, 1.5, 0.5)


def test_counts_can_be_calibrated():
    counts = stats.poisson(1.3)
    y = counts.ppf((np.arange(1000) + 0.5) / 1000)
    found, whole = from_quantiles(counts, 1000), np.arange(30)[:, None]
    assert uncertainty.calibration_error(y, found) < 1e-9
    standardised = TargetTransform(centre=1.3, unit=1.14)
    seen = np.tile(standardised.apply(counts.ppf(LEVELS)), (1000, 1))
    back = Predictive.of_quantiles(np.full(1000, 0.1), seen).through(standardised)
    assert coverage95(y, back) == np.mean(y <= counts.ppf(0.975))
    assert np.mean(abs(back.normal_score(y)) < 1.96) == coverage95(y, back)
    exact = np.square(counts.cdf(whole) - (y <= whole)).sum(axis=0).mean()
    assert crps(y, found) == pytest.approx(exact, rel=0.01)


@given(
    st.sampled_from(list(FAMILIES)), st.sampled_from([0.7, 1, 1.4]), st.sampled_from([-0.3, 0, 0.3])
)
def test_the_true_distribution_scores_best(name, stretch, shift):
    family = FAMILIES[name][0]
    y = family.ppf((np.arange(2000) + 0.5) / 2000)
    moved = family.dist(*family.args, loc=shift, scale=stretch)
    truth = from_quantiles(family, len(y), True)
    for other in (moved, stats.norm(family.mean(), family.std())):
        for metric in (crps, pinball, interval_score95, nlpd):
            assert metric(y, truth) <= metric(y, from_quantiles(other, len(y), True)) + 1e-6


def test_a_mixture_has_the_mean_of_its_parts_distribution_functions():
    parts = stats.expon(), stats.norm(4, 0.5)
    found = Predictive.mixture([from_quantiles(part, 1, True) for part in parts])
    for level in (0.025, 0.3, 0.7, 0.975):
        assert np.mean([p.cdf(found.quantile(level)) for p in parts]) == pytest.approx(
            level, abs=2e-3
        )
    at = np.array([3.5])
    assert np.exp(found.log_density(at)) == pytest.approx(np.mean([p.pdf(at) for p in parts]))


def test_a_record_gives_back_the_same_scores():
    y, transform = (
        np.array([0.3, 2.0]),
        TargetTransform(centre=1, unit=2, bounds=(0, None), offset=0.1),
    )
    test = from_quantiles(stats.t(4), 2, True).through(transform).known_at(y)
    record = Record(row=np.arange(2), cluster=None, y=y, test=test, of_the_model={"native": y})
    again = Record.unpacked(record.packed())
    assert (list(again.test.mean), list(again.of_the_model["native"])) == (list(test.mean), list(y))
    assert all(metric(y, again.test) == metric(y, test) for metric in (crps, nlpd, pinball))
