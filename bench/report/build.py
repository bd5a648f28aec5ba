"""A run's page, from its folder alone."""

from collections.abc import Sequence
from pathlib import Path

from bench.analysis.intervals import summarize
from bench.folder.layout import replacing
from bench.results import Run


def build_report(run: Run, formats: Sequence[str] = ()) -> Path:
    means = summarize(run.results, [*run.info["metrics"], "fit_seconds"])
    page = run.folder / "report.html"
    with replacing(page) as file:
        file.write('<!doctype html><meta charset="utf-8">' + means.to_html(max_rows=1000))
    return page
