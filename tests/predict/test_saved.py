"""Model files that were once written must open, and predict the same, in every later release.

If a change fails this, do not write the files again. Keep each old class's name importable, and
give it a `__setstate__` that turns its old attributes into the new ones.
"""

from pathlib import Path

import pandas as pd
import pytest

import bench

MODELS = sorted(Path(__file__).with_name("saved").glob("*/*.model"))


def test_there_is_one_of_each_kind():
    kinds = {
        "mean",
        "scratch-ard",
        "scratch-gp",
        "scratch-local-gp",
        "extra-trees",
        "boosted-trees",
    }
    assert kinds <= {path.stem for path in MODELS}


@pytest.mark.filterwarnings("ignore:.*was saved with")
@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_predicts_as_it_did(warm, path):
    then = pd.read_csv(path.with_name("predicted.csv"), index_col=["regressor", "row"])
    now = bench.load_model(path).predict_table(path.with_name("new.csv"))
    pd.testing.assert_frame_equal(now, then.loc[path.stem], rtol=1e-5, check_names=False)
