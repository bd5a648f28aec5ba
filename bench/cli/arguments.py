"""The commands and their options. This is all that `--help` loads."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from bench.suite.readers import Option, readers

_TABLE_PREFIX = "table."


def parser() -> ArgumentParser:
    top = ArgumentParser(
        prog="python -m bench",
        description="Compare regressors on accuracy, recovered feature relevance and cost.",
        epilog="Start with: python -m bench run ard",
    )
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    options = {option.name: option for r in readers().values() for option in r.options}.values()
    run = command("run", "run a suite, or compare regressors on your own table")
    _run_options(run)
    _table_options(run, options)

    predict = command("predict", "predict new rows, by a run's recommended model or a saved one")
    predict.add_argument(
        "model", type=Path, metavar="RUN_DIR|FILE", help="a run's folder, or what `export` wrote"
    )
    predict.add_argument("table", type=Path, metavar="TABLE", help="the rows to predict")
    _model_options(predict)
    level = "the intervals' coverage; default: 0.95"
    predict.add_argument("--level", type=float, default=0.95, metavar="SHARE", help=level)
    predict.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")
    predict.add_argument(
        "--trust",
        action="append",
        default=[],
        metavar="TYPE",
        help="let the model file hold this type, whose code may then run; may be repeated",
    )
    _table_options(predict, (option for option in options if option.for_new_rows))

    export = command("export", "save a run's recommended model as one file, for `predict`")
    export.add_argument("run_dir", type=Path, metavar="RUN_DIR")
    export.add_argument("--out", type=Path, metavar="FILE", required=True, help="the file to write")
    _model_options(export)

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
    compare.add_argument(
        "--format", choices=["text", "markdown", "json"], default="text", help="how to print it"
    )
    compare.add_argument(
        "--only", choices=["accuracy", "cost"], help="only the metrics, or only time and memory"
    )

    merge = command("merge", "join runs, and published scores, into one run")
    source = "a run's folder, or a CSV file of published scores"
    merge.add_argument("sources", type=Path, nargs="+", metavar="SOURCE", help=source)
    out = "default: results/merged/<UTC time>/"
    merge.add_argument("--out", type=Path, metavar="DIR", help=out)
    _answer_options(merge)

    cache = command("cache", "show what the entrants' own environments take on disk")
    cache.add_argument("--clean", action="store_true", help="remove them all")

    new = command("new-plugin", "write an installable package with a working regressor")
    new.add_argument("name", metavar="NAME", help="the folder, the package and the regressor")
    new.add_argument("--dataset", action="store_true", help="add a dataset")
    new.add_argument("--metric", action="store_true", help="add a metric")

    check = command("check", "verify that a regressor keeps the contract")
    check.add_argument(
        "regressor", metavar="REGRESSOR", help="a name, module:Class or file.py:Class"
    )
    return top


def _run_options(run: ArgumentParser) -> None:
    add = run.add_argument
    add("suite", metavar="SUITE|TABLE", help="a suite's path, a shipped suite's name, or a table")
    add("--out", type=Path, metavar="DIR", help="default: results/<suite>/<UTC time>/")
    add("--store", type=Path, metavar="FILE", help="finished cells; default: results/store.sqlite")
    add("--jobs", type=int, metavar="N", help="cells at once; timed cells run alone")
    add("--fresh", action="store_true", help="measure again what the store already has")
    add("--timing", action="store_true", help="repeat quick fits and run them alone, for `compare`")
    _answer_options(run)
    only = "only the regressor or dataset with this label; may be repeated"
    add("--only", action="append", default=[], metavar="LABEL", help=only)
    add("--dry-run", action="store_true", help="check the suite and show its cells; fit nothing")
    split = "for a table: split its rows like this, whatever they seem to call for"
    add("--split", choices=["random", "group", "time", "blocks"], help=split)
    suspects = "for a table: what becomes of rows whose values look mistyped; default: keep"
    add("--suspects", choices=["keep", "set-aside"], help=suspects)
    bounds = "for a table: the least and the greatest possible target; `none` for an open end"
    add("--bounds", nargs=2, type=bound, metavar=("LOW", "HIGH"), help=bounds)
    add("--scheduler", metavar="ADDRESS", help="run the cells on this Dask cluster")


def _answer_options(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--full", action="store_true", help="print every table, not only the overview")
    add("--no-report", action="store_true", help="write no report.html and no figures")


def bound(text: str) -> float | None:
    return None if text.lower() == "none" else float(text)


def _model_options(command: ArgumentParser) -> None:
    command.add_argument("--regressor", metavar="LABEL", help="use this one of the run's instead")
    command.add_argument("--dataset", metavar="LABEL", help="which table, if the run has several")


def _table_options(command: ArgumentParser, options: Iterable[Option]) -> None:
    """The installed readers' own. What is given of them is gathered by `table_settings`."""
    group = command.add_argument_group("for a table")
    for option in options:
        group.add_argument(
            f"--{option.name.replace('_', '-')}",
            dest=_TABLE_PREFIX + option.name,
            action="append" if option.repeated else "store",
            metavar=option.value,
            help=f"{option.help}; may be repeated" if option.repeated else option.help,
        )


def table_settings(arguments: Namespace) -> dict[str, object]:
    return {
        name.removeprefix(_TABLE_PREFIX): value
        for name, value in vars(arguments).items()
        if name.startswith(_TABLE_PREFIX) and value is not None
    }
