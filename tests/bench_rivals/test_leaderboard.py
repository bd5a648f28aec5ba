import tomllib
from importlib.metadata import entry_points
from pathlib import Path

from bench_datasets.corpus import corpus

SUITE = tomllib.loads((Path(__file__).parents[2] / "suites/leaderboard.toml").read_text("utf-8"))


def test_it_has_every_reported_table_once_and_none_for_tuning():
    names = [name for block in SUITE["datasets"] for name in corpus.members(**block["params"])]
    assert sorted(names) == sorted(corpus.members(part="reported"))


def test_every_regressor_enters_on_every_table():
    """Except the solvers of one model, which differ only in speed, and the designs' own."""
    shipped = entry_points(group="bench.regressors")
    names = {each.name for each in shipped if each.dist.name == "ard-bench"}
    entered = {block["use"] for block in SUITE["regressors"]}
    assert entered == {name for name in names if not name.startswith("map-")} - {"quadratic"}
    assert not any("regressors" in block for block in SUITE["datasets"])
