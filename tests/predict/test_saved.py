"""Model files that were once written must open, and predict the same, in every later release.

If a change fails this, do not write a released folder again. Keep each old class's name importable,
give it a `__setstate__` that turns its old attributes into the new ones, and add a folder with
`saved/make.py`.
"""

from pathlib import Path

import pandas as pd
import pytest

import bench
from bench.suite.shipped import table_template, trusted_types

from .saved.make import what_is_saved

SAVED = Path(__file__).with_name("saved")
MODELS = sorted(SAVED.glob("*/*.model"))


@pytest.fixture(scope="module")
def saved_today():
    return what_is_saved()


def test_there_is_one_of_each_default_entrant():
    labels = {block.get("label", block["use"]) for block in table_template()["regressors"]}
    assert labels <= {path.stem for path in MODELS}


def test_our_estimators_hold_only_trusted_types(saved_today):
    types, _ = saved_today
    assert types
    assert sorted(types - set(trusted_types())) == [], "add them to suites/templates/trusted.toml"


def test_our_estimators_hold_nothing_that_saved_models_lack(saved_today):
    _, attributes = saved_today
    known = {name for path in SAVED.glob("*/attributes.txt") for name in path.read_text().split()}
    assert attributes
    assert sorted(attributes - known) == [], __doc__


@pytest.mark.filterwarnings("ignore:.*was saved with")
@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_predicts_as_it_did(warm, path):
    then = pd.read_csv(path.with_name("predicted.csv"), index_col=["regressor", "row"])
    now = bench.load_model(path).predict_table(path.with_name("new.csv"))
    pd.testing.assert_frame_equal(
        now[then.columns], then.loc[path.stem], rtol=1e-5, check_names=False
    )
