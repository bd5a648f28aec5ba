"""States, and the estimators of format 1: what was once saved must predict the same for ever.

If a change fails this, do not write a released archive again. Raise `STATE_VERSION`, have
`from_state` turn the older description into the new one, and add an archive with `saved/make.py`.
"""

import copy
import io
import json
import pickle
import pickletools
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

import bench_scratch
from bench_scratch import ARDRegressor, GPRegressor, MAPRegressor, from_format_1, state
from bench_scratch.map import variants

from .saved.make import answers, fitted, table

pytestmark = pytest.mark.filterwarnings("error")


def saved_cases():
    for path in sorted(Path(__file__).with_name("saved").glob("*.zip")):
        with zipfile.ZipFile(path) as archive:
            for number in range(len(archive.namelist()) // 2):
                case = json.loads(archive.read(f"{number}.json"))
                yield case | {"archive": path.stem, "content": archive.read(f"{number}.zip")}


SAVED = list(saved_cases())


def opened(case):
    if case["archive"] == "format-1":
        return from_format_1(case["content"])
    kind = (vars(bench_scratch) | vars(variants))[case["class"]]
    with np.load(io.BytesIO(case["content"])) as arrays:
        return kind.from_state(case["description"], arrays)


def saved(archive, name):
    return next(case for case in SAVED if (case["archive"], case["name"]) == (archive, name))


def parts_in(description):
    found = set()
    json.loads(json.dumps(description), object_hook=lambda node: found.add(node.get("part")))
    return found - {None}


@pytest.mark.parametrize("case", SAVED, ids=lambda case: "{archive}: {name}".format(**case))
def test_a_saved_estimator_answers_as_it_did(case):
    model, new = opened(case), np.array(case["new"])
    now = answers(model, pd.DataFrame(new, columns=case["columns"]) if case["columns"] else new)
    assert type(model).__name__ == case["class"]
    assert now.keys() == case["answers"].keys()
    for name, then in case["answers"].items():
        # A standard deviation near 0 is the root of rounding errors.
        least = 1e-5 if name == "std" else 1e-7
        assert_allclose(now[name], np.reshape(then, np.shape(now[name])), 1e-5, least, err_msg=name)


def test_every_part_is_in_some_saved_estimator():
    found = set().union(*(parts_in(opened(case).to_state()[0]) for case in SAVED))
    assert found == state._parts.keys(), __doc__


def test_each_of_the_47_names_that_format_1_could_hold_is_in_some_saved_estimator():
    contents = (case["content"] for case in SAVED if case["archive"] == "format-1")
    names = {name for content in contents for name in skops.io.get_untrusted_types(data=content)}
    assert sum(name.startswith("bench_scratch.") for name in names) == 47


def test_a_state_is_plain_data_and_gives_the_same_model_back():
    for name, model, new in fitted():
        description, arrays = model.to_state()
        assert {array.dtype.kind for array in arrays.values()} <= set("fib"), name
        same = type(model).from_state(json.loads(json.dumps(description, allow_nan=False)), arrays)
        np.testing.assert_equal(answers(same, new), answers(model, new), err_msg=name)
        assert same.to_state()[0] == description


def test_an_unfitted_estimator_keeps_its_parameters():
    model = GPRegressor(2.0 * RBF([1, 3], "fixed") + WhiteKernel(0.1, (0.01, 1)), restarts=2)
    same = GPRegressor.from_state(*model.to_state())
    assert same.get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        same.predict([[0, 0]])


def test_a_pickle_names_no_private_class():
    model = GPRegressor().fit(*table(20, 3))
    words = [word for _, word, _ in pickletools.genops(pickle.dumps(model))]
    assert [word for word in words if str(word).startswith("bench_")] == [GPRegressor.__module__]


def test_an_earlier_price_list_holds_in_single_precision():
    case = saved("format-1", "GPRegressor on price list")
    recorded = np.array(case["new"][:2], np.float32)
    assert_allclose(opened(case).predict(recorded), case["answers"]["mean"][:2], rtol=1e-12)


@pytest.mark.parametrize("kind", ["GPRegressor", "SparseGPRegressor", "LocalGPRegressor"])
def test_an_earlier_process_gains_a_covariance(kind):
    case = saved("format-1", f"{kind} on plain")
    covariance = opened(case).predict(case["new"], return_cov=True)[1]
    assert_allclose(np.sqrt(covariance.diagonal()), case["answers"]["std"], rtol=1e-5)
    assert np.linalg.eigvalsh(covariance).min() > 0


def posterior(description):
    return description["fitted"]["_fitted"]["posterior"]["posterior"]


WEIGHTS = "fitted._fitted.posterior.posterior.weights"
DAMAGE = {
    "needs a newer ard-bench": lambda d, a: d.update(version=2),
    "it is of 'MAPRegressor'": lambda d, a: d.update(estimator="MAPRegressor"),
    "it lacks 'fitted'": lambda d, a: d.pop("fitted"),
    "lacks 'relevance_'": lambda d, a: d["fitted"].pop("relevance_"),
    "cannot have 'predict'": lambda d, a: d["fitted"].update(predict=1),
    "'prior' parameter": lambda d, a: d["parameters"].update(prior="flat"),
    "unexpected keyword": lambda d, a: d["parameters"].update(colour="red"),
    "cannot be {'part': 'this.s'": lambda d, a: posterior(d).update(part="this.s"),
    "cannot be {'part': 'sites'": lambda d, a: posterior(d).update(part="sites"),
    "scale cannot be 1": lambda d, a: posterior(d)["process"].update(scale="1"),
    "there is no array": lambda d, a: a.pop(WEIGHTS),
    "of float64": lambda d, a: a.update({WEIGHTS: a[WEIGHTS].astype(object)}),
    "holds NaN": lambda d, a: a.update({WEIGHTS: a[WEIGHTS] * np.nan}),
    "cannot be read as GPRegressor": lambda d, a: a.update({WEIGHTS: a[WEIGHTS][1:]}),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_state_is_refused_with_its_cause(cause):
    description, arrays = copy.deepcopy(GPRegressor().fit(*table(20, 3)).to_state())
    DAMAGE[cause](description, arrays)
    with pytest.raises(ValueError, match=cause):
        GPRegressor.from_state(description, arrays)


@pytest.mark.parametrize("kind", [GPRegressor, ARDRegressor, MAPRegressor])
def test_a_shortened_array_is_refused_or_bears_on_no_prediction(kind):
    X, y = table(20, 3)
    model = kind().fit(X, y)
    description, arrays = model.to_state()
    for name, array in arrays.items():
        try:
            shorter = kind.from_state(description, arrays | {name: np.atleast_1d(array)[:-1]})
        except ValueError:
            continue
        assert_array_equal(shorter.predict(X, True), model.predict(X, True), err_msg=name)


def test_migrating_imports_nothing_that_the_file_names(tmp_path, monkeypatch):
    (tmp_path / "planted.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    with zipfile.ZipFile(io.BytesIO(saved("format-1", "GPRegressor on plain")["content"])) as old:
        files = {name: old.read(name) for name in old.namelist()}
    files["schema.json"] = files["schema.json"].replace(b"bench_scratch.gp.posterior", b"planted")
    with zipfile.ZipFile(content := io.BytesIO(), "w") as new:
        for name, member in files.items():
            new.writestr(name, member)
    assert isinstance(from_format_1(content.getvalue()), GPRegressor)
    assert "planted" not in sys.modules
    with pytest.raises(ValueError, match="no bench_scratch estimator of format 1"):
        from_format_1(content.getvalue()[:-100])
