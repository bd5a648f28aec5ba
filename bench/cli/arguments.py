"""The commands and their options. This is all that `--help` loads."""

from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path
from typing import Any

TABLE_SETTINGS = {
    "target": ("COLUMN", "the column to predict: its name, or its position (0 first, -1 last)"),
    "drop": ("COLUMN", "leave this column out; may be repeated"),
    "sheet": ("SHEET", "the workbook's sheet"),
    "group": ("COLUMN", "keep rows with the same value here on one side of each split"),
    "time": ("COLUMN", "order the rows by this, and always test on later rows"),
    "missing": ("VALUE", "this value means missing; may be repeated"),
    "categorical": ("COLUMN", "treat this column as categories; may be repeated"),
    "encoding": ("NAME", "the text encoding, such as cp1252"),
    "separator": ("CHAR", "what separates the columns"),
    "decimal": ("CHAR", "the decimal mark"),
    "header": ("LINE", "the line that has the column names, from 1, or 'none'"),
}
FILE_SETTINGS = ("sheet", "encoding", "separator", "decimal", "header")
"""Those in which rows to predict may differ from the training table."""
_REPEATED = ("drop", "missing", "categorical")


def parser() -> ArgumentParser:
    top = ArgumentParser(
        prog="python -m bench",
        description="Compare regressors on accuracy, recovered feature relevance and cost.",
        epilog="Start with: python -m bench run ard",
    )
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    _run(command("run", "run a suite, or compare regressors on your own table"))

    predict = command("predict", "refit a run's winner on all rows, and predict new ones")
    predict.add_argument("run_dir", type=Path, metavar="RUN_DIR")
    predict.add_argument("table", type=Path, metavar="TABLE", help="the rows to predict")
    predict.add_argument("--regressor", metavar="LABEL", help="use this one instead of the winner")
    predict.add_argument("--dataset", metavar="LABEL", help="which table, if the run has several")
    predict.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")
    _table_settings(predict, FILE_SETTINGS)

    listing = command("list", "show the plugins and suites, or one's parameters")
    listing.add_argument("name", nargs="?", metavar="NAME")

    report = command("report", "rebuild a run's report and figures from its folder")
    report.add_argument("run_dir", type=Path, metavar="RUN_DIR")
    report.add_argument(
        "--format",
        action="append",
        choices=["pdf", "png"],
        default=[],
        help="save the figures like this, as well as in SVG; may be repeated",
    )

    compare = command("compare", "find regressions and improvements between runs")
    compare.add_argument("base", type=Path, metavar="BASE_DIR")
    compare.add_argument("others", type=Path, nargs="+", metavar="OTHER_DIR")
    compare.add_argument(
        "--tolerance",
        action="append",
        default=[],
        metavar="METRIC=PERCENT",
        help="how large a change must be to matter; may be repeated",
    )

    new = command("new-plugin", "write an installable package with a working regressor")
    new.add_argument("name", metavar="NAME", help="the folder, the package and the regressor")
    new.add_argument("--dataset", action="store_true", help="add a dataset")
    new.add_argument("--metric", action="store_true", help="add a metric")

    check = command("check", "verify that a regressor keeps the contract")
    check.add_argument(
        "regressor", metavar="REGRESSOR", help="a name, module:Class or file.py:Class"
    )
    return top


def _run(run: ArgumentParser) -> None:
    add = run.add_argument
    add("suite", metavar="SUITE|TABLE", help="a suite's path, a shipped suite's name, or a table")
    add("--out", type=Path, metavar="DIR", help="default: results/<suite>/<UTC time>/")
    add("--store", type=Path, metavar="FILE", help="finished cells; default: results/store.sqlite")
    add("--jobs", type=int, default=1, metavar="N", help="cells at once; timed cells run alone")
    add("--fresh", action="store_true", help="measure again what the store already has")
    add("--no-report", action="store_true", help="write no report.html and no figures")
    only = "only the regressor or dataset with this label; may be repeated"
    add("--only", action="append", default=[], metavar="LABEL", help=only)
    add("--dry-run", action="store_true", help="check the suite and show its cells; fit nothing")
    add("--scheduler", metavar="ADDRESS", help="run the cells on this Dask cluster")
    _table_settings(run, TABLE_SETTINGS)


def _table_settings(command: ArgumentParser, names: Iterable[str]) -> None:
    table = command.add_argument_group("for a table")
    for name in names:
        value, summary = TABLE_SETTINGS[name]
        how: dict[str, Any] = {"action": "extend", "nargs": 1} if name in _REPEATED else {}
        table.add_argument(f"--{name}", metavar=value, help=summary, **how)
