import json
import os
import pty
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

import bench
from bench.cli import execute
from bench.tabular.model import exporting, pipeline

from .homes import DEFAULTS, OWN_MODELS, homes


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


def test_a_model_that_cannot_be_saved_leaves_the_earlier_file(run, saved):
    before = saved.read_bytes()
    with pytest.raises(bench.InputError, match="Closure cannot be saved"):
        bench.export(run, saved, regressor="Closure")
    assert saved.read_bytes() == before
    with pytest.raises(bench.InputError, match="something other than a model"):
        bench.export(run, "new.csv")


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
