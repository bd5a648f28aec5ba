"""PEP 723 blocks that cannot be followed. None of them may reach an installer."""

import pytest

from bench.contracts import InputError
from bench.execute import environments


@pytest.fixture(autouse=True)
def nothing_is_built(monkeypatch):
    monkeypatch.setattr(environments, "_install", lambda wanted: pytest.fail(f"built {wanted}"))


def declaring(project, name, block):
    comment = "".join(f"# {line}\n" for line in ("/// script", *block.splitlines(), "///"))
    project.write(f"{name}.py", f"{comment}from toys import Least\n")
    return {"use": f"./{name}.py:Least", "label": name}


def test_a_malformed_block_costs_its_entrant_and_names_the_cause(project):
    causes = {
        'dependencies = "ngboost"': "`dependencies`",
        'dependencies = { ngboost = "1" }': "`dependencies`",
        "dependencies = [1]": "`dependencies`",
        'dependencies = ["--index-url=x"]': "package name",
        "requires-python = 3.12": "`requires-python`",
        'requires-python = "3.12"': "3.12",
        'tool = "uv"': "`tool`",
        "dependencies = []\n///\n\n/// script\ndependencies = []": "more than one",
    }
    blocks = [declaring(project, f"m{i}", block) for i, block in enumerate(causes)]
    results = project.run(*blocks).results
    assert set(results["status"]) == {"error"}
    for block, cause, reason in zip(blocks, causes.values(), results["reason"], strict=True):
        assert cause in reason
        assert f"{block['label']}.py" in reason


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ('[tool.uv.sources]\nacme = { path = "acme-1.0-py3-none-any.whl" }', "sources"),
        ('[[tool.uv.index]]\nurl = "file:///private"', "index"),
    ],
)
def test_uv_settings_are_refused_where_they_would_matter(project, settings, key):
    block = declaring(project, "model", f'dependencies = ["acme"]\n{settings}')
    with pytest.raises(InputError, match=rf"tool\.uv\.{key}"):
        project.run(block)
    assert project.run({**block, "requires": []}).results["status"][0] == "ok"


def test_a_python_that_is_allowed_needs_no_environment(project):
    block = declaring(project, "model", 'requires-python = ">=3.9"\n[tool.ruff]\nfix = true')
    assert project.run(block).results["status"][0] == "ok"
