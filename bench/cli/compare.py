"""`compare`: regressions and improvements between runs."""

import math
from argparse import Namespace

from bench.api.functions import compare
from bench.contracts import InputError
from bench.report.comparison import as_json, as_markdown, print_comparison

_UNJUDGED = 3


def main(arguments: Namespace) -> int:
    tolerances = dict(map(_tolerance, arguments.tolerance))
    comparison = compare(
        arguments.base, *arguments.others, tolerances=tolerances, only=arguments.only
    )
    match arguments.format:
        case "json":
            print(as_json(comparison))
        case "markdown":
            print(as_markdown(comparison))
        case _:
            print_comparison(comparison)
    return 1 if comparison.regressed else _UNJUDGED if comparison.unjudged else 0


def _tolerance(text: str) -> tuple[str, float]:
    name, _, amount = text.partition("=")
    try:
        percent = float(amount.removesuffix("%"))
    except ValueError:
        percent = math.nan
    if not percent >= 0:
        raise InputError(f"--tolerance: expected METRIC=PERCENT, such as rmse=5, not {text!r}")
    return name.strip(), percent
