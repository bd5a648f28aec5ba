import pytest

import bench
from bench.suite.reading import MAX_SUITE_BYTES, read_toml

LEAST = {"use": "./toys.py:Least"}
PLANE = {"use": "./toys.py:plane"}

REFUSED = {
    "key": ({"repeets": 2}, ["repeets", "'repeats'"]),
    "nested key": ({"limits": {"second": 2}}, ["limits.second", "'seconds'"]),
    "block key": ({"regressors": [LEAST, {**LEAST, "parms": {}}]}, ["block 2, parms", "'params'"]),
    "type": ({"repeats": "3"}, ["repeats", "integer", "'3'"]),
    "boolean for a number": ({"seed": True}, ["seed", "integer"]),
    "plugin": ({"regressors": [{"use": "sklearn-adr"}]}, ["block 1, use", "'sklearn-ard'"]),
    "dataset": ({"datasets": [{"use": "Friedman1"}]}, ["[[datasets]]", "'friedman1'"]),
    "metric": ({"metrics": ["rsme"]}, ["metrics", "'rmse'"]),
    "class": ({"regressors": [{"use": "./toys.py:Laest"}]}, ["use", "'Least'"]),
    "module": ({"regressors": [{"use": "no_such.module:X"}]}, ["no module 'no_such'"]),
    "dots": ({"regressors": [{"use": "sklearn.svm.SVR"}]}, ["'sklearn.svm:SVR'"]),
    "no regressor": ({"regressors": [{"use": "json:JSONDecoder"}]}, ["fit and predict"]),
    "parameter": (
        {"regressors": [{**LEAST, "grid": {"penalti": [1]}}]},
        ["grid.penalti", "'penalty'"],
    ),
    "parameter type": (
        {"regressors": [{**LEAST, "tune": {"penalty": [1, "big"]}}]},
        ["tune.penalty", "float", "'big'"],
    ),
    "peer's parameter": (
        {"regressors": [{"use": "sklearn-ard", "params": {"max_iter": "many"}}]},
        ["params.max_iter", "'many'"],
    ),
    "choice": (
        {"regressors": [{"use": "sklearn-gp", "params": {"kernel": "matern5"}}]},
        ["params.kernel", "'matern52'"],
    ),
    "size": ({"datasets": [{**PLANE, "sweep": {"n": [10, 2.5]}}]}, ["sweep.n", "2.5"]),
    "label": ({"regressors": [LEAST, LEAST]}, ["block 2", "duplicate label 'Least'"]),
    "grid value": ({"regressors": [{**LEAST, "grid": {"penalty": [1, 1]}}]}, ["Least[penalty=1]"]),
    "split": ({"datasets": [{**PLANE, "split": {"kind": "k-fold"}}]}, ["split.kind", "'kfold'"]),
    "split of a generator": ({"datasets": [{**PLANE, "split": {"kind": "kfold"}}]}, ["afresh"]),
    "chosen regressor": ({"datasets": [{**PLANE, "regressors": ["least"]}]}, ["'Least'"]),
    "cells": (
        {"repeats": 1000, "regressors": [{**LEAST, "grid": {"a": [0] * 999, "b": [0] * 999}}]},
        ["998,001,000 cells", "1,000,000"],
    ),
    "baseline": ({"baseline": "least"}, ["baseline", "'Least'"]),
    "installer option": (
        {"regressors": [{**LEAST, "requires": ["--index-url=x"]}]},
        ["block 1, requires", "expected a package"],
    ),
    "memory": ({"datasets": [{**PLANE, "params": {"n": 10**9, "m": 10**4}}]}, ["GB"]),
}


@pytest.mark.parametrize(("settings", "phrases"), REFUSED.values(), ids=REFUSED)
def test_bad_suites_are_refused_with_file_place_and_cause(project, settings, phrases):
    with pytest.raises(bench.InputError) as refusal:
        project.run(**settings)
    for phrase in ("suite.toml", *phrases):
        assert phrase in str(refusal.value)
    assert not list(project.folder.glob("results/suite/*"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("label", ["plain", "Größe in µm", "température"])
def test_a_suite_from_a_windows_editor_reads_the_same(tmp_path, encoding, label):
    text = f'repeats = 2\r\n\r\n[[datasets]]\r\nuse = "sine"\r\nlabel = "{label}"\r\n'
    (path := tmp_path / "suite.toml").write_bytes(text.encode(encoding))
    assert read_toml(path) == {"repeats": 2, "datasets": [{"use": "sine", "label": label}]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_with_its_line(tmp_path, encoding):
    (path := tmp_path / "suite.toml").write_bytes('seed = 1\nlabel = "Größe"'.encode(encoding))
    line = 2 if encoding == "cp1252" else 1
    with pytest.raises(bench.InputError, match=f"line {line} is not UTF-8"):
        read_toml(path)


@pytest.mark.parametrize("label", ["Δp", "cp932", "強度", "α β", "é", "×", "Прочность", "🙂"])
def test_utf8_is_never_taken_for_something_else(tmp_path, label):
    (path := tmp_path / "suite.toml").write_text(f'a = "{label}"', "utf-8")
    assert read_toml(path) == {"a": label}


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("seed = 1\nrepeats = \n", "line 2"),
        ('path = "C:\\data\\x.csv"', "single quotes"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("#" * (MAX_SUITE_BYTES + 1), "at most"),
    ],
    ids=["syntax", "backslash", "depth", "size"],
)
def test_unreadable_suites(tmp_path, text, phrase):
    (path := tmp_path / "suite.toml").write_text(text)
    with pytest.raises(bench.InputError, match=phrase):
        read_toml(path)
