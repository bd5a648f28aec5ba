"""The command line: it parses, calls the Python API and prints."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from bench.cli.arguments import parser
from bench.contracts import InputError


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as a batch system stops a job
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    gc.set_threshold(50_000)  # or it walks pandas and SciPy again and again as they are imported
    status = execute(sys.argv[1:])
    gc.freeze()  # or the interpreter ends by collecting all of pandas, a tenth of a cached run
    sys.exit(status)


def execute(words: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    arguments = parser().parse_args(words)
    arguments.words = words
    try:
        # Only this command's module, so that `--help` and `list` load no pandas.
        command = import_module(f"bench.cli.{arguments.command.replace('-', '_')}")
        status: int = command.main(arguments)
        sys.stdout.flush()
        return status
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # `| head` has read enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interruption:
        print(f"Interrupted{': ' if interruption.args else ''}{interruption}", file=sys.stderr)
        return 130
