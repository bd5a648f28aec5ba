"""`export`: a run's recommended model, as one file."""

import shlex
from argparse import Namespace
from contextlib import closing

from bench.api.functions import export
from bench.cli.models import FITTING, with_notes
from bench.cli.progress import waiting
from bench.report.text import printable
from bench.support.messages import counted


@with_notes
def main(arguments: Namespace) -> None:
    out = arguments.out
    with waiting(FITTING):
        pipeline = export(
            arguments.run_dir, out, regressor=arguments.regressor, dataset=arguments.dataset
        )
    with closing(pipeline):
        card = pipeline.card
    lines = (
        f"Saved {card.label} to {out}. It predicts {card.target} from "
        f"{counted(len(card.features), 'column')}, and was fitted to "
        f"{counted(card.training_rows, 'row')}.",
        card.statement(),
        f"To predict new rows: python -m bench predict {shlex.quote(str(out))} NEW_TABLE",
    )
    for line in lines:
        print(printable(line))
