"""`check`: does a regressor keep the contract?"""

from argparse import Namespace

from bench.authoring.checking import check_regressor
from bench.protocol.outcomes import Failure
from bench.suite.registry import Registry
from bench.support.messages import counted

_LOG_LINES = 12


def main(arguments: Namespace) -> int:
    plugin, faults = Registry().find("regressor", arguments.regressor), 0
    for check, outcome in check_regressor(plugin):
        if isinstance(outcome, Failure):
            faults += 1
            print(f"FAIL  {check.title}\n      {outcome.reason}\n      Fix: {check.fix}.")
            for line in outcome.log.splitlines()[-_LOG_LINES:]:
                print(f"      | {line}")
        elif outcome:
            print(f"n/a   {check.title}:\n      {outcome}")
        else:
            print(f"ok    {check.title}")
    print(f"\n{plugin.name} " + (f"has {counted(faults, 'fault')}." if faults else "passes."))
    return int(faults > 0)
