"""`predict`: new rows, by a run's winner."""

import sys
from argparse import Namespace

from bench.api import load
from bench.contracts import InputError
from bench.measure.loading import Failure
from bench.messages import counted


def main(arguments: Namespace) -> int:
    out = arguments.out
    if not arguments.table.is_file():  # said now, and not after a long fit
        raise InputError(f"{arguments.table}: there is no such file")
    if out and out.exists() and not out.read_bytes().startswith(b"row,prediction,"):
        raise InputError(f"--out: {out} exists, and holds something other than predictions")
    try:
        pipeline = load(arguments.run_dir).fit_best(arguments.regressor, arguments.dataset)
        predictions = pipeline.predict_table(arguments.table)
    except Failure as failure:
        print(f"error: the regressor failed: {failure}", file=sys.stderr)
        return 1
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
    predictions.to_csv(out or sys.stdout, index_label="row")
    print(
        f"{pipeline.label} predicted {pipeline.target} for {counted(len(predictions), 'row')}; "
        f"{predictions['outside_range'].sum():,} outside the training range, "
        f"{predictions['imputed'].sum():,} with imputed values.",
        file=sys.stderr,
    )
    return 0
