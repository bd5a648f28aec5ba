"""`report`: a run's page and figures, from its folder alone."""

from argparse import Namespace

from bench.api.functions import load
from bench.report.build import build_report


def main(arguments: Namespace) -> int:
    print(build_report(load(arguments.run_dir), arguments.format))
    return 0
