"""Model files that are damaged, edited or not trusted."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest

import bench
from bench.cli import execute
from bench.data.encoding import Encoder
from bench.suite.shipped import declared_trust

from .homes import OWN_MODELS, homes


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = json.dumps(change(json.loads(members[member])))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_a_third_partys_model_needs_trust_and_is_not_imported_without_it(run, new, project):
    with pytest.warns(UserWarning, match=r"--trust own\.Line"):
        expected = bench.export(run, "line.model", regressor="Line").predict(new)
    project.write("own.py", OWN_MODELS + "open('imported', 'w').close()")
    with pytest.raises(bench.InputError, match=r"--trust own\.Line"):
        bench.load_model("line.model", trust="own")
    assert not Path("imported").exists()
    assert list(bench.load_model("line.model", trust="own.Line").predict(new)) == list(expected)


def test_every_trusted_name_exists():
    trust = declared_trust()
    for name in (*trust.types, *trust.described, *trust.format_1.values()):
        module, _, attribute = name.rpartition(".")
        assert callable(getattr(__import__(module, fromlist=[attribute]), attribute))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "format 3, .* a newer ard-bench"),
        ({"kind": "something else"}, "not a model file"),
        ({"threads": "many"}, r"damaged \('threads'"),
        ({"weights": 1}, "'weights', .* a newer ard-bench"),
        ({"scale": {"power": 2}}, "'scale.power', .* a newer ard-bench"),
        ({"features": []}, "damaged"),
    ],
)
def test_a_file_that_cannot_be_understood(saved, change, message):
    rewrite(saved, "model.json", lambda card: card | change)
    with pytest.raises(bench.InputError, match=message):
        bench.load_model(saved)


def test_a_damaged_file_and_other_kinds_of_file(saved, new, capsys):
    whole = saved.read_bytes()
    for content in (whole[:-300], whole[:200] + bytes(8) + whole[208:]):
        saved.write_bytes(content)
        with pytest.raises(bench.InputError, match="damaged"):
            bench.load_model(saved)
    homes(3).to_excel("book.xlsx")
    for other in (new, "book.xlsx"):
        assert execute(["predict", other, new]) == 2
        assert "not a model file" in capsys.readouterr().err
    with pytest.raises(bench.InputError, match="load_model"):
        bench.load(saved)


def test_other_versions_are_named_and_refused_only_if_predictions_differ(saved):
    rewrite(saved, "model.json", lambda card: card | {"versions": {"numpy": "0.1"}})
    with pytest.warns(UserWarning, match=r"numpy 0\.1 .* the same predictions"):
        bench.load_model(saved)
    rewrite(saved, "check.json", lambda check: check | {"middle": check["middle"][::-1]})
    with pytest.raises(bench.InputError, match=r"no longer gives .* numpy 0\.1"):
        bench.load_model(saved)


def test_names_from_a_file_cannot_steer_the_terminal(saved, new, capsys):
    rewrite(saved, "model.json", lambda card: card | {"label": "[red]\x1b[2J"})
    assert execute(["predict", str(saved), new]) == 0
    assert "[red]\ufffd[2J predicted" in capsys.readouterr().err


@pytest.mark.parametrize(
    "edit",
    [
        lambda card: card["features"][0].update(centre=0),
        lambda card: card["features"][1]["levels"].reverse(),
        lambda card: card["scale"].update(unit=1),
        lambda card: card["calibration"].update(factors=[9] * len(card["calibration"]["factors"])),
    ],
)
def test_an_edit_that_would_change_predictions_is_refused(saved, edit):
    rewrite(saved, "model.json", lambda card: edit(card) or card)
    with pytest.raises(bench.InputError, match="damaged"):
        bench.load_model(saved)


@pytest.mark.filterwarnings("ignore:.*was saved with")
def test_the_check_rows_pass_through_the_preparation(saved, monkeypatch):
    old = Path(shutil.copy(Path(__file__).with_name("saved") / "1/scratch-ard.model", "old.model"))
    rewrite(old, "model.json", lambda card: card["features"][0].update(centre=0) or card)
    with pytest.raises(bench.InputError, match="damaged"):
        bench.load_model(old)
    encode = Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda self, rows: encode(self, rows) + 1)
    with pytest.raises(bench.InputError, match="test rows no longer"):
        bench.load_model(saved)


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_file_that_would_unpack_to_far_more_is_refused_unread(saved, is_nested):
    with zipfile.ZipFile(saved) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["regressor.skops"] = bytes(50_000_000)
    if is_nested:
        with zipfile.ZipFile(inner := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("schema.json", members["regressor.skops"])
        members["regressor.skops"] = inner.getvalue()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    with pytest.raises(bench.InputError, match="would unpack to 50 MB"):
        bench.load_model(saved)


def test_nothing_in_the_working_folder_runs_unasked(run, new, project):
    bench.export(run, "m.model", regressor="scratch-ard").close()
    for name in ("sitecustomize", "quantile_forest"):
        project.write(f"{name}.py", "open('ran', 'w').close()")
    homes(30).to_csv("t.csv", index=False)
    for words in (
        f"predict m.model {new}",
        "run t.csv --target price --missing=-999 --only mean --no-report --out r",
        f"predict r {new}",
        "export r --out m.model",
    ):
        done = project.cli(*words.split())
        assert done.returncode == 0, done.stderr
        assert not Path("ran").exists(), words
