"""`check`: does a regressor keep the contract?"""

from argparse import Namespace
from contextlib import closing
from pathlib import Path

from bench.contracts import InputError
from bench.execute.process import Worker
from bench.jobs import PATIENT, Record
from bench.support.messages import counted
from bench.registry import Registry


def main(arguments: Namespace) -> int:
    plugin, faults = Registry().find("regressor", arguments.regressor), 0
    with closing(Worker(1, Path.cwd())) as worker:
        loaded = worker.call("bench.measure.describing:plugin", (plugin,), PATIENT)
        if loaded.get("bad_input"):
            raise InputError(loaded["reason"])
        if "status" in loaded:
            _print_fault("loads", loaded, "make its module import without an error")
            return 1
        for index, check in enumerate(
            worker.call("bench.kit.checks:titles", (), PATIENT)["checks"]
        ):
            outcome = worker.call("bench.kit.checks:run", (plugin, index), PATIENT)
            if outcome["status"] == "ok" and outcome["reason"]:
                print(f"n/a   {check['title']}:\n      {outcome['reason']}")
            elif outcome["status"] == "ok":
                print(f"ok    {check['title']}")
            else:
                faults += 1
                _print_fault(check["title"], outcome, check["fix"])
                if index == 0:  # the other checks all need predictions
                    break
    print(f"\n{plugin.name} " + (f"has {counted(faults, 'fault')}." if faults else "passes."))
    return int(faults > 0)


def _print_fault(title: str, outcome: Record, fix: str) -> None:
    print(f"FAIL  {title}\n      {outcome['reason']}\n      Fix: {fix}.")
    for line in outcome.get("log", "").splitlines()[-12:]:
        print(f"      | {line}")
