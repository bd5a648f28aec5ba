from pathlib import Path

import pandas as pd
import pytest

import bench

PLANE, LEAST = {"use": "./toys.py:plane"}, {"use": "./toys.py:Least"}


def by_cell(results, column="rmse"):
    return results.set_index(["dataset", "point", "regressor", "repeat"])[column].sort_index()


def test_grids_make_labels_and_columns(project):
    results = project.run(
        {**LEAST, "grid": {"penalty": [0.001, 5]}},
        datasets=[{**PLANE, "grid": {"noise": [0.0, 1.0], "n": [20]}}],
    ).results
    assert list(results["regressor"]) == ["Least[penalty=0.001]", "Least[penalty=5]"] * 2
    assert list(results["dataset"][::2]) == ["plane[noise=0.0,n=20]", "plane[noise=1.0,n=20]"]
    assert results[["penalty", "noise", "n"]].to_numpy().tolist() == [
        [0.001, 0, 20],
        [5, 0, 20],
        [0.001, 1, 20],
        [5, 1, 20],
    ]


def test_a_sweep_moves_one_axis_at_a_time_and_measures_the_centre_once(project):
    sweep = {"n": [40, 20, 30], "m": [2, 3, 4]}
    results = project.run(datasets=[{**PLANE, "params": {"n": 30, "m": 3}, "sweep": sweep}]).results
    assert list(zip(results["n"], results["m"], results["sweep"], strict=True)) == [
        (20, 3, "n"),
        (30, 2, "m"),
        (30, 3, "n m"),
        (30, 4, "m"),
        (40, 3, "n"),
    ]
    assert results["timed"].all()


def test_order_and_company_change_no_cell(project):
    datasets = [PLANE, {"use": "friedman1", "decoys": 2}, {"use": "diabetes"}]
    forest = {"use": "sklearn.ensemble:ExtraTreesRegressor", "params": {"n_estimators": 3}}
    first = project.run(LEAST, forest, datasets=datasets, repeats=2).results
    again = {"datasets": [{"use": "sine"}, *datasets[::-1]], "repeats": 2}
    second = project.run(forest, "mean", LEAST, **again, options={"fresh": True, "jobs": 2}).results
    assert not second["cached"].any()
    pd.testing.assert_series_equal(
        by_cell(first), by_cell(second)[by_cell(first).index], check_exact=True
    )
    assert by_cell(first).nunique() == len(first)
    reseeded = project.run(LEAST, forest, datasets=datasets, repeats=2, seed=1).results
    assert (by_cell(first) != by_cell(reseeded)).all()


def test_only_picks_regressors_and_datasets(project):
    datasets = [PLANE, {**PLANE, "label": "other"}]
    grid = {**LEAST, "grid": {"penalty": [1, 2]}}
    only = {"only": ["Least[penalty=2]", "other"]}
    results = project.run(grid, "mean", datasets=datasets, options=only).results
    assert results[["dataset", "regressor"]].to_numpy().tolist() == [["other", "Least[penalty=2]"]]


def test_a_dataset_can_choose_its_regressors(project):
    datasets = [PLANE, {**PLANE, "label": "other", "regressors": ["mean"]}]
    run = project.run(LEAST, "mean", datasets=datasets)
    assert list(run.results["regressor"]) == ["Least", "mean", "mean"]
    assert run.info.cells == 3


def test_none_is_spelt_as_text(project):
    tree = {"use": "sklearn.tree:DecisionTreeRegressor", "grid": {"max_depth": [1, "None"]}}
    stump, full = project.run(tree, metrics=["train_rmse"]).results["train_rmse"]
    assert full < 1e-12 < stump


def test_a_dataset_that_uses_the_global_generator_is_still_the_same_for_all(project):
    project.write(
        "sloppy.py",
        """
        import numpy as np
        from bench.contracts import Generator
        def data():
            return Generator(lambda rng, rows: np.random.rand(rows, 2), lambda X: X[:, 0] ** 2)
        """,
    )
    datasets = [{"use": "./sloppy.py:data", "repeats": 2}]
    project.run("mean", datasets=datasets)
    rmse = project.run("mean", {"use": "mean", "label": "twin"}, datasets=datasets).results["rmse"]
    assert rmse[0] == rmse[1] != rmse[2] == rmse[3]


def test_a_parameter_may_have_any_name(project):
    project.write("any.py", "from toys import Least\ndef make(**unused): return Least()")
    varied = {"use": "./any.py:make", "grid": {"seconds": [7], "status": ["new"]}}
    results = project.run(varied, LEAST).results
    assert list(results["seconds"].fillna(-1)) == [7, -1]
    assert list(results["regressor_status"]) == ["new", ""]
    assert list(results["status"]) == ["ok", "ok"]


def write_table(project, name, step):
    rows = "".join(f"{i},{i * i % 11},{i * step % 7}\n" for i in range(40))
    project.write(name, "a,b,y\n" + rows)


def test_each_file_has_a_seed_of_its_own_whatever_its_name(project):
    project.write(
        "seeded.py",
        """
        from toys import Least
        class Seeded(Least):
            def __init__(self, random_state): self.n_iter_, self.penalty = random_state, 0
        """,
    )
    for name, step in (("first", 2), ("second", 3), ("copy", 2)):
        write_table(project, f"tables/{name}.csv", step)
    datasets = [{"use": "file", "params": {"path": "tables/*.csv", "target": "y"}}]
    results = project.run("./seeded.py:Seeded", datasets=datasets).results
    seeds = results.set_index("dataset")["n_iter"]
    assert list(seeds.index) == ["copy", "first", "second"]
    assert seeds["copy"] == seeds["first"] != seeds["second"]
    with pytest.raises(bench.InputError, match="no file matches"):
        project.run(datasets=[{"use": "file", "params": {"path": "*.xlsx"}}])


def test_a_plugin_may_stand_for_several_datasets(project):
    project.write(
        "shelf.py",
        """
        from toys import plane
        def shelf(size: int = 0): return plane(m=size)
        shelf.members = lambda size=0: {f"m{m}": {"size": m} for m in ([size] if size else [2, 4])}
        """,
    )
    whole = {"use": "./shelf.py:shelf"}
    datasets = [whole, {**whole, "label": "one", "params": {"size": 3}}]
    datasets.append({**whole, "label": "grid", "grid": {"size": [5]}})
    results = project.run(datasets=datasets).results
    sizes = {"m2": 2, "m4": 4, "one": 3, "grid[size=5]": 5}
    assert results.set_index("dataset")["m"].to_dict() == sizes
    only = project.run(datasets=datasets, options={"only": "shelf"}).results
    assert list(only["dataset"]) == ["m2", "m4"]


def test_max_rows_thins_only_a_larger_table(project):
    write_table(project, "t.csv", 2)
    table = {"use": "file", "params": {"path": "t.csv", "target": "y"}}
    datasets = [{**table, "label": str(most), "max_rows": most} for most in (20, 100)]
    results = project.run(datasets=datasets).results
    assert results[["n", "n_test"]].to_numpy().tolist() == [[16, 4], [32, 8]]


@pytest.mark.parametrize(
    ("split", "overlap"),
    [
        ({}, 8 / 32),
        ({"kind": "kfold", "folds": 4}, 10 / 30),
        ({"kind": "time", "test_fraction": 0.1}, 4 / 36),
        ({"test_rows": "rows.txt"}, 5 / 35),
    ],
)
def test_thinning_one_side_of_a_split_leaves_its_overlap(project, split, overlap):
    write_table(project, "t.csv", 2)
    project.write("rows.txt", "0 1 2 3 4")
    sizes = {"whole": {}, "few to train": {"n": 4}, "few to test": {"n_test": 2}}
    datasets = [
        {"use": "file", "label": label, "params": {"path": "t.csv", **own}, "split": split}
        for label, own in sizes.items()
    ]
    results = project.run(datasets=datasets).results
    assert results["n"].min() == 4
    assert results["n_test"].min() == 2
    assert results["overlap"].to_numpy() == pytest.approx(overlap)


def test_further_shuffles_leave_the_overlap_of_thinned_folds(project):
    write_table(project, "t.csv", 2)
    table = {"use": "file", "params": {"path": "t.csv"}, "split": {"kind": "kfold", "folds": 4}}
    results = project.run(datasets=[table | {"repeats": 3, "max_test_rows": 2}]).results
    assert results["overlap"].to_numpy() == pytest.approx(10 / 30)


@pytest.mark.parametrize(
    ("years", "training_rows"), [(2, [20]), (4, [20, 30]), (8, [20, 25, 30, 35])]
)
def test_a_table_of_few_years_is_tested_on_each_of_the_later_ones(project, years, training_rows):
    lines = (f"{2000 + row * years // 40},{row * 7 % 40},{row % 9}" for row in range(40))
    Path("t.csv").write_text("\n".join(["year,x,y", *lines]))
    table = {"use": "file", "params": {"path": "t.csv", "time": "year"}, "repeats": 10}
    run = project.run(datasets=[table], regressors=[{"use": "mean"}])
    assert run.results["n"].tolist() == training_rows
    assert set(run.results["n_test"]) == {40 // years}
    assert f"into {len(training_rows)} test period" in run.info.datasets["file"].split_reason


def test_thinned_blocks_in_time_have_the_overlap_of_whole_ones(project):
    write_table(project, "t.csv", 2)
    table = {"use": "file", "params": {"path": "t.csv"}, "split": {"kind": "time"}, "repeats": 5}
    datasets = [table | {"label": "whole"}, table | {"label": "thinned", "max_test_rows": 2}]
    overlap = project.run(datasets=datasets).results.groupby("dataset")["overlap"].apply(list)
    assert overlap["whole"] == pytest.approx([4 / 20, 4 / 24, 4 / 28, 4 / 32, 4 / 36])
    assert overlap["thinned"] == pytest.approx(overlap["whole"])
