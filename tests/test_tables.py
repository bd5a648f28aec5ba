import io
import json
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, SGDRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import bench
from bench.support import machine
from bench.tabular.suite import Choices, sized_for, suited_to, table_suite


def homes(rows=90, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(30, 200, rows),
            "district": rng.choice(["north", "south", "west"], rows),
            "luck": rng.standard_normal(rows),
        }
    )
    frame["price"] = true_price(frame) + rng.normal(0, 10, rows)
    return frame


def true_price(frame):
    return 500 + 3 * frame["area"] + frame["district"].map({"north": 0, "south": 150, "west": -80})


def test_from_a_table_to_predictions(project):
    frame = homes()
    frame.loc[:2, "price"], frame.loc[5, "luck"] = np.nan, np.nan
    frame.to_csv("homes.csv", index=False, sep=";", decimal=",")
    done = project.cli("run", "homes.csv", "--target", " PRICE", "--out", "out", "--no-report")
    assert done.returncode == 0, done.stderr
    run, summary = bench.load("out"), " ".join(done.stdout.split())
    assert "Dropped 3 rows" in summary
    assert "Split at random" in summary
    assert set(run.results["n"] + run.results["n_test"]) == {87}
    assert list(run.relevance["feature"].unique()) == ["area", "district", "luck"]
    assert bench.run("out/suite.toml", report=False).results["cached"].all()

    new = homes(400, seed=1)
    new.loc[0, "area"], new.loc[1, "district"] = 1000, "moon"
    new[["luck", "district", "area"]].to_csv("new.csv", index=False)
    assert project.cli("predict", "out", "new.csv", "--out", "p.csv").returncode == 0
    predicted = pd.read_csv("p.csv")
    assert list(predicted["outside_range"][:2]) == [True, True]
    assert predicted["outside_range"].mean() < 0.15
    assert (predicted["prediction"] - true_price(new))[2:].abs().mean() < 5
    assert 0.88 < new["price"].between(predicted["low"], predicted["high"])[2:].mean() < 0.995
    np.testing.assert_allclose(run.fit_best().predict(new), predicted["prediction"], rtol=1e-6)

    assert project.cli("predict", "out", "new.csv", "--out", "new.csv").returncode == 2
    homes(seed=2).to_csv("homes.csv", index=False)
    with pytest.raises(bench.InputError, match="has changed"):
        run.fit_best()


def test_a_dataframe_and_estimator_objects(project):
    class Halves:
        def fit(self, X, y):
            self.inner = LinearRegression().fit(X, y / 2)

        def predict(self, X):
            return self.inner.predict(X)

    entrants = {
        "line": make_pipeline(LinearRegression()),
        "halves": Halves(),
        "tree": DecisionTreeRegressor(),
        "mean": "mean",
    }
    bench.run(homes(200), target="price", regressors=entrants, report=False)
    run = bench.run(homes(200), target="price", regressors=entrants, report=False)
    assert set(run.results["status"]) == {"ok"}
    assert set(run.results.loc[run.results["cached"], "regressor"]) == {"mean"}
    best, new = run.fit_best(), homes(1000, seed=1)
    assert best.label == "line"
    table = best.predict_table(new)
    assert 0.9 < new["price"].between(table["low"], table["high"]).mean() < 0.99
    with pytest.raises(bench.InputError, match="object"):
        bench.load(run.folder).fit_best()


def test_a_fitted_object_starts_afresh(project):
    fresh = SGDRegressor(warm_start=True, max_iter=1, tol=None)
    used = SGDRegressor(warm_start=True, max_iter=1, tol=None).fit(np.eye(3), [50, 60, 70])
    content = project.content({"use": fresh, "label": "fresh"}, {"use": used, "label": "used"})
    first, second = bench.run(content, report=False).results["rmse"]
    assert first == second


def test_given_test_rows(project):
    frame = homes(30).drop(columns="district")
    frame.loc[0, "price"] = np.nan
    frame.to_csv("homes.csv", index=False)
    for name, rows in (("2", "3\n4\n5\n"), ("10", "2.9e+01 1")):
        project.write(f"splits/test_{name}.txt", rows)
    dataset = {
        "use": "file",
        "params": {"path": "homes.csv", "target": "price"},
        "split": {"test_rows": "splits/test_*.txt"},
    }
    run = project.run("mean", datasets=[dataset], metrics=["mae"])
    price = frame["price"]
    expected = [
        (price[rows] - price.drop(rows).mean()).abs().mean() for rows in ([3, 4, 5], [1, 29])
    ]
    assert list(run.results["mae"]) == pytest.approx(expected)
    project.write("splits/test_11.txt", "30")
    with pytest.raises(bench.InputError, match=r"test_11\.txt has row 30"):
        project.run("mean", datasets=[dataset])


def test_all_the_families_run_on_concrete(project, public_data):
    params = {"path": str(public_data / "uci/concrete.csv"), "target": -1, "n": 120}
    families = "scratch-map scratch-ard scratch-gp scratch-sparse-gp sklearn-ard sklearn-gp gpy-ard"
    run = project.run(
        *families.split(), datasets=[{"use": "file", "params": params}], metrics=["r2"]
    )
    assert not run.failed
    assert run.results["r2"].min() > 0.4
    assert "25 duplicate rows" in " ".join(run.info.datasets["file"].notes)


def test_a_dataframes_own_types_are_kept(project):
    frame = homes()
    frame["district"] = pd.Categorical(frame["district"].map({"north": 1, "south": 2, "west": 3}))
    frame["band"] = pd.cut(frame["luck"], 3)
    frame["area"] = pd.arrays.SparseArray(frame["area"])
    line = {"use": "sklearn-ridge", "params": {"alpha": 0.001, "max_iter": None}}
    run = bench.run(frame, target="price", drop=pd.Index(["luck"]), regressors=[line], report=False)
    assert run.results["rmse"].mean() < 13
    new = frame.assign(area=frame["area"].sparse.to_dense())
    assert np.abs(run.fit_best().predict(new) - frame["price"]).mean() < 10


def test_predict_refits_the_model_that_was_judged(project):
    homes().drop(columns="district").to_csv("homes.csv", index=False)
    project.write("elsewhere/level.txt", "0")
    project.write("level.txt", "99")
    model = """
        class Flat:
            def __init__(self, path): self.path = path
            def fit(self, X, y):
                print("fitting")
                self.level = float(open(self.path).read())
            def predict(self, X): return 0 * X[:, 0] + self.level
        """
    project.write("elsewhere/flat_model.py", model)
    project.write(
        "elsewhere/s.toml",
        """
        repeats = 2
        datasets = [{ use = "file", params = { path = "../homes.csv", target = "price" } }]
        regressors = [{ use = "flat_model:Flat", params = { path = "level.txt" } }]
        """,
    )
    bench.run("elsewhere/s.toml", out="out", report=False)
    project.write("new.csv", "area;luck\n1,250;2,500\n;\n3,250;1,500\n")
    done = project.cli("predict", "out", "new.csv", "--decimal", ",")
    predicted = pd.read_csv(io.StringIO(done.stdout))["prediction"]
    assert list(predicted) == pytest.approx([homes()["price"].mean()] * 2)
    assert "1 line began no row" in done.stderr
    assert "have changed" not in done.stderr
    project.write("elsewhere/flat_model.py", model.replace("fitting", "edited"))
    assert "have changed" in project.cli("predict", "out", "homes.csv").stderr


def visits(rng):
    patients = np.repeat(rng.normal(size=(30, 3)), 5, axis=0) + rng.normal(0, 0.05, (150, 3))
    return pd.DataFrame(patients, columns=["a", "b", "y"]).assign(patient_id=np.arange(150) // 5)


def walks(rng):
    frame = pd.DataFrame(rng.normal(size=(150, 3)).cumsum(axis=0), columns=["a", "b", "y"])
    return frame.assign(day=pd.date_range("2020-01-01", periods=150)).sample(frac=1, random_state=0)


def factorial(rng):
    design = np.repeat([[a, b] for a in (0, 1) for b in (0, 1, 2)], 5, axis=0)
    return pd.DataFrame(design, columns=["a", "b"]).assign(y=design.sum(axis=1) + rng.random(30))


@pytest.mark.parametrize(
    ("draw", "asked", "kind", "params", "words"),
    [
        (visits, None, "kfold", {"group": "patient_id"}, "the identifier 'patient_id' repeats"),
        (visits, "random", "kfold", {}, "Split at random, because it was asked for"),
        (walks, None, "time", {"time": "day"}, "rows that are close in 'day' are alike"),
        (factorial, None, "kfold", {}, "the error is that of repeating a known input"),
    ],
)
def test_the_split_is_inferred_explained_and_saved(project, draw, asked, kind, params, words):
    draw(np.random.default_rng(0)).to_csv("t.csv", index=False)
    run = bench.run("t.csv", target="y", split=asked, regressors=["mean"], report=False)
    about = run.info.datasets["t"]
    assert words in about.split_reason
    assert about.split_reason in about.notes
    [saved] = tomllib.loads((run.folder / "suite.toml").read_text())["datasets"]
    assert saved["split"]["kind"] == kind
    assert about.split == ("group" if "group" in params else kind)
    assert saved["params"] == {"path": saved["params"]["path"], "target": "y", **params}
    if kind == "time":
        assert bench.run(run.folder / "suite.toml", report=False).results["cached"].all()
        assert len(run.fit_best().predict(pd.DataFrame({"a": [0.0], "b": [1.0]}))) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "chunks"}, "unknown kind 'chunks'"),
        ({"split": "group"}, "no identifier repeats"),
        ({"split": "random", "group": "district"}, "cannot be random"),
    ],
)
def test_a_split_that_cannot_be_had_is_refused(project, options, message):
    with pytest.raises(bench.InputError, match=message):
        bench.run(homes(), target="price", **options)


def test_each_of_several_targets_is_predicted_without_the_others(project):
    frame = homes().assign(tax=lambda rows: rows["price"] / 100 + rows["luck"])
    frame.loc[:9, "luck"] = 99
    frame.to_csv("homes.csv", index=False)
    words = ["--target", "price", "--target", "tax", "--missing", "luck=99", "--split", "time"]
    shown = project.cli("run", "homes.csv", *words, "--dry-run").stdout
    assert all(f"  {target}: 45 × 3," in shown for target in ("price", "tax"))
    assert shown.count("Split in the rows' order, because it was asked for") == 2
    assert shown.count("Took 10 cells of 'luck=99'") == 2

    options = {"regressors": ["sklearn-ridge"], "missing": {"luck": 99}, "report": False}
    run = bench.run("homes.csv", target=["price", "tax"], **options)
    assert {label: about.target for label, about in run.info.datasets.items()} == {
        "price": "price",
        "tax": "tax",
    }
    assert {"price", "tax"}.isdisjoint(run.relevance["feature"])


def test_absence_is_seen_and_reported_as_such(project):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"income": rng.integers(1, 6, 200), "member": rng.choice(["yes", ""], 200)}
    )
    frame["income"] = frame["income"].mask(rng.random(200) < 0.3)
    frame["y"] = 5 * frame["income"].isna() + 3 * (frame["member"] == "") + rng.normal(0, 0.5, 200)
    run = bench.run(frame, target="y", regressors=["scratch-map"])
    said = " ".join(json.loads((run.folder / "findings.json").read_text())["sentences"])
    assert run.results["rmse"].mean() < 0.56
    assert "is higher where income is missing" in said
    assert "is highest for (blank) in member" in said
    assert "with income" not in said


ALWAYS = {"mean": None, "scratch-map": None, "scratch-ard": None}


@pytest.mark.parametrize(
    ("shape", "repeats", "max_rows"),
    [
        ((60, 3), 10, {"scratch-gp": None, "scratch-auto": None, "extra-trees": None}),
        ((3000, 3), 10, {"scratch-local-gp": None, "scratch-auto": None, "boosted-trees": None}),
        ((10**6, 3), 5, {"scratch-local-gp": None, "boosted-trees": None}),
        ((10**6, 20), 5, {"scratch-local-gp": 20_000, "boosted-trees": None}),
    ],
)
def test_the_suite_suits_the_tables_size(shape, repeats, max_rows):
    size = {"rows": shape[0], "features": range(shape[1])}
    tables = [SimpleNamespace(**size, evident_bounds=(None, None), design=None)]
    suite = table_suite(Path("t.csv"), "t", {"target": "y"}, (), Choices())
    settings = suited_to(sized_for(suite, tables), tables).settings
    assert {block.use: block.max_rows for block in settings.regressors} == ALWAYS | max_rows
    assert (settings.datasets[0].repeats or settings.repeats) == repeats


def test_samples_of_the_rows_are_taken_and_told(project):
    homes(200).to_csv("homes.csv", index=False)
    model = """
        class Counts:
            def fit(self, X, y): self.n_iter_ = len(set(y))
            def predict(self, X): return 0 * X[:, 0]
        """
    project.write("counts.py", model)
    table = {"use": "file", "params": {"path": "homes.csv", "target": "price"}, "max_test_rows": 9}
    blocks = [{"use": "./counts.py:Counts", "label": f"to-{n}", "max_rows": n} for n in (50, 500)]
    run = project.run(*blocks, datasets=[table], metrics=["rmse"])
    assert dict(run.results.groupby("regressor")["n_iter"].max()) == {"to-50": 50, "to-500": 160}
    assert run.results[["n", "n_test", "overlap"]].eq([160, 9, 0.25]).all(axis=None)
    said = json.loads((run.folder / "findings.json").read_text())["sentences"]
    assert "Scored each repeat on a random 9 of its test rows." in said
    assert "Fitted to-50 to a random 50 of the training rows." in said
    assert run.fit_best("to-50").regressor.n_iter_ == 50


@pytest.mark.parametrize(
    ("cores", "memory_mb", "options", "jobs"),
    [
        (2, 20_000, {}, 2),
        (64, 500_000, {}, 4),
        (8, 8_000, {}, 1),
        (2, 20_000, {"jobs": 1}, 1),
        (2, 20_000, {"regressors": ["mean"]}, 1),
    ],
)
def test_the_default_regressors_share_the_cores_that_memory_allows(
    project, monkeypatch, cores, memory_mb, options, jobs
):
    monkeypatch.setattr(machine, "cores", lambda: cores)
    monkeypatch.setenv(machine.MEMORY_VARIABLE, str(memory_mb))
    run = bench.run(homes(), target="price", only="mean", report=False, **options)
    assert run.info.jobs == jobs
