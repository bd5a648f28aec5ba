import os
import pty
import subprocess
import sys

import pytest

from bench.cli import execute
from bench.contracts import InputError

BAD = """
from toys import Least
class Bad(Least):
    def fit(self, X, y): raise ValueError("no good")
"""


def test_exit_statuses(project):
    project.write("bad.py", BAD)
    project.write("needy.py", "import absent_library")
    for regressors, status in (
        (["./toys.py:Least", "./needy.py:X"], 0),
        (["./needy.py:X"], 1),
        (["./toys.py:Least", "./bad.py:Bad"], 1),
    ):
        done = project.cli("run", project.suite(*regressors), "--no-report")
        assert (done.returncode, done.stderr) == (status, "")
    assert "no good" in done.stdout


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("run adr", "'ard'"),
        ("run nowhere.toml", "no such file"),
        ("run table.csv", "--target"),
        ("run table.csv --target prize", "price"),
        ("run absent.csv --target y", "absent.csv"),
        ("run map --only scratch-mop", "'scratch-map'"),
        ("run map --jobs 0", "--jobs"),
        ("run map --drop x", "drop"),
        ("list scratch-mop", "'scratch-map'"),
        ("check scratch-mop", "'scratch-map'"),
        ("report .", "run.json"),
        ("predict . table.csv", "run.json"),
        ("compare . . --tolerance rmse", "METRIC=PERCENT"),
        ("new-plugin a/b", "cannot name"),
        ("new-plugin mean", "already"),
    ],
)
def test_bad_input_exits_2_with_its_cause(project, capsys, words, phrase):
    project.write("table.csv", "area,price\n1,2\n3,5\n2,4\n7,8\n")
    assert execute(words.split()) == 2
    assert phrase in capsys.readouterr().err


def test_list_shows_parameters(project):
    assert "alpha" in project.cli("list", "scratch-map").stdout
    assert "penalty: float = 0.0" in project.cli("list", "./toys.py:Least").stdout
    assert "[[datasets]]" in project.cli("list", "map").stdout


def test_list_says_what_each_suite_is_for(project):
    listed = " ".join(project.cli("list").stdout.split())
    assert "solvers: One least-squares problem by every solver: how many digits" in listed
    assert "description =" not in listed


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [("suspects", "set_aside", "set aside"), ("target_scale", "Log", "log")],
)
def test_a_misspelt_choice_names_the_right_one(project, key, typed, meant):
    with pytest.raises(InputError, match=f"unknown {key} '{typed}'.*'{meant}'"):
        project.run(datasets=[{"use": "diabetes", key: typed}])


def test_compare_and_report(project):
    for out, penalty in (("base", 0), ("same", 0), ("worse", 50)):
        regressor = {"use": "./toys.py:Least", "params": {"penalty": penalty}}
        project.run(regressor, repeats=10, options={"out": out})
    assert execute(["compare", "base", "same"]) == 0
    assert execute(["compare", "base", "worse"]) == 1
    assert execute(["compare", "base", "worse", "--tolerance", "rmse=1e6"]) == 0
    assert execute(["report", "base", "--format", "png"]) == 0
    assert list(project.folder.glob("base/figures/*.png"))


def test_a_terminal_gets_a_progress_bar(project):
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "bench", "run", project.suite(repeats=7), "--no-report"]
    environment = {**os.environ, "TERM": "xterm"}
    subprocess.run(command, stderr=terminal, stdout=subprocess.DEVNULL, env=environment, check=True)
    assert b"7/7" in os.read(reader, 1 << 16)


def test_the_supervisor_imports_no_plugin(project):
    script = project.write(
        "unguarded.py",
        """
        import sys, bench
        run = bench.run("preprocessing", only="sklearn-ard")
        assert not run.failed
        print([name for name in sys.modules if name.startswith(("bench_", "sklearn", "GPy"))])
        """,
    )
    assert subprocess.check_output([sys.executable, script], text=True) == "[]\n"
