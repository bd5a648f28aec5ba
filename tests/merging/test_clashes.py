"""What a merge refuses, and the cause that it gives."""

from pathlib import Path

import pytest
from sklearn.linear_model import Ridge

import bench

PLANE = {"use": "./toys.py:plane"}
LEAST = {"use": "./toys.py:Least"}


def test_other_rows_under_one_label(run, refusal, table):
    run("plane", "Spread")
    run("homes", "Spread", datasets=[table()])
    cases = {
        "seed (0 in plane, 1 in x0)": ("plane", {"seed": 1}),
        "params.noise (not set in plane, 0.5 in x1)": (
            "plane",
            {"datasets": [PLANE | {"params": {"noise": 0.5}}]},
        ),
        "split.test_fraction (0.2 in homes, 0.5 in x2)": (
            "homes",
            {"datasets": [table(split={"test_fraction": 0.5})]},
        ),
        "the table's content": ("homes", {"datasets": [table("new", 1) | {"label": "homes"}]}),
    }
    for place, (cause, (base, settings)) in enumerate(cases.items()):
        message = refusal(base, run(f"x{place}", "Least", **settings))
        assert f"differ in {cause}" in message
        assert message.count(f" in x{place})") == 1


def test_failures_alone_are_paired_only_under_the_same_settings(run, refusal):
    assert "seed" in refusal(run("one", "Spread"), run("other", "Broken", seed=1))


def test_the_same_rows_prepared_otherwise(run, refusal, merge):
    raw = PLANE | {"standardize": False}
    run("one", "Spread")
    assert "standardize (true in one" in refusal("one", run("raw", "Least", datasets=[raw]))
    merged = merge("one", run("named", "Spread", datasets=[raw | {"label": "raw"}]))
    assert list(merged.results["dataset"]) == ["plane", "raw"]
    assert any("plane and raw" in note for note in merged.info.notes)


def test_the_same_rows_under_two_labels(run, refusal, merge):
    flat = PLANE | {"label": "flat"}
    run("one", "Spread")
    assert "plane in one and flat in other" in refusal(
        "one", run("other", "Least", datasets=[flat])
    )
    both = run("both", "Least", datasets=[PLANE, flat])
    assert len(merge("one", "other", both).results) == 3


def test_another_entrant_under_one_label(project, run, refusal, merge):
    run("one", LEAST)
    assert "params.penalty (not set in one, 2.0 in other)" in refusal(
        "one", run("other", LEAST | {"params": {"penalty": 2.0}})
    )
    assert "bag (1 in one, 2 in bagged)" in refusal("one", run("bagged", LEAST | {"bag": 2}))
    project.write("toys.py", (project.folder / "toys.py").read_text().replace("@ self", "@ -self"))
    assert "its code" in refusal("one", run("edited", LEAST))

    # Relabelled, both stand in one run, which still knows which code each had.
    merged = merge("one", run("relabelled", LEAST | {"label": "new"}))
    assert list(merged.results["regressor"]) == ["Least", "new"]
    assert "its code" in refusal(merged, "edited")
    assert len(merge(merged, "relabelled", out="again").results) == 2


def test_objects_are_known_by_their_errors(project, refusal, merge):
    def run(name, alpha, **settings):
        content = project.content({"use": Ridge(alpha)}, **settings)
        return bench.run(content, out=name, report=False)

    run("one", 1.0)
    assert len(merge("one", run("same", 1.0, repeats=2)).results) == 2
    assert "Ridge was an object" in refusal("one", run("other", 50.0))


def test_another_metric_under_one_name(project, run, refusal, merge, edit_info):
    own = "from bench.contracts import metric\nmiss = metric({!r})(lambda y, mean: {})"
    for name, best, value in (("one", "low", 1), ("other", "low", 2), ("high", "high", 1)):
        project.write("own.py", own.format(best, value))
        run(name, "Least", metrics=["./own.py:miss", "rmse"])
    assert "miss is not the same in two runs: definition" in refusal("one", "other")
    assert 'best ("low" in one, "high" in high)' in refusal("one", "high")

    reworded = run("reworded", "Spread")
    edit_info(reworded, lambda info: info["metrics"]["rmse"].update(summary="In other words."))
    assert len(merge("one", reworded).results) == 2


@pytest.mark.parametrize("folder", ["0.1.0/mixed", "0.2.0/fish"])
def test_a_run_of_an_earlier_release(refusal, folder):
    old = bench.load(Path(__file__).parents[1] / "released" / folder)
    message = refusal(old, old)
    assert "earlier release" in message
    assert old.info.command in message


def test_sources_that_are_absent_unfinished_or_damaged(project, run, refusal, edit_info):
    good, other = run("good", "Spread"), run("other", "Least")
    assert "nowhere: there is no such" in refusal(good, "nowhere")
    assert "not a run's folder" in refusal(good, "site")
    assert "at least one run" in refusal()
    for name in ("predictions.parquet", "relevance.csv", "details/cells.jsonl"):
        whole = (other.folder / name).read_bytes()
        (other.folder / name).write_bytes(whole[:-60])
        assert f"{name}: this file is damaged" in refusal(good, other)
        (other.folder / name).write_bytes(whole)
    edit_info(other, lambda info: info.update(finished=None))
    assert "other: this run is unfinished" in refusal(good, other)


def test_out_is_refused_as_by_run(project, run, merge, edit_info):
    one = run("one", "Spread")
    project.write("mine/notes.txt", "mine")
    for out, cause in (("mine", "other files"), ("one", "a finished run"), ("toys.py", "a file")):
        before = sorted(project.folder.rglob("*"))
        with pytest.raises(bench.InputError, match=cause):
            merge(one, out=out)
        assert sorted(project.folder.rglob("*")) == before

    # As `kill -9` would leave it.
    edit_info(merge(one), lambda info: info.update(finished=None))
    assert merge(one).info.finished
