import io
import json
import os
import pty
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, StandardScaler

import bench
from bench.cli import execute
from bench.data.encoding import Encoder
from bench.suite.registry import Registry
from bench.suite.shipped import declared_trust, table_template
from bench.tabular.model import exporting, pipeline
from bench.tabular.model.forest import as_forest

OWN_MODELS = """
import numpy as np

class Line:
    def fit(self, X, y):
        self.weights = np.linalg.lstsq(X, y, rcond=None)[0]
    def predict(self, X):
        return X @ self.weights

class Closure:
    def fit(self, X, y):
        self.predict = lambda X: X[:, 0]
    def predict(self, X): ...
"""
OURS = [name for name in Registry().names("regressor") if name.startswith("scratch-")]
DEFAULTS = {
    **{name: {"use": name} for name in OURS},
    **{
        block.get("label", block["use"]): {
            k: v for k, v in block.items() if k in ("use", "label", "params")
        }
        for block in table_template()["regressors"]
    },
}


def homes(rows, seed=0):
    rng = np.random.default_rng(seed)
    area, district = rng.uniform(30, 200, rows), rng.choice(["north", "south", "=cmd"], rows)
    price = 3 * area + 150 * (district == "south") + rng.normal(0, 10, rows)
    columns = {"area": [f"{each:.1f} m2" for each in area], "district": district}
    return pd.DataFrame(columns).assign(luck=rng.normal(size=rows), price=price)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "project"
    (folder / "data").mkdir(parents=True)
    homes(60).to_csv(folder / "data/homes.csv", index=False)
    (folder / "own.py").write_text(OWN_MODELS)
    own = [{"use": f"./own.py:{name}"} for name in ("Line", "Closure")]
    params = {"path": str(folder / "data/homes.csv"), "target": "price", "missing": "-999"}
    suite = {
        "repeats": 1,
        "metrics": ["rmse"],
        "datasets": [{"use": "file", "params": params}],
        "regressors": [*DEFAULTS.values(), *own],
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return bench.run(suite, out="results/run", report=False)


@pytest.fixture
def new(project):
    rows = homes(40, seed=1).drop(columns="price")
    rows.loc[0, "area"], rows.loc[1, "area"], rows.loc[2, "district"] = "900 m2", "-999", "moon"
    rows.to_csv("new.csv", index=False)
    return "new.csv"


@pytest.fixture
def saved(run, warm, new):
    bench.export(run, "homes.model", regressor="scratch-ard")
    return Path("homes.model")


def with_a_terminal(*words):
    """A command's piped output, and what it shows on the terminal meanwhile."""
    (terminal, its_end), shown = pty.openpty(), b""
    words, variables = [sys.executable, "-m", "bench", *words], {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=its_end, env=variables) as command:
        os.close(its_end)
        with suppress(OSError):  # which is how Linux says that the other end has closed
            while more := os.read(terminal, 2**12):
                shown += more
        os.close(terminal)
        return command.stdout.read(), shown.decode()


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = json.dumps(change(json.loads(members[member])))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("label", DEFAULTS)
def test_each_default_entrant_loads_untrusted_and_predicts_exactly_as_fitted(run, warm, new, label):
    fitted = run.fit_best(label)
    expected = fitted.predict_table(new)
    exporting.save_pipeline(fitted, Path("m.model"))
    found = bench.load_model("m.model").predict_table(new)
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert list(found["imputed"][:3]) == [False, True, False]
    assert list(found["outside_range"][:3]) == [True, False, True]


def test_the_commands_need_neither_the_run_nor_the_table(run, warm, new, project, capsys):
    source = [str(run.folder), "--regressor", "scratch-gp"]
    assert execute(["predict", *source, new, "--out", "from-run.csv"]) == 0
    assert execute(["export", *source, "--out", "deep/homes.model"]) == 0
    said = capsys.readouterr()
    assert all("typically off by" in text and "intervals held" in text for text in said)

    gone = run.folder.parents[1].rename(project.folder / "gone")
    try:
        output, shown = with_a_terminal("predict", "deep/homes.model", new)
    finally:
        gone.rename(run.folder.parents[1])
    assert output == Path("from-run.csv").read_bytes()
    assert "100%" in shown
    assert "intervals held" in shown


def test_the_file_says_what_it_holds(saved):
    with zipfile.ZipFile(saved) as archive:
        card = json.loads(archive.read("model.json"))
    area, district, _ = card["features"]
    assert (card["format"], card["target"], area["unit"]) == (2, "price", "m2")
    assert district["levels"] == ["=cmd", "north", "south"]
    assert card["reader_params"] == {"target": "price", "missing": "-999"}
    assert {"ard-bench", "numpy", "scikit-learn", "skops"} <= card["versions"].keys()
    assert 8 < card["measured"]["rmse"] < 14


def test_rows_in_another_unit_are_refused(saved):
    model, row = bench.load_model(saved), {"district": "north", "luck": 0}
    assert model.predict(row | {"area": 100}) == model.predict(row | {"area": "100 m2"})
    with pytest.raises(bench.InputError, match=r"'900 ft2' is in 'ft2', and the model .* 'm2'"):
        model.predict(row | {"area": "900 ft2"})


def test_rows_in_each_form_and_one_that_would_overflow(saved):
    model, row = bench.load_model(saved), {"area": 100, "district": "north", "luck": 0}
    for rows in (row, [row], [list(row.values())], pd.Series(row)):
        assert model.predict(rows) == pytest.approx([300], abs=10)
    for rows in (None, [100, "north", 0], [[100, "north", 0], [100]]):
        with pytest.raises(bench.InputError, match="expected rows of 3 features"):
            model.predict(rows)
    with pytest.raises(bench.InputError, match=r"row 1 .* 'area': 1e\+300 is too far"):
        model.predict([row, row | {"area": 1e300}])


def test_a_further_mark_of_gaps_adds_to_the_runs(saved, new):
    Path(new).write_text("area,district,luck\n-999,north,0\nlost,north,0\n90,north,0\n")
    assert execute(["predict", str(saved), new, "--missing", "lost", "--out", "out.csv"]) == 0
    assert list(pd.read_csv("out.csv")["imputed"]) == [True, True, False]


def test_slices_of_rows_give_what_all_at_once_give(saved, new, monkeypatch):
    assert execute(["predict", str(saved), new, "--out", "whole.csv"]) == 0
    monkeypatch.setattr(pipeline, "_ROWS_AT_ONCE", 7)
    assert execute(["predict", str(saved), new, "--out", "sliced.csv"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("sliced.csv"), pd.read_csv("whole.csv"), rtol=1e-12)


def test_earlier_predictions_outlast_a_failure_and_added_columns_are_kept(saved, new, monkeypatch):
    words, out = ["predict", str(saved), new, "--out", "out.csv"], Path("out.csv")
    out.touch()
    assert execute(words) == 0
    earlier, predict = out.read_bytes(), pipeline.Pipeline.predict_rows

    def fail_at_the_end(self, rows, *others):
        if len(rows) < 7:
            raise OSError("No space left on device")
        return predict(self, rows, *others)

    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "_ROWS_AT_ONCE", 7)
        patch.setattr(pipeline.Pipeline, "predict_rows", fail_at_the_end)
        assert execute(words) == 1
    assert out.read_bytes() == earlier
    assert list(Path().glob("out.csv*")) == [out]

    pd.read_csv(out).assign(remark="mine").to_csv(out, index=False)
    assert execute(words) == 2
    assert "mine" in out.read_text()


def test_a_third_partys_model_needs_trust_and_is_not_imported_without_it(run, new, project):
    with pytest.warns(UserWarning, match=r"--trust own\.Line"):
        expected = bench.export(run, "line.model", regressor="Line").predict(new)
    project.write("own.py", OWN_MODELS + "open('imported', 'w').close()")
    with pytest.raises(bench.InputError, match=r"--trust own\.Line"):
        bench.load_model("line.model", trust="own")
    assert not Path("imported").exists()
    assert list(bench.load_model("line.model", trust="own.Line").predict(new)) == list(expected)


def test_a_model_that_cannot_be_saved_leaves_the_earlier_file(run, saved):
    before = saved.read_bytes()
    with pytest.raises(bench.InputError, match="Closure cannot be saved"):
        bench.export(run, saved, regressor="Closure")
    assert saved.read_bytes() == before
    with pytest.raises(bench.InputError, match="something other than a model"):
        bench.export(run, "new.csv")


def test_every_trusted_name_exists():
    trust = declared_trust()
    for name in (*trust.types, *trust.described, *trust.format_1.values()):
        module, _, attribute = name.rpartition(".")
        assert callable(getattr(__import__(module, fromlist=[attribute]), attribute))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "format 3, .* a newer ard-bench"),
        ({"kind": "something else"}, "not a model file"),
        ({"threads": "many"}, r"damaged \('threads'"),
        ({"weights": 1}, "'weights', .* a newer ard-bench"),
        ({"scale": {"power": 2}}, "'scale.power', .* a newer ard-bench"),
        ({"features": []}, "damaged"),
    ],
)
def test_a_file_that_cannot_be_understood(saved, change, message):
    rewrite(saved, "model.json", lambda card: card | change)
    with pytest.raises(bench.InputError, match=message):
        bench.load_model(saved)


def test_a_damaged_file_and_other_kinds_of_file(saved, new, capsys):
    whole = saved.read_bytes()
    for content in (whole[:-300], whole[:200] + bytes(8) + whole[208:]):
        saved.write_bytes(content)
        with pytest.raises(bench.InputError, match="damaged"):
            bench.load_model(saved)
    homes(3).to_excel("book.xlsx")
    for other in (new, "book.xlsx"):
        assert execute(["predict", other, new]) == 2
        assert "not a model file" in capsys.readouterr().err
    with pytest.raises(bench.InputError, match="load_model"):
        bench.load(saved)


def test_other_versions_are_named_and_refused_only_if_predictions_differ(saved):
    rewrite(saved, "model.json", lambda card: card | {"versions": {"numpy": "0.1"}})
    with pytest.warns(UserWarning, match=r"numpy 0\.1 .* the same predictions"):
        bench.load_model(saved)
    rewrite(saved, "check.json", lambda check: check | {"middle": check["middle"][::-1]})
    with pytest.raises(bench.InputError, match=r"no longer gives .* numpy 0\.1"):
        bench.load_model(saved)


def test_names_from_a_file_cannot_steer_the_terminal(saved, new, capsys):
    rewrite(saved, "model.json", lambda card: card | {"label": "[red]\x1b[2J"})
    assert execute(["predict", str(saved), new]) == 0
    assert "[red]\ufffd[2J predicted" in capsys.readouterr().err


def test_a_table_and_its_run_move_together(run, warm, new, project):
    expected, home = run.fit_best("Line").predict(new), run.folder.parents[1]
    moved = home.rename(project.folder / "elsewhere")
    try:
        again = bench.load(moved / "results/run")
        assert list(again.fit_best("Line").predict(new)) == list(expected)
        shutil.copytree(moved / "results", "alone/results")
        with pytest.raises(bench.InputError, match=r"homes\.csv does not exist"):
            bench.load("alone/results/run").fit_best("mean")
        Path("alone/homes.csv").write_text(homes(60, seed=5).to_csv(index=False))
        with pytest.raises(bench.InputError, match="has changed"):
            bench.load("alone/results/run").fit_best("mean")
    finally:
        moved.rename(home)


def test_the_saved_suite_follows_its_table(project):
    project.write("old/t.csv", homes(30).to_csv(index=False))
    project.write("own.py", OWN_MODELS)
    bench.run("old/t.csv", target="price", regressors="./own.py:Line", out="old/run", report=False)
    Path("old").rename("new")
    assert bench.run("new/run/suite.toml", report=False).results["cached"].all()


@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeRegressor(),
        ensemble.ExtraTreesRegressor(7),
        ensemble.RandomForestRegressor(7),
        ensemble.HistGradientBoostingRegressor(max_iter=9),
        ensemble.HistGradientBoostingRegressor(max_iter=2, min_samples_leaf=500),
    ],
)
def test_plain_trees_give_scikit_learns_predictions_to_the_last_digit(model):
    X = np.random.default_rng(0).normal(size=(6000, 4)).round(1)
    model.fit(X[:300], X[:300, 0] * X[:300, 1])
    for rows in (X, X[:1], X + 0.05):  # the last lie on thresholds
        assert np.array_equal(as_forest(model).predict(rows), model.predict(rows))


@pytest.mark.parametrize(
    "model",
    [ensemble.ExtraTreesRegressor(7), ensemble.HistGradientBoostingRegressor(loss="poisson")],
)
def test_plain_trees_follow_missing_values_and_links(model):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((900, 3)) < 0.2, np.nan, rng.normal(size=(900, 3)))
    model.fit(X[:300], rng.poisson(np.exp(np.nan_to_num(X[:300, 0], nan=2))))
    assert as_forest(model).predict(X) == pytest.approx(model.predict(X), rel=1e-12)


def test_trees_in_a_pipeline_need_no_trust_unless_they_split_on_categories(project, warm, new):
    regressors = {
        "piped": make_pipeline(StandardScaler(), ensemble.RandomForestRegressor(3)),
        "levels": make_pipeline(
            Binarizer(),
            ensemble.HistGradientBoostingRegressor(max_iter=3, categorical_features=[1]),
        ),
    }
    run = bench.run(homes(60), target="price", missing="-999", regressors=regressors, report=False)
    expected = bench.export(run, "m.model", regressor="piped").predict(new)
    assert list(bench.load_model("m.model").predict(new)) == list(expected)
    with pytest.warns(UserWarning, match="split on categories.*--trust"):
        bench.export(run, "m.model", regressor="levels")


@pytest.mark.parametrize(
    "edit",
    [
        lambda card: card["features"][0].update(centre=0),
        lambda card: card["features"][1]["levels"].reverse(),
        lambda card: card["scale"].update(unit=1),
        lambda card: card["calibration"].update(factors=[9] * len(card["calibration"]["factors"])),
    ],
)
def test_an_edit_that_would_change_predictions_is_refused(saved, edit):
    rewrite(saved, "model.json", lambda card: edit(card) or card)
    with pytest.raises(bench.InputError, match="damaged"):
        bench.load_model(saved)


@pytest.mark.filterwarnings("ignore:.*was saved with")
def test_the_check_rows_pass_through_the_preparation(saved, monkeypatch):
    old = Path(shutil.copy(Path(__file__).with_name("saved") / "1/scratch-ard.model", "old.model"))
    rewrite(old, "model.json", lambda card: card["features"][0].update(centre=0) or card)
    with pytest.raises(bench.InputError, match="damaged"):
        bench.load_model(old)
    encode = Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda self, rows: encode(self, rows) + 1)
    with pytest.raises(bench.InputError, match="test rows no longer"):
        bench.load_model(saved)


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_file_that_would_unpack_to_far_more_is_refused_unread(saved, is_nested):
    with zipfile.ZipFile(saved) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["regressor.skops"] = bytes(50_000_000)
    if is_nested:
        with zipfile.ZipFile(inner := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("schema.json", members["regressor.skops"])
        members["regressor.skops"] = inner.getvalue()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    with pytest.raises(bench.InputError, match="would unpack to 50 MB"):
        bench.load_model(saved)


def test_nothing_in_the_working_folder_runs_unasked(run, new, project):
    bench.export(run, "m.model", regressor="scratch-ard").close()
    for name in ("sitecustomize", "quantile_forest"):
        project.write(f"{name}.py", "open('ran', 'w').close()")
    homes(30).to_csv("t.csv", index=False)
    for words in (
        f"predict m.model {new}",
        "run t.csv --target price --missing=-999 --only mean --no-report --out r",
        f"predict r {new}",
        "export r --out m.model",
    ):
        done = project.cli(*words.split())
        assert done.returncode == 0, done.stderr
        assert not Path("ran").exists(), words
