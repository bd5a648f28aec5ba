"""The parent of one worker. It runs no plugin code, so it can always clean up.

It ends the worker and all that the worker started once its lifeline, a socket to the
supervisor, closes. That happens when the supervisor asks, and also when the supervisor dies. Its
last word down the lifeline is how the worker ended.
"""

import ctypes
import gc
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress

_DIE_WITH_PARENT, _ADOPT_ORPHANS = 1, 36  # prctl(2): PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER
_AS_WORKER = "--worker"


def main(channel: int, lifeline: int, stages: int) -> None:
    _prctl(_ADOPT_ORPHANS, 1)
    os.set_inheritable(lifeline, False)
    # A new program, not a fork: on macOS, urllib is unsafe in a process that was only forked.
    command = [sys.executable, *sys.orig_argv[1:], _AS_WORKER]
    worker = os.posix_spawn(sys.executable, command, os.environ, setpgroup=0)
    os.close(channel)
    threading.Thread(target=_kill_on_close, args=(lifeline, worker), daemon=True).start()
    _, status = os.waitpid(worker, 0)
    _kill_descendants(worker)
    with suppress(ConnectionError):
        os.write(lifeline, b"%d" % os.waitstatus_to_exitcode(status))
    os._exit(0)


def _become_worker(channel: int, stages: int) -> None:
    try:
        _prctl(_DIE_WITH_PARENT, signal.SIGKILL)
        _prctl(_ADOPT_ORPHANS, 1)
        gc.disable()  # until the session has settled: imports make no garbage
        from bench.worker.serve import serve  # not at the top, or the guardian would load NumPy

        serve(channel, stages)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _kill_on_close(lifeline: int, worker: int) -> None:
    with suppress(ConnectionError):
        os.read(lifeline, 1)
    with suppress(ProcessLookupError):
        os.kill(worker, signal.SIGKILL)


def _kill_descendants(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                import psutil  # seldom needed, and at the top it would delay every worker's start

                # One that left the group lives on, and has been adopted by this process.
                for stray in psutil.Process().children(recursive=True):
                    with suppress(psutil.Error):
                        stray.kill()
                os.wait()


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


if __name__ == "__main__":
    channel, lifeline, stages = map(int, sys.argv[1:4])
    if _AS_WORKER in sys.argv:
        _become_worker(channel, stages)
    else:
        main(channel, lifeline, stages)
