import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bench.analysis.relevance import bands, feature_summary

DECOYS = 5


@pytest.fixture
def summarize(make_results):
    def run(effect, decoy_effect, relevance=None, **results):
        """Summarise effects given as datasets × repeats × features."""
        effects = np.concatenate([effect, decoy_effect], axis=2)
        datasets, repeats, features = effects.shape
        cells = make_results((datasets, 1, repeats), **results)
        index = np.arange(features)
        table = pd.DataFrame({"feature": [f"x{j}" for j in index], "group": ""})
        table = cells[["cell", "dataset", "point", "regressor"]].merge(table, how="cross")
        columns = {"effect": effects, "decoy": index >= effect.shape[2]} | (relevance or {})
        for name, values in columns.items():
            table[name] = np.broadcast_to(values, effects.shape).ravel()
        return feature_summary(table, cells)

    return run


def chance(shape, seed):
    return 0.001 * np.random.default_rng(seed).chisquare(1, shape)


def test_summary_of_a_strong_and_an_absent_feature(summarize):
    effect = np.stack([np.linspace(0.5, 0.7, 10), np.zeros(10)], axis=1)[None]
    selected = (np.arange(10) < 7)[:, None]
    extra = {"selected": selected, "truth": 0.25, "native": 3.0}
    table = summarize(effect, chance((1, 10, DECOYS), 0), extra)
    expected = stats.ttest_1samp(effect[0, :, 0], 0).confidence_interval()
    row = table.loc[0, ["effect", "low", "high", "stability", "truth", "native"]]
    assert row.tolist() == pytest.approx([0.6, *expected, 0.7, 0.25, 3.0])
    assert table["verdict"].tolist() == ["matters", "cannot be told from a decoy", *[""] * DECOYS]
    assert table["decoy_level"][0] == pytest.approx(np.sort(chance(50, 0))[-2])


@pytest.mark.parametrize("repeats", [5, 10, 30])
def test_a_chance_effect_that_persists_in_every_split_rarely_matters(summarize, repeats):
    effect = np.repeat(chance((600, 1, 5), 1), repeats, axis=1)
    table = summarize(effect, chance((600, repeats, DECOYS), 2), overlap=0.25)
    assert 0.02 < (table.loc[~table["decoy"], "verdict"] == "matters").mean() <= 0.05


@pytest.mark.parametrize("pruned_below", [0, 0.006], ids=["dense", "sparse"])
@pytest.mark.parametrize("size", [2, 7])
def test_an_irrelevant_group_rarely_passes(summarize, size, pruned_below):
    effect, decoys = np.repeat(chance((1500, 1, size), 3), 10, 1), chance((1500, 10, DECOYS), 4)
    effect, decoys = (np.where(values < pruned_below, 0, values) for values in (effect, decoys))
    member = np.arange(size + DECOYS) < size
    grouped = {
        "group": np.where(member, "g", ""),
        "group_effect": np.where(member, effect.sum(axis=2, keepdims=True), np.nan),
    }
    # The R² at which noise gives each feature of 200 rows a share of 0.001 χ².
    alone, together = (
        summarize(effect, decoys, columns, explained=5 / 6)
        .query("~decoy")["verdict"]
        .isin(["matters", "group matters"])
        .mean()
        for columns in ({}, grouped)
    )
    assert max(together, alone) <= 0.05


def test_a_category_of_many_levels_rarely_matters_by_chance(summarize):
    effect = np.repeat(chance((300, 1, 11), 5).sum(axis=2, keepdims=True), 10, axis=1)
    table = summarize(effect, chance((300, 10, DECOYS), 6), {"levels": 12}, explained=5 / 6)
    passed = int((table["verdict"] == "matters").sum())
    assert stats.binomtest(passed, 300, 0.05, alternative="greater").pvalue > 0.05


def test_a_member_without_an_effect_only_belongs_to_its_group(summarize):
    member = np.arange(3 + DECOYS) < 2
    grouped = {"group": np.where(member, "g", ""), "group_effect": np.where(member, 0.8, np.nan)}
    table = summarize(np.tile([0.9, 0.0, 0.0], (1, 10, 1)), chance((1, 10, DECOYS), 0), grouped)
    assert table["verdict"][:3].tolist() == [
        "matters",
        "group matters",
        "cannot be told from a decoy",
    ]


@pytest.mark.parametrize(("explained", "matters"), [(-0.1, False), (0.001, False), (0.5, True)])
def test_nothing_matters_to_a_model_that_explains_nothing(summarize, explained, matters):
    row = summarize(np.ones((1, 10, 1)), np.zeros((1, 10, DECOYS)), explained=explained).iloc[0]
    assert (row["verdict"] == "matters") == matters
    assert bool(row["note"]) == (explained <= 0)


def test_a_vanishing_effect_does_not_beat_pruned_decoys(summarize):
    table = summarize(np.full((1, 10, 1), 1e-12), np.zeros((1, 10, DECOYS)))
    assert table["verdict"][0] == "cannot be told from a decoy"


@pytest.mark.parametrize(
    ("repeats", "decoys", "verdict"), [(3, 5, "too few repeats"), (4, 5, "matters"), (10, 0, "")]
)
def test_a_verdict_needs_enough_decoys(summarize, repeats, decoys, verdict):
    table = summarize(np.ones((1, repeats, 1)), np.zeros((1, repeats, decoys)))
    assert table["verdict"][0] == verdict


def test_no_effects_give_no_verdict(summarize):
    table = summarize(np.full((1, 10, 1), np.nan), np.full((1, 10, DECOYS), np.nan), {"native": 1})
    assert set(table["verdict"]) == {""}
    assert summarize(np.ones((0, 0, 1)), np.ones((0, 0, 1)))["verdict"].empty


def test_a_category_matters_beyond_its_chi_squared_quantile(summarize):
    quantile = 0.001 * stats.chi2.isf(0.05, 39)
    effect = np.tile([1.02 * quantile, 0.98 * quantile], (1, 10, 1))
    table = summarize(effect, np.zeros((1, 10, DECOYS)), {"levels": 40, "chance": 0.001})
    assert table["verdict"][:2].tolist() == ["matters", "cannot be told from a decoy"]


def test_decoys_of_a_category_do_not_raise_the_level_of_a_number(summarize):
    decoys = 0.001 * np.random.default_rng(7).chisquare(39, (1, 10, DECOYS))
    columns = {"levels": [np.nan, *[40] * DECOYS], "chance": 0.001}
    assert summarize(np.full((1, 10, 1), 0.006), decoys, columns)["verdict"][0] == "matters"


def test_a_tiny_share_matters_where_the_noise_is_tinier(summarize):
    table = summarize(np.full((1, 10, 1), 1e-6), np.zeros((1, 10, DECOYS)), {"chance": 1e-8})
    assert table["verdict"][0] == "matters"


def test_an_older_runs_group_effect_is_shown_on_a_scale_of_one(summarize):
    member = np.arange(3 + DECOYS) < 2
    grouped = {"group": np.where(member, "g", ""), "group_effect": np.where(member, 14.0, np.nan)}
    table = summarize(np.tile([0.2, 0.3, 0.5], (1, 10, 1)), np.zeros((1, 10, DECOYS)), grouped)
    assert table["group_effect"][0] == pytest.approx(14 / 14.5)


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
    for table in (spectrum(np.ones(50)), spectrum(peak[:10]), spectrum(peak, "too few repeats")):
        assert bands(table).empty
