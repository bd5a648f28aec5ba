"""Turning what can go wrong in a worker into a status and a reason."""

import shlex
import sys
import traceback
from pathlib import Path

from bench.contracts import InputError
from bench.protocol.outcomes import Failure, PluginError, one_line
from bench.protocol.recipes import OWN_ENVIRONMENT_MARK


def as_failure(error: BaseException) -> Failure:
    match error:
        case PluginError():
            return Failure(error.status, str(error))
        case InputError():
            return Failure("error", str(error), bad_input=True)
        case ModuleNotFoundError(name=str(name)) if "." not in name:
            advice = f"try `pip install {shlex.quote(name)}`"
            if Path(sys.prefix, OWN_ENVIRONMENT_MARK).exists():
                advice = "add its package to `requires`"
            return Failure("skipped", f"needs {name}, which is not installed; {advice}")
    traceback.print_exception(error)
    if isinstance(error, SystemExit):
        return Failure("error", f"called sys.exit({error.code!r})")
    return Failure("memory" if isinstance(error, MemoryError) else "error", one_line(error))
