"""The format of a run's folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from bench.contracts import InputError
from bench.jobs import Record

FORMAT = 1
UNFINISHED_SUFFIX = ".partial"
_REQUIRED = {"name", "suite", "base", "started", "finished", "metrics", "environment", "datasets"}

# Each column's type. Metrics and varied parameters go before `dataset_block`.
RESULT_COLUMNS = {
    "cell": "int64",
    "dataset": "text",
    "point": "text",
    "regressor": "text",
    "repeat": "int64",
    "n": "number",
    "n_test": "number",
    "m": "number",
    "decoys": "int64",
    "threads": "int64",
    "host": "text",
    "hardware": "text",
    "status": "text",
    "reason": "text",
    "cached": "bool",
    "fit_seconds": "float64",
    "predict_seconds": "float64",
    "peak_mb": "float64",
    "fit_waited": "float64",
    "predict_waited": "float64",
    "timed": "bool",
    "noisy": "bool",
    "n_iter": "float64",
    "converged": "boolean",
    "tuned": "text",
    "dataset_block": "text",
    "regressor_block": "text",
    "family": "text",
    "sweep": "text",
    "overlap": "float64",
    "explained": "float64",
    "measurement": "text",
}
CELL_COLUMNS = ("cell", "dataset", "point", "regressor", "repeat", "n", "m")
RELEVANCE_COLUMNS = {
    **{name: RESULT_COLUMNS[name] for name in CELL_COLUMNS},
    "feature": "text",
    "decoy": "bool",
    "native": "float64",
    "effect": "float64",
    "truth": "float64",
    "selected": "boolean",
    "group": "text",
    "group_effect": "float64",
    "levels": "float64",
}


def shield(text: str) -> str:
    """Keep a spreadsheet from taking text for a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "'", "\t", "\r")) else text


def unshield(text: str) -> str:
    return text.removeprefix("'")


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Write a file whole or not at all."""
    unfinished = path.with_name(path.name + UNFINISHED_SUFFIX)
    try:
        with unfinished.open("w", encoding="utf-8", errors="replace", newline="") as file:
            yield file
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_info(folder: Path, info: Record) -> None:
    with replacing(folder / "run.json") as file:
        file.write(json.dumps(info, indent=1, ensure_ascii=False) + "\n")


def read_info(folder: Path) -> Record:
    path = folder / "run.json"
    if not path.is_file():
        raise InputError(f"{folder}: this is not a run's folder, since it has no run.json")
    try:
        info: Record = json.loads(path.read_bytes())
        version = info["format"]
        if version != FORMAT:
            raise InputError(
                f"{path}: this run has format {version}, and this ard-bench reads format "
                f"{FORMAT}: a newer ard-bench wrote it"
            )
        if lacking := _REQUIRED - info.keys():
            raise KeyError(min(lacking))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path}: this file is damaged ({type(error).__name__}: {error})"
        ) from None
    return info
