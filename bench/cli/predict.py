"""`predict`: new rows, by a run's winner."""

import sys
import warnings
from argparse import Namespace
from contextlib import redirect_stdout

from bench.api import load
from bench.cli.arguments import FILE_SETTINGS
from bench.contracts import InputError
from bench.measure.loading import one_line
from bench.support.messages import counted


def main(arguments: Namespace) -> int:
    out = arguments.out
    if not arguments.table.is_file():  # said now, and not after a long fit
        raise InputError(f"{arguments.table}: there is no such file")
    if out and out.exists() and not out.read_bytes().startswith(b"row,prediction,"):
        raise InputError(f"--out: {out} exists, and holds something other than predictions")
    settings = {name: value for name in FILE_SETTINGS if (value := getattr(arguments, name))}
    try:
        # Standard output is for the predictions alone.
        with redirect_stdout(sys.stderr), warnings.catch_warnings(record=True) as heard:
            pipeline = load(arguments.run_dir).fit_best(arguments.regressor, arguments.dataset)
            predictions = pipeline.predict_table(arguments.table, **settings)
    except (InputError, OSError):
        raise
    except Exception as error:
        print(f"error: the regressor failed: {one_line(error)}", file=sys.stderr)
        return 1
    for note in dict.fromkeys([*(str(w.message) for w in heard), *predictions.attrs["notes"]]):
        print(f"note: {note}", file=sys.stderr)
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
