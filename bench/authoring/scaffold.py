"""Writes a new plugin package from the files in template/."""

import re
from importlib.util import find_spec
from pathlib import Path

import jinja2

from bench.contracts import InputError
from bench.suite.registry import Registry


def write_plugin(name: str, dataset: bool = False, metric: bool = False) -> list[Path]:
    """Write the folder `name`, whose regressor is registered under that name."""
    if not re.fullmatch(r"[A-Za-z]([\w.-]{0,60}[A-Za-z0-9])?", name, re.ASCII):
        raise InputError(
            f"{name!r} cannot name a package: use letters, digits and hyphens, as in my-model"
        )
    folder, words = Path(name), re.split(r"[-_.]+", name.lower())
    package = "_".join(["bench", *words])
    if folder.exists():
        raise InputError(f"{folder} already exists, and was left as it is")
    if name in Registry().names("regressor") or find_spec(package):
        raise InputError(f"an installed plugin already uses the name {name!r}")
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "suite.toml": "suite.toml",
        "regressor.py": f"src/{package}/__init__.py",
        "test_regressor.py": "tests/test_regressor.py",
        **({"dataset.py": f"src/{package}/dataset.py"} if dataset else {}),
        **({"metric.py": f"src/{package}/metric.py"} if metric else {}),
    }
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("template")),
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    names = {"name": name, "package": package, "snake": "_".join(words)}
    for template, place in files.items():
        text = templates.get_template(f"{template}.j2").render(
            names, dataset=dataset, metric=metric
        )
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / place).write_text(text, "utf-8")
    return [folder / place for place in files.values()]
