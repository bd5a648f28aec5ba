"""The suites that come with the package."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any


def shipped_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_folder().glob("*.toml"))}


def table_template() -> dict[str, Any]:
    """The content that the suite for a user's table starts from."""
    return tomllib.loads((_folder() / "templates" / "table.toml").read_text("utf-8"))


@dataclass(frozen=True)
class Trust:
    """What a model file may hold without the user's word."""

    types: Sequence[str]
    described: Sequence[str]
    format_1: Mapping[str, str]


@cache
def declared_trust() -> Trust:
    return Trust(**tomllib.loads((_folder() / "templates" / "trusted.toml").read_text("utf-8")))


def _folder() -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "suites"
    return in_wheel if in_wheel.is_dir() else package.parent / "suites"
