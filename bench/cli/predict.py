"""`predict`: new rows, by a run's recommended model."""

import sys
import warnings
from argparse import Namespace
from pathlib import Path

from bench.api.functions import load
from bench.cli.arguments import table_settings
from bench.contracts import InputError
from bench.predict.refitting import RegressorError
from bench.support.files import writing_text
from bench.support.messages import counted

_HEADER = "row,prediction,low,high,outside_range,imputed"


def main(arguments: Namespace) -> int:
    out = arguments.out
    if not arguments.table.is_file():  # said now, and not after a long fit
        raise InputError(f"{arguments.table}: there is no such file")
    if out and out.exists() and not _holds_only_predictions(out):
        raise InputError(f"--out: {out} exists, and holds something other than predictions")
    try:
        with warnings.catch_warnings(record=True) as heard:
            pipeline = load(arguments.run_dir).fit_best(arguments.regressor, arguments.dataset)
            predictions = pipeline.predict_table(arguments.table, **table_settings(arguments))
    except RegressorError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    for note in dict.fromkeys([*(str(w.message) for w in heard), *predictions.attrs["notes"]]):
        print(f"note: {note}", file=sys.stderr)
    if out:
        with writing_text(out.resolve()) as file:
            predictions.to_csv(file, index_label="row")
    else:
        predictions.to_csv(sys.stdout, index_label="row")
    print(
        f"{pipeline.label} predicted {pipeline.target} for {counted(len(predictions), 'row')}; "
        f"{predictions['outside_range'].sum():,} outside the training range, "
        f"{predictions['imputed'].sum():,} with imputed values.",
        file=sys.stderr,
    )
    return 0


def _holds_only_predictions(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline(len(_HEADER) + 2).rstrip() == _HEADER.encode()
