"""The suites that come with the package."""

import tomllib
from pathlib import Path
from typing import Any


def shipped_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_folder().glob("*.toml"))}


def table_template() -> dict[str, Any]:
    """The content that the suite for a user's table starts from."""
    return tomllib.loads((_folder() / "templates" / "table.toml").read_text("utf-8"))


def trusted_types() -> list[str]:
    """What a model file may hold without the user's word."""
    return list(
        tomllib.loads((_folder() / "templates" / "trusted.toml").read_text("utf-8"))["types"]
    )


def _folder() -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "suites"
    return in_wheel if in_wheel.is_dir() else package.parent / "suites"
