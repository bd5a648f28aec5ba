"""`merge`: runs and published scores, as one run."""

from argparse import Namespace

from bench.api.functions import merge
from bench.report.terminal import print_summary


def main(arguments: Namespace) -> int:
    run = merge(*arguments.sources, out=arguments.out, report=not arguments.no_report)
    print_summary(run, arguments.full)
    return 0
