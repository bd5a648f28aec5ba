import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bench.analysis.relevance import bands, feature_summary

NOT_SHOWN = "cannot be told from a decoy"


@pytest.fixture
def summarize(make_results):
    def run(gain, relevance=None, designs=None, signal=None, **results):
        """Summarise gains of variance 1, given as datasets × repeats × features."""
        datasets, repeats, features = gain.shape
        cells = make_results((datasets, 1, repeats), **({"n_test": 1000} | results))
        table = pd.DataFrame({"feature": [f"x{j}" for j in range(features)], "group": ""})
        table = cells[["cell", "dataset", "point", "regressor"]].merge(table, how="cross")
        columns = {"effect": 0.1, "decoy": False, "gain": gain, "gain_variance": 1.0}
        for name, values in (columns | {"gain_claimed": 1.0} | (relevance or {})).items():
            table[name] = np.broadcast_to(values, gain.shape).ravel()
        signals = signal and cells[["dataset", "point", "regressor"]][:1].assign(verdict=signal)
        return feature_summary(table, cells, designs, signals)

    return run


def steady(*gains):
    return np.tile(np.array(gains, float), (1, 10, 1))


def test_summary_of_a_strong_and_an_absent_feature(summarize):
    effect = np.stack([np.linspace(0.5, 0.7, 10), np.zeros(10)], axis=1)[None]
    selected = (np.arange(10) < 7)[:, None]
    extra = {"effect": effect, "selected": selected, "truth": 0.25, "native": 3.0}
    table = summarize(steady(5, 0), extra)
    expected = stats.ttest_1samp(effect[0, :, 0], 0).confidence_interval()
    row = table.loc[0, ["effect", "low", "high", "stability", "truth", "native"]]
    assert row.tolist() == pytest.approx([0.6, *expected, 0.7, 0.25, 3.0])
    assert table["verdict"].tolist() == ["matters", NOT_SHOWN]


@pytest.mark.parametrize("rows", [1, 1000])
def test_steady_gains_of_fresh_draws_get_a_t_test_on_their_rows(summarize, rows):
    [p] = summarize(steady(0.6), n_test=rows)["p"]
    assert p == pytest.approx(stats.t.sf(0.6 * 10**0.5, 10 * rows - 1))


@pytest.mark.parametrize("scatter", [1, 5], ids=["of rows", "of unstable fits"])
def test_chance_gains_rarely_matter(summarize, scatter):
    gain = np.random.default_rng(0).normal(0, scatter, (800, 10, 5))
    assert 0.02 < (summarize(gain)["verdict"] == "matters").mean() <= 0.056


@pytest.mark.parametrize("shuffles", [1, 2, 6])
def test_a_chance_gain_that_every_shuffle_finds_again_rarely_matters(summarize, shuffles):
    gain = np.tile(np.random.default_rng(1).normal(size=(600, 5, 5)), (1, shuffles, 1))
    assert 0 < (summarize(gain, overlap=0.25)["verdict"] == "matters").mean() <= 0.05


def test_a_member_without_a_gain_only_belongs_to_its_group(summarize):
    member = np.arange(3) < 2
    grouped = {
        "group": np.where(member, "g", ""),
        "group_gain": np.where(member, 5.0, np.nan),
        "group_gain_variance": 1.0,
        "group_gain_claimed": 1.0,
    }
    table = summarize(steady(5, 0, 0), grouped)
    assert table["verdict"].tolist() == ["matters", "group matters", NOT_SHOWN]


@pytest.mark.parametrize(("explained", "matters"), [(-0.1, False), (0.5, True)])
def test_nothing_matters_to_a_model_that_explains_nothing(summarize, explained, matters):
    row = summarize(steady(5), explained=explained).iloc[0]
    assert (row["verdict"] == "matters") == matters
    assert bool(row["note"]) != matters


@pytest.mark.parametrize(
    ("signal", "overlap", "matters"),
    [("no", 0.25, False), ("yes", 0.25, True), ("cannot tell", 0.25, True), ("no", 0, True)],
)
def test_on_a_table_nothing_matters_without_a_signal(summarize, signal, overlap, matters):
    row = summarize(steady(5), signal=signal, explained=0.5, overlap=overlap).iloc[0]
    assert (row["verdict"] == "matters") == matters


def test_an_effect_of_roundings_size_does_not_matter(summarize):
    assert summarize(steady(5), {"effect": 1e-12})["verdict"][0] == NOT_SHOWN


def test_a_designs_f_tests_take_the_place_of_the_gains(summarize):
    table = summarize(steady(0, 5), designs={("d0", "x0"): 1e-5, ("d0", "x1"): 0.3})
    assert table["verdict"].tolist() == ["matters", NOT_SHOWN]


def test_no_gains_and_added_decoys_get_no_verdict(summarize):
    assert summarize(steady(np.nan))["verdict"].tolist() == [""]
    assert summarize(steady(5), {"decoy": True})["verdict"].tolist() == [""]
    assert summarize(np.ones((0, 0, 1)))["verdict"].empty


def spectrum(effect, verdict="group matters"):
    labels = {"dataset": "d", "point": "", "regressor": "r", "group": "g", "verdict": verdict}
    names = [f"nm{k}" for k in range(len(effect))]
    return pd.DataFrame({"feature": names, "effect": effect, **labels})


def test_a_band_is_the_middle_half_of_a_peak():
    [band] = bands(spectrum(stats.norm.pdf(np.arange(200), 85, 10))).itertuples()
    assert (band.peak, band.members) == ("nm85", 200)
    assert [int(band.first[2:]), int(band.last[2:])] == pytest.approx([78.3, 91.7], abs=1)
    assert 0.5 <= band.share < 0.55


def test_no_band_where_effects_are_spread_few_or_like_decoys():
    peak = np.eye(50)[7]
    assert len(bands(spectrum(peak))) == 1
    for table in (spectrum(np.ones(50)), spectrum(peak[:10]), spectrum(peak, NOT_SHOWN)):
        assert bands(table).empty
