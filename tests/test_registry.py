import pytest

import bench

FLAT = """
import numpy as np
class Flat:
    def fit(self, X, y): self.level = y.mean()
    def predict(self, X): return np.full(len(X), self.level)
"""


def test_an_installed_plugin_is_listed_and_runs(project):
    project.install("extra", "[bench.regressors]\nflat = extra_flat:Flat", extra_flat=FLAT)
    assert "flat  (from extra)" in project.cli("list").stdout
    flat, mean = project.run("flat", "mean").results["rmse"]
    assert flat == pytest.approx(mean)


def test_missing_and_broken_plugins_spoil_nothing_else(project):
    project.install(
        "extra",
        "[bench.regressors]\nneedy = needy:X\nbroken = broken:X\ngone = gone:X\n"
        "[bench.datasets]\nno-data = broken:X\n[bench.metrics]\nno-score = broken:X",
        needy="import absent_library",
        broken="raise RuntimeError('bad day')",
    )
    content = project.content("needy", "broken", "gone", "./toys.py:Least")
    del content["metrics"]
    content["datasets"].append({"use": "no-data"})
    run = bench.run(content, report=False)
    assert list(run.results["status"]) == ["skipped", "error", "error", "ok"] + ["error"] * 4
    assert "pip install absent_library" in run.results["reason"][0]
    assert "Traceback" in run.log(1)
    assert "bad day" in run.log(1)
    assert run.info.notes == ["The metric no-score was left out: RuntimeError: bad day"]
    assert run.results["rmse"][3] < 0.2


def test_two_plugins_with_one_name(project):
    project.install("first", "[bench.regressors]\nflat = one:Flat", one=FLAT)
    project.install("second", "[bench.regressors]\nflat = two:Flat", two=FLAT)
    with pytest.raises(bench.InputError) as refusal:
        project.run("flat")
    assert "first (one:Flat)" in str(refusal.value)
    assert "second (two:Flat)" in str(refusal.value)
    assert not project.run().failed


def test_files_of_one_name_keep_their_own_helpers(project):
    for folder, level in (("a", 0), ("b", 100)):
        project.write(f"{folder}/helper.py", f"LEVEL = {level}")
        project.write(
            f"{folder}/model.py",
            """
            class Model:
                def fit(self, X, y): pass
                def predict(self, X):
                    import helper
                    return 0 * X[:, 0] + helper.LEVEL
            """,
        )
    models = [{"use": f"./{folder}/model.py:Model", "label": folder} for folder in "ab"]
    results = project.run(*models, repeats=2).results
    assert list(results["rmse"] > 50) == [False, True, False, True]


def test_a_metric_from_a_file(project):
    project.write(
        "score.py",
        """
        from bench.contracts import metric

        @metric(best="high")
        def rows(y):
            y[:] = 0
            return len(y)
        """,
    )
    results = project.run(metrics=["./score.py:rows", "rmse"]).results
    assert results["rows"][0] == 40
    assert results["rmse"][0] < 0.2


def test_a_metric_must_say_which_way_is_best(project):
    project.write(
        "score.py", "from bench.contracts import metric\nodd = metric('lowest')(lambda y: 1)"
    )
    with pytest.raises(bench.InputError, match="'lowest'"):
        project.run(metrics=["./score.py:odd"])
