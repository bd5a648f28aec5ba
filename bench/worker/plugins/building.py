"""From a recipe to a fresh, unfitted regressor, whatever its origin."""

import copy
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from bench.protocol.recipes import ModelRecipe, Params
from bench.worker.plugins.loading import is_instance, keywords, load
from bench.worker.plugins.signatures import parameters


def constructor(model: ModelRecipe, random_state: int, chosen: Params) -> Callable[[], Any]:
    """A call that gives a fresh regressor, with all other work done beforehand."""
    target, params = load(model.plugin), keywords({**model.params, **chosen})
    if not is_instance(target):
        if "random_state" in parameters(target):
            params.setdefault("random_state", random_state)
        return partial(target, **params)
    if hasattr(target, "get_params") and (base := sys.modules.get("sklearn.base")):
        target = base.clone(target)  # forgets an earlier fit, which may have seen the test rows
        unseeded = (name for name, value in target.get_params().items() if value is None)
        seeds = {name: random_state for name in unseeded if name.endswith("random_state")}
        target.set_params(**{**seeds, **params})
    elif params:
        target = copy.deepcopy(target)
        vars(target).update(params)
    return partial(copy.deepcopy, target)
