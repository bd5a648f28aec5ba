"""An OpenML task's description and splits, which scikit-learn does not fetch."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar
from urllib.error import HTTPError
from urllib.request import urlopen
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from scipy.io import arff
from sklearn.datasets import get_data_home

TASK_URL = "https://www.openml.org/api/v1/xml/task/{}"
REGRESSION = "2"
"""The `task_type_id` of supervised regression."""
PATIENCE = 120
"""Seconds without an answer, after which a download is given up."""

Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class Task:
    number: int
    dataset: int
    target: str
    splits_url: str

    def test_rows(self, rows: int) -> list[list[int]]:
        """Of a dataset with so many rows: each fold of the first repeat, then of the second, ..."""
        return _fetch(self.splits_url, f"{self.number}.arff", partial(_test_rows, rows))


def fetch_task(number: int) -> Task:
    """Raises ValueError where OpenML's answer cannot be used, and OSError where there is none."""
    return _fetch(TASK_URL.format(number), f"{number}.xml", partial(_task, number))


def _fetch(url: str, name: str, parse: Callable[[bytes], Parsed]) -> Parsed:
    """A download is kept only once it has been parsed, so a damaged one is never used again."""
    file = Path(get_data_home(), "openml", "tasks", name)
    if file.exists():
        return parse(file.read_bytes())
    parsed = parse(content := _download(url))
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = file.with_name(f"{name}.{os.getpid()}")  # another run may be reading the file
    unfinished.write_bytes(content)
    unfinished.replace(file)
    return parsed


def _download(url: str) -> bytes:
    try:
        with urlopen(url, timeout=PATIENCE) as response:
            return bytes(response.read())
    except HTTPError as error:
        if error.code == HTTPStatus.PRECONDITION_FAILED:  # OpenML's answer to an unknown number
            raise ValueError(f"nothing was found at {url}") from error
        raise


def _task(number: int, content: bytes) -> Task:
    try:
        task = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise ValueError(f"its description is damaged ({error})") from error

    def field(name: str) -> str:
        if not (text := task.findtext(f".//{{*}}{name}", "").strip()):
            raise ValueError(f"its description has no {name}")
        return text

    if field("task_type_id") != REGRESSION:
        raise ValueError(f"its type is {field('task_type')}, not Supervised Regression")
    return Task(
        number, int(field("data_set_id")), field("target_feature"), field("data_splits_url")
    )


def _test_rows(rows: int, content: bytes) -> list[list[int]]:
    """The file has a line for each row of each split.

    `rowid` is a row's place in the dataset's file, from 0, whatever its identifier or its target.
    """
    try:
        lines = pd.DataFrame(arff.loadarff(io.StringIO(content.decode()))[0])
        lines = lines[["repeat", "fold", "rowid", "type"]].astype({"repeat": int, "fold": int})
    except (arff.ArffError, StopIteration, LookupError, ValueError) as error:
        raise ValueError("the file of its splits is damaged") from error
    tested = []
    for (repeat, fold), split in lines.groupby(["repeat", "fold"]):
        if not np.array_equal(np.sort(split["rowid"]), np.arange(rows)):
            raise ValueError(
                f"fold {fold} of its repeat {repeat} does not use each of the {rows:,} rows "
                "exactly once, to train or to test; give its dataset's `id`, with a `split`"
            )
        tested.append(split["rowid"][split["type"] == b"TEST"].astype(int).tolist())
    if not tested:
        raise ValueError("the file of its splits is empty")
    return tested
