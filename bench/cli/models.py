"""What `predict` and `export` share: how they speak beside their output."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Callable

from bench.report.text import printable
from bench.tabular.model.workers import RegressorError

FITTING = "Fitting the model, and checking its intervals"


def with_notes(command: Callable[[Namespace], None]) -> Callable[[Namespace], int]:
    """Warnings become notes, and a regressor's failure an error with status 1."""

    def main(arguments: Namespace) -> int:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: note(str(message))
            try:
                command(arguments)
            except RegressorError as error:
                say(f"error: {error}")
                return 1
        return 0

    return main


def note(text: str) -> None:
    say(f"note: {text}")


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)
