"""The suites that come with the package."""

from pathlib import Path


def suites_folder() -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "suites"
    return in_wheel if in_wheel.is_dir() else package.parent / "suites"


def shipped_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(suites_folder().glob("*.toml"))}
