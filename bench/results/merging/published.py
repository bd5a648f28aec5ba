"""A CSV file of published scores, as cells of the datasets that the runs have."""

import csv
import difflib
import io
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import chardet
import pandas as pd

from bench.analysis.columns import TIMES, Metrics, is_ok
from bench.contracts import Bounds, InputError
from bench.results.columns import RESULT_COLUMNS, se_column
from bench.results.merging.sources import name_of, some
from bench.support.messages import counted, unknown

MOST_BYTES = 10_000_000
_KEY = ["dataset", "regressor"]
_LONGEST_LABEL = 200
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_EMPTY = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null"}
_DECIMAL_COMMA = re.compile(r"[-+]?(?![1-9]\d{0,2},\d{3}$)\d*,\d+(e[-+]?\d+)?", re.IGNORECASE)
"""A number whose comma cannot be one between thousands."""
_OF_THE_DATASET = (
    *("dataset", "point", "n", "n_test", "m", "decoys", "threads"),
    *("dataset_block", "family", "sweep", "overlap"),
)
_BLANKS: Mapping[str, Any] = {"text": "", "bool": False}


@dataclass(frozen=True)
class Published:
    name: str
    cells: pd.DataFrame
    """Rows of results.csv."""
    notes: list[str]


def read_published(
    path: Path, measured: pd.DataFrame, metrics: Metrics, axes: Sequence[str]
) -> Published:
    """`measured` has the runs' cells, and `axes` the columns of their datasets' parameters."""
    name, bounds = name_of(path), _bounds(metrics)
    table, strange = _table(name, path, [*_KEY, *bounds])
    if not (scored := [metric for metric in metrics if metric in table]):
        cause = unknown("metric", strange[0], metrics) if strange else f"add one of {some(metrics)}"
        raise InputError(f"{name}: no column is named for a metric of the runs: {cause}")
    notes = []
    if strange:
        notes.append(f"Left out columns that are no metric of the runs: {some(strange)}.")
    table = table[_is_matched(name, table["dataset"], measured["dataset"].unique(), notes)]
    scores = _numbers(name, table, {column: bounds[column] for column in table if column in bounds})
    if not (has_score := scores[scored].notna().any(axis=1)).any():
        raise InputError(f"{name}: it has no score for any dataset of the runs")
    if blank := [f"line {line}" for line in table.index[~has_score]]:
        notes.append(f"Left out {counted(len(blank), 'row')} without a score: {some(blank)}.")
    table = table[_KEY].join(scores)[has_score].drop_duplicates()
    _check_labels(name, table, measured)

    first = measured.iloc[(~is_ok(measured)).argsort(kind="stable")].drop_duplicates("dataset")
    cells = table.merge(first[list(dict.fromkeys((*_OF_THE_DATASET, *axes)))], on="dataset")
    own = {c: _BLANKS[k] for c, k in RESULT_COLUMNS.items() if k in _BLANKS and c not in cells}
    own |= {"published": True, "repeat": -1, "status": "ok", "hardware": "published"}
    own |= {"merged_from": name, "regressor_block": cells["regressor"]}
    return Published(name, cells.assign(**own), notes)


def _bounds(metrics: Metrics) -> dict[str, Bounds]:
    """Of each column of numbers that the file may have."""
    own = {name: metric.get("bounds") or (None, None) for name, metric in metrics.items()}
    return dict.fromkeys((*map(se_column, metrics), *TIMES), (0, None)) | own


def _table(name: str, path: Path, known: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """The `known` columns as text, by line; and the other columns' names."""
    (_, header), *rows = _lines(name, path)
    spellings = {_folded(column): column for column in known}
    header = [each if each in known else spellings.get(_folded(each), each) for each in header]
    if twice := [column for column in known if header.count(column) > 1]:
        raise InputError(f"{name}: two columns are named {twice[0]}")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(
                f"{name}, line {line} has more cells than the header; quote any name or number "
                "that holds the separator"
            )
    padded = [(cells + [""] * len(header))[: len(header)] for _, cells in rows]
    table = pd.DataFrame(padded, [line for line, _ in rows], header, dtype=object)
    return table.loc[:, table.columns.isin(known)], [c for c in header if c and c not in known]


def _folded(column: str) -> str:
    return re.sub(r"[\s-]+", "_", column.casefold())


def _lines(name: str, path: Path) -> list[tuple[int, list[str]]]:
    """The header and the rows below it. The separator is whichever gives such a header."""
    if path.stat().st_size > MOST_BYTES:
        raise InputError(
            f"{name}: a file of published scores may have {MOST_BYTES:,} bytes at most"
        )
    content = path.read_bytes()
    found = chardet.detect(content, max_bytes=MOST_BYTES, include_encodings=_ENCODINGS)
    text = content.decode(found["encoding"] or "utf-8", "replace")
    for separator in ",;\t|":
        for line, cells in (rows := _rows(name, text, separator)):
            if set(_KEY) <= {cell.casefold() for cell in cells}:
                return [(line, cells), *rows]
    raise InputError(
        f"{name}: this is neither a run's folder nor a CSV file of published scores, whose header "
        "has `dataset`, `regressor` and a column for each metric"
    )


def _rows(name: str, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: this is not CSV ({error})") from None


def _is_matched(
    name: str, datasets: "pd.Series[str]", labels: Collection[str], notes: list[str]
) -> "pd.Series[bool]":
    """Whether a run has each row's dataset. Only the very label counts: near ones are shown."""
    if datasets.empty:
        raise InputError(f"{name}: it has a header, but no scores")
    if (datasets == "").any():
        raise InputError(f"{name}, line {(datasets == '').idxmax()} names no dataset")
    matched, named = datasets.isin(labels), set(datasets)
    unpublished = {label.casefold(): label for label in labels if label not in named}
    left_out = list(datasets[~matched].unique())
    for place, dataset in enumerate(left_out[:5]):
        for near in difflib.get_close_matches(dataset.casefold(), unpublished, n=1):
            left_out[place] += f" (nearest: {unpublished[near]})"
    if not matched.any():
        raise InputError(
            f"{name}: none of its datasets is in the runs. It has {some(left_out)}, and they have "
            f"{some(labels)}. Write the runs' labels in its column `dataset`"
        )
    if left_out:
        notes.append(
            f"Left out {counted(len(left_out), 'dataset')} that no run has: {some(left_out)}."
        )
    return matched


def _numbers(name: str, table: pd.DataFrame, bounds: Mapping[str, Bounds]) -> pd.DataFrame:
    texts = table[list(bounds)]
    has_decimal_commas = any(map(_DECIMAL_COMMA.fullmatch, texts.to_numpy().ravel()))

    def number(line: object, column: str, text: str) -> float:
        if text.casefold() in _EMPTY:
            return math.nan
        place, (least, greatest) = f"{name}, line {line}: {column} is {text!r:.40}", bounds[column]
        if has_decimal_commas and "." in text:
            raise InputError(f"{place}, while other numbers have a decimal comma")
        try:
            value = float(text.replace("−", "-").replace(",", "." if has_decimal_commas else ","))
        except ValueError:
            raise InputError(
                f"{place}. Write one plain number, with no unit and no mark between thousands; a "
                "standard error goes in a column METRIC_se"
            ) from None
        low, high = (
            -math.inf if least is None else least,
            math.inf if greatest is None else greatest,
        )
        if not (low <= value <= high and math.isfinite(value)):
            raise InputError(f"{place}, but must be a finite number from {low:g} to {high:g}")
        return value

    numbers = {c: [number(line, c, text) for line, text in texts[c].items()] for c in bounds}
    return pd.DataFrame(numbers, table.index, dtype=float)


def _check_labels(name: str, table: pd.DataFrame, measured: pd.DataFrame) -> None:
    points = measured.groupby("dataset")["point"].nunique()
    faults = {
        "has no name, or too long a one": ~table["regressor"].str.len().between(1, _LONGEST_LABEL),
        "was also run; give it another name here, so that measured and published scores stay "
        "apart": table["regressor"].isin(measured["regressor"]),
        "has other scores on an earlier line; give one row for each dataset and regressor, with "
        "the mean over its splits": table.duplicated(_KEY),
        "cannot be placed, since the runs have that dataset at several points of a sweep or "
        "counts of threads": table["dataset"].map(points) > 1,
    }
    for fault, rows in faults.items():
        for line, dataset, regressor in table.loc[rows, _KEY].itertuples():
            raise InputError(
                f"{name}, line {line}: on {dataset}, the regressor {regressor!r:.60} {fault}"
            )
