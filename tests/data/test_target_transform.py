"""The target's scale: its way there and back, its choice, and the metrics of a run on it."""

import json
import runpy
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bench
from bench.contracts import Feature, InputError
from bench.data.preparation import prepare
from bench.data.rough_fit import RoughFit
from bench.data.transform_choice import choose_transform
from bench.protocol.transform import TargetTransform

drawn = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "long_tails.py")["drawn"]
WIDE_LOG = TargetTransform(
    kind="log", start=1e-9, end=1e9, least=0.0, centre=1.0, unit=2.0, average=5.0
)
MIDDLE, DEVIATION = np.array([-1.0, 0.2, 1.0]), np.array([0.1, 0.3, 0.5])
MU, SIGMA = 1 + 2 * MIDDLE, 2 * DEVIATION


def scale_for(X, y, setting="auto"):
    features = [Feature(f"x{j}") for j in range(X.shape[1])]
    return prepare(features, X, y, standardize=True, target_scale=setting).transform


def test_moments_are_the_log_normals():
    moments = WIDE_LOG.moments(MIDDLE, DEVIATION)
    peer = stats.lognorm(SIGMA, scale=np.exp(MU))
    assert_allclose(moments, [peer.mean(), peer.std()], rtol=1e-7)


def test_moments_on_a_root_scale_are_those_of_a_squared_normal():
    scale = TargetTransform(kind="sqrt", start=1e-9, end=1e9, least=0.0, centre=10.0)
    (mean, std), root = scale.moments(MIDDLE, DEVIATION), 10 + MIDDLE
    assert_allclose(mean, root**2 + DEVIATION**2)
    assert_allclose(std**2, 4 * root**2 * DEVIATION**2 + 2 * DEVIATION**4)


@pytest.mark.parametrize(
    ("table", "kind"),
    [
        *((table, kind) for table in ("log-normal", "counts") for kind in ("sqrt", "log")),
        ("shifted log-normal", "log"),
        ("share", "logit"),
    ],
)
def test_each_curve_has_a_way_back_and_a_slope(table, kind):
    X, y = drawn(table, 200)
    scale = scale_for(X, y, kind)
    scale = TargetTransform(**json.loads(json.dumps(asdict(scale), allow_nan=False)))
    assert_allclose(scale.undo(scale.apply(y)), y, atol=1e-9)
    beyond = np.concatenate([y, [-10, 0, 50 * y.max()]])
    rise = (scale.apply(beyond + 1e-8) - scale.apply(beyond - 1e-8)) / 2e-8
    assert_allclose(scale.slope(beyond), rise, rtol=2e-3)
    returned = scale.undo(np.linspace(-1e3, 1e3, 10_001))
    assert (np.diff(returned) >= 0).all()
    assert y.min() < 0 or returned.min() == 0
    assert kind != "logit" or returned.max() == 1


def test_a_lost_model_does_not_explode():
    X, y = drawn("log-normal", 300)
    lost, _ = scale_for(X, y).moments(np.array([30, 0.1]), np.array([1, 30]))
    assert y.max() < lost[0] < 200 * y.max()  # exp would give 1e23
    assert lost[1] < 3 * y.mean()


@pytest.mark.parametrize(
    ("table", "kinds"),
    [
        *((t, {"plain"}) for t in ("plane", "positive plane", "plane of skewed features")),
        ("rare flag", {"plain"}),
        *((t, {"log"}) for t in ("log-normal", "shifted log-normal", "Pareto")),
        ("counts", {"sqrt", "log"}),
        ("zero-inflated", {"plain"}),
        ("share", {"logit"}),
    ],
)
def test_the_scale_suits_the_target_in_any_unit(table, kinds):
    for seed in range(4):
        X, y = drawn(table, 300, seed)
        assert (kind := scale_for(X, y).kind) in kinds
        assert scale_for(X, 100 * y).kind == kind


def test_a_series_that_only_nears_100_is_not_capped_there():
    X, y = drawn("share", 300)
    y = 100 * y.clip(max=0.999)
    assert choose_transform("auto", X, y).most == 100
    assert choose_transform("auto", X, y, in_time=True).most is None
    y[y.argsort()[-2:]] = 100
    assert choose_transform("auto", X, y, in_time=True).most == 100


def test_only_shares_have_log_odds():
    with pytest.raises(InputError, match="logit is for shares"):
        scale_for(*drawn("plane", 50), "logit")


def test_a_rough_fit_leaves_each_row_out():
    X, y = drawn("plane", 60)
    design = np.column_stack([np.ones(60), X])
    refitted = [
        design[row] @ np.linalg.lstsq(np.delete(design, row, 0), np.delete(y, row), rcond=None)[0]
        for row in range(60)
    ]
    assert_allclose(RoughFit(X, y, curved=False).held_out(X, y), refitted, atol=0.03)


PLUGINS = """
import numpy as np
from bench.contracts import metric

class Memory:
    '''Least squares, without deviations, that gives each training row its own target.'''

    def fit(self, X, y):
        self.known = dict(zip(map(bytes, X), y))
        self.weights = np.linalg.lstsq(X, y - y.mean(), rcond=None)[0]

    def predict(self, X):
        return np.array([self.known.get(bytes(x), x @ self.weights) for x in X])

@metric()
def typical_ratio(y, mean):
    return np.exp(np.mean(np.log(mean / y)))

@metric()
def relative_std(mean, std):
    return np.median(std / mean)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """log y = x0 + x1 / 2 + noise of deviation 0.8, so that a mean is 1.38 times its median."""
    folder, rng = tmp_path_factory.mktemp("scale"), np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, 3)), columns=["x0", "x1", "x2"])
    table["y"] = np.exp(table["x0"] + table["x1"] / 2 + 0.8 * rng.normal(size=3000))
    table.to_csv(folder / "table.csv", index=False)
    (folder / "own.py").write_text(PLUGINS)
    block = {"use": "file", "params": {"path": str(folder / "table.csv")}}
    own = [f"{folder}/own.py:{name}" for name in ("typical_ratio", "relative_std", "Memory")]
    suite = {
        "repeats": 5,
        "metrics": ["nlpd", "coverage95", "train_rmse", *own[:2]],
        "datasets": [
            block | {"label": "asked", "target_scale": "auto", "decoys": 4},
            block | {"label": "unasked"},
        ],
        "regressors": [{"use": use} for use in ("mean", "scratch-map", own[2])],
    }
    done = bench.run(suite, out=folder / "run", store=folder / "store.sqlite", report=False)
    assert not done.failed
    return done


def cells(run, regressor, dataset="asked"):
    return run.results.query("dataset == @dataset and regressor == @regressor")


def test_only_a_suite_that_asks_gets_a_curve_and_is_told(run):
    assert set(cells(run, "scratch-map")["target_scale"]) == {"log"}
    assert set(cells(run, "scratch-map", "unasked")["target_scale"]) == {"plain"}
    sentences = json.loads((run.folder / "findings.json").read_text("utf-8"))["sentences"]
    [said] = [sentence for sentence in sentences if "Modelled" in sentence]
    assert said.startswith("asked: Modelled the logarithm of y, since it is skewed")


def test_the_baseline_is_the_plain_average(run):
    asked, unasked = cells(run, "mean"), cells(run, "mean", "unasked")
    assert_allclose(asked["squared_error"], unasked["squared_error"])


def test_predictions_are_means_with_or_without_deviations(run):
    for regressor in ("scratch-map", "Memory"):
        ratio = cells(run, regressor)["typical_ratio"].mean()
        assert ratio == pytest.approx(np.exp(0.8**2 / 2), rel=0.06)
    assert cells(run, "Memory")["nlpd"].isna().all()


def test_metrics_are_in_the_users_units(run):
    scores = cells(run, "scratch-map")[["nlpd", "coverage95", "relative_std"]].mean()
    assert scores["nlpd"] == pytest.approx(stats.lognorm(0.8).entropy(), abs=0.1)
    assert scores["coverage95"] == pytest.approx(0.95, abs=0.015)
    assert scores["relative_std"] == pytest.approx(np.sqrt(np.expm1(0.8**2)), rel=0.06)


def test_drawings_and_verdicts_are_in_the_users_units(run):
    details = run.details[cells(run, "scratch-map")["cell"].iloc[0]]
    rows = run.predictions[run.predictions["cell"].isin(cells(run, "scratch-map")["cell"])]
    assert rows["low"].min() > 0
    assert rows.nlargest(300, "mean").eval("low <= y <= high").mean() >= 0.9
    curve = details.responses["x0"]
    assert_allclose(curve.y, np.exp(np.array(curve.x) + (0.5**2 + 0.8**2) / 2), rtol=0.15)
    columns = run.features.query("dataset == 'asked' and regressor == 'scratch-map' and not decoy")
    assert list(columns["verdict"] == "matters") == [True, True, False]
    # The total effect of x in exp(βx) is in proportion to 1 - exp(-β²).
    effects = -np.expm1(-np.array([1, 0.25, 0]))
    assert_allclose(columns["effect"], effects / effects.sum(), atol=0.05)
