"""`predict`: new rows, by a run's recommended model or by a model file."""

import sys
from argparse import Namespace
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TextIO

from bench.api.functions import load, load_model
from bench.cli.arguments import table_settings
from bench.cli.models import FITTING, note, say, with_notes
from bench.cli.progress import rows_bar, waiting
from bench.contracts import InputError
from bench.support.files import writing_text
from bench.support.messages import counted
from bench.tabular.model.pipeline import COLUMNS, Pipeline, require_level

_HEADER = ",".join(["row", *COLUMNS])


@with_notes
def main(arguments: Namespace) -> None:
    out = arguments.out
    if not arguments.table.is_file():  # said now, and not after a long fit
        raise InputError(f"{arguments.table}: there is no such file")
    require_level(arguments.level)
    if out and out.exists() and not _holds_only_predictions(out):
        raise InputError(f"--out: {out} exists, and holds something other than predictions")
    with (
        closing(_pipeline(arguments)) as pipeline,
        writing_text(out.resolve()) if out else nullcontext(sys.stdout) as file,
    ):
        _write(pipeline, arguments, file)
    say(pipeline.card.statement())


def _pipeline(arguments: Namespace) -> Pipeline:
    if (source := arguments.model).is_dir():
        with waiting(FITTING):
            return load(source).fit_best(arguments.regressor, arguments.dataset)
    if not source.exists():
        raise InputError(f"{source}: there is no such run or model file")
    for option in ("regressor", "dataset"):
        if getattr(arguments, option) is not None:
            raise InputError(f"--{option}: a model file holds one model; choose it with `export`")
    with waiting("Loading the model"):
        return load_model(source, trust=arguments.trust)


def _write(pipeline: Pipeline, arguments: Namespace, file: TextIO) -> None:
    rows = outside = imputed = negative = 0
    notes: list[str] = []
    with rows_bar(is_wanted=not file.isatty()) as advance:
        for block in pipeline.predict_blocks(
            arguments.table, arguments.level, **table_settings(arguments)
        ):
            block.table.to_csv(file, header=not rows, index_label="row")
            rows, notes = rows + len(block.table), block.notes
            outside += int(block.table["outside_range"].sum())
            imputed += int(block.table["imputed"].sum())
            negative += int((block.table["prediction"] < 0).sum())
            advance(block.done, rows)
    for text in notes:
        note(text)
    if negative and (known := pipeline.card.target_range) and known[0] >= 0:
        note(
            f"{negative:,} of the predictions are below 0, and no training target was. If that is "
            "impossible, run the table again with `--bounds 0 none`."
        )
    say(
        f"{pipeline.label} predicted {pipeline.target} for {counted(rows, 'row')}; "
        f"{outside:,} outside the training range, {imputed:,} with imputed values."
    )


def _holds_only_predictions(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.readline(len(_HEADER) + 2)
    return not header or header.rstrip().removesuffix(b",median") + b",median" == _HEADER.encode()
