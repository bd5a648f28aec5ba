"""Model files that were once written must open, and predict the same, in every later release.

If a change fails this, do not write a released folder again. Teach the reader the old form, and add
a folder with `saved/make.py`.
"""

import io
import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import skops.io

import bench
from bench.suite.registry import Registry
from bench.suite.shipped import declared_trust, table_template
from bench.tabular.model.described import Described, migrated, with_descriptions
from bench_scratch import GPRegressor

SAVED = Path(__file__).with_name("saved")
MODELS = sorted(SAVED.glob("*/*.model"))
DESCRIBED = f"{Described.__module__}.Described"


def regressor_in(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("regressor.skops")


def test_there_is_one_of_each_default_entrant_and_of_each_of_ours():
    labels = {block.get("label", block["use"]) for block in table_template()["regressors"]}
    labels |= {name for name in Registry().names("regressor") if name.startswith("scratch-")}
    assert labels <= {path.stem for path in MODELS}


@pytest.mark.filterwarnings("ignore:.*was saved with")
@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_predicts_as_it_did(request, monkeypatch, path):
    trust = ["nested.Shifted"] * (path.stem == "Shifted")
    if trust:
        monkeypatch.chdir(SAVED)
    else:
        request.getfixturevalue("warm")
    then = pd.read_csv(path.with_name("predicted.csv"), index_col=["regressor", "row"])
    now = bench.load_model(path, trust=trust).predict_table(path.with_name("new.csv"))
    pd.testing.assert_frame_equal(
        now[then.columns], then.loc[path.stem], rtol=1e-5, check_names=False
    )


@pytest.mark.parametrize("folder", ["1-nested", "2"])
def test_a_subclass_of_ours_needs_trust_in_its_own_name_only(folder):
    with pytest.raises(bench.InputError, match=r"add --trust nested\.Shifted \(in"):
        bench.load_model(SAVED / folder / "Shifted.model")


@pytest.mark.parametrize("label", [path.stem for path in sorted(SAVED.glob("1/scratch-*.model"))])
def test_our_estimators_are_held_as_plain_data_in_both_formats(label):
    earlier, later = (regressor_in(SAVED / folder / f"{label}.model") for folder in "12")
    assert migrated(later) == later
    for content in (migrated(earlier), later):
        assert skops.io.get_untrusted_types(data=content) == [DESCRIBED]


def test_a_description_builds_only_what_is_declared():
    assert "bench_scratch.GPRegressor" in declared_trust().described
    content = skops.io.dumps(with_descriptions(GPRegressor(restarts=3)))
    assert skops.io.loads(content, trusted=[DESCRIBED]).restarts == 3
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        schema = json.loads(archive.read("schema.json"))
    schema["content"]["content"][0]["content"] = json.dumps("own.Model")
    with zipfile.ZipFile(edited := io.BytesIO(), "w") as archive:
        archive.writestr("schema.json", json.dumps(schema))
    with pytest.raises(ValueError, match=r"'own\.Model', which this ard-bench does not know"):
        skops.io.loads(edited.getvalue(), trusted=[DESCRIBED])
