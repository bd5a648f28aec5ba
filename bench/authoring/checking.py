"""Whether a regressor keeps the contract, and how to mend it where it does not."""

from collections.abc import Iterator
from dataclasses import dataclass

from bench.authoring.inspecting import inspecting
from bench.execute.catalog import INSPECTION_LIMITS
from bench.protocol.descriptions import PluginDescription
from bench.protocol.outcomes import Failure
from bench.protocol.recipes import ModelRecipe, Plugin
from bench.protocol.requests import CheckName, RunCheck


@dataclass(frozen=True)
class Check:
    title: str
    fix: str


LOADS = Check("loads", "make its module import without an error")
CHECKS: dict[CheckName, Check] = {
    "shapes": Check(
        "fits, and predicts one finite value a row",
        "give every parameter a default, and return an array of shape (len(X),) from predict",
    ),
    "seed": Check(
        "gives the same answer under the same seed",
        "take a `random_state` keyword, and draw only from np.random.default_rng(random_state)",
    ),
    "inputs": Check(
        "leaves its inputs untouched",
        "work on a copy: write `X = X - mean`, not `X -= mean`",
    ),
    "rows": Check(
        "predicts each row by itself",
        "use only what fit learned: no statistics of the rows being predicted, and no random draws",
    ),
    "deviation": Check(
        "gives a new observation's standard deviation",
        "with return_std=True, return (mean, np.sqrt(model variance + noise variance))",
    ),
    "quantiles": Check(
        "gives a new observation's quantiles, which never cross",
        "return rows × levels, noise included, and apply np.sort(quantiles, axis=1) if need be",
    ),
    "distribution": Check(
        "gives a new observation's distribution",
        "return an object such as scipy.stats.norm(mean, std), whose ppf and logpdf agree",
    ),
    "relevance": Check(
        "states its relevance for each feature",
        "make relevance_ and support_ vectors with one finite value for each column of X",
    ),
}


def check_regressor(plugin: Plugin) -> Iterator[tuple[Check, str | Failure]]:
    """Each check as it ends, with its failure, or else with why it does not apply, or ""."""
    with inspecting(plugin, may_install=True) as inspection:
        if isinstance(inspection.description, Failure):
            yield LOADS, inspection.description
            return
        assert isinstance(inspection.description, PluginDescription)
        inputs = inspection.description.inputs
        model = ModelRecipe(plugin, environment=inspection.environment, inputs=inputs)
        for name, check in CHECKS.items():
            outcome = inspection.lane.ask(
                RunCheck(model, name), model.environment, INSPECTION_LIMITS
            )
            yield check, outcome
            if name == "shapes" and isinstance(outcome, Failure):
                return  # the other checks all need predictions
