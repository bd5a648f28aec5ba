"""Any table, in any dialect and encoding and at any size, reads back equal or is refused."""

import csv
import io
import re
from dataclasses import dataclass

import numpy as np
import pytest

from bench.contracts import InputError

WORDS = {
    "ascii": ["north", "Old Town", "NA", "None", "a, b", "x;y", 'say "hi"', "1Fam", "two\nlines"],
    "cp1252": ["Zürich", "São Paulo", "Besançon", "Málaga", "Köln"],
    "cp932": ["東京都", "大阪府", "きょうと", "ヨコハマ", "北海道"],
    "utf-8": ["α", "β", "γ", "Москва", "서울", "µm"],
}
ENCODINGS = [*WORDS, "utf-8-sig", "utf-16", "utf-16-le", "utf-32"]
SIZES = [3, 5, 12, 60, 1500]
LARGE = 60_000
"""Rows enough for several of the parser's blocks."""


@dataclass(frozen=True)
class Saved:
    content: bytes
    columns: dict
    decimal: str
    encoding: str


def draw(seed):
    rng = np.random.default_rng(seed)

    def pick(options):
        return options[rng.integers(len(options))]

    rows = LARGE if seed % 50 == 0 else pick(SIZES)
    encoding, separator, decimal = pick(ENCODINGS), pick(",;\t| "), pick(".,")
    grouping = pick(["", "", {".": ",", ",": "."}[decimal]])
    gap = pick(["NA", "?"] if separator == " " else ["", "NA", "?"])

    def numbers(gaps):
        digits, scale = pick([0, 1, 2, 3, 3, 9]), pick([1, 50, 5000, 1e7])
        values = pick([rng.normal(size=rows), 1 + rng.random(rows)]) * scale
        values[:2] = 2 * scale, 3 * scale  # so that it varies, with or without gaps
        spelling = str.maketrans({".": decimal, ",": grouping})
        written = [f"{value:,.{digits}f}".translate(spelling) for value in values]
        expected = [float(f"{value:.{digits}f}") for value in values]
        for row in np.flatnonzero(rng.random(rows - 2) < gaps):
            written[2 + row], expected[2 + row] = gap, None
        return written, expected

    def words():
        levels = rng.permutation(WORDS.get(encoding, WORDS["utf-8"]))[: 2 if rows < 12 else 4]
        written = [str(levels[row % len(levels)]) for row in range(rows)]
        return written, [word.replace("\n", " ") for word in written]

    columns = {f"size {j}": numbers(pick([0, 0.1])) for j in range(rng.integers(1, 4))}
    if rng.random() < 0.6:
        columns[f"kind of {pick(WORDS.get(encoding, WORDS['utf-8'])[:2])}"] = words()
    columns = {name: columns[name] for name in rng.permutation(list(columns)).tolist()}
    columns["y"] = numbers(0)
    if grouping == "." and separator not in ";\t":
        # There 1.250 is by convention a fraction, unless the table has a decimal comma.
        columns["y"][0][0], columns["y"][1][0] = "0,5", 0.5

    text = io.StringIO()
    ending, quoting = pick(["\n", "\r\n"]), pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    text.write(pick(["", "", f"Survey of the year{ending}{ending}", f"# exported{ending}"]))
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending)
    writer.writerows([columns, *zip(*(written for written, _ in columns.values()), strict=True)])
    text.write(pick(["", "", ending, f"{ending}Source: ours{ending}"]))
    expected = {name: values for name, (_, values) in columns.items()}
    return Saved(text.getvalue().encode(encoding), expected, decimal, encoding)


@pytest.mark.parametrize("seed", range(100))
def test_a_table_reads_back_equal_or_is_refused_with_the_setting_that_reads_it(read, cells, seed):
    saved = draw(seed)
    try:
        table = read(saved.content, target="y")
    except InputError as error:
        names_its_cause = re.search(r"line \d+, column .*`decimal`", str(error))
        if not names_its_cause:
            raise
        table = read(saved.content, target="y", decimal=saved.decimal)
    assert cells(table) == saved.columns
