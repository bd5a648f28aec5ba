"""What a worker says of its environment and of a plugin, before a run."""

import inspect
import platform
from importlib import import_module
from typing import Any

from threadpoolctl import threadpool_info

from bench.contracts import NEEDS, InputError, Metric, MetricInfo
from bench.protocol.descriptions import (
    BadValue,
    HomeDescription,
    MetricDescription,
    Parameter,
    PluginDescription,
    ValuesChecked,
)
from bench.protocol.outcomes import PluginError
from bench.protocol.recipes import ModelRecipe, Plugin
from bench.protocol.requests import CheckValues
from bench.support.messages import unknown
from bench.worker.plugins.building import constructor
from bench.worker.plugins.fingerprint import fingerprint, fitting_digest, measuring_fingerprint
from bench.worker.plugins.loading import is_instance, keywords
from bench.worker.plugins.signatures import annotation, parameters, spell, type_problem
from bench.worker.session import Session

_WHAT_IT_TAKES = {
    "regressor": "it needs the methods fit and predict",
    "dataset": "it must be a function that returns a Generator or a Table",
    "metric": "it must be a function under @bench.contracts.metric(...)",
}


def describe_home() -> HomeDescription:
    import_module("scipy.linalg")  # SciPy has a BLAS of its own
    blas = [{k: v for k, v in pool.items() if k != "filepath"} for pool in threadpool_info()]
    found = measuring_fingerprint()
    return HomeDescription(
        platform.python_version(),
        platform.platform(),
        sorted(blas, key=str),
        found.code,
        fitting_digest(),
        stamps=found.stamps,
    )


def describe_plugin(session: Session, plugin: Plugin) -> PluginDescription:
    target, found = _load_as_its_kind(session, plugin), fingerprint(plugin)
    return PluginDescription(
        found.code,
        inspect.getdoc(target) or "",
        _parameters(target),
        has_members=plugin.kind == "dataset" and hasattr(target, "members"),
        inputs="frame" if getattr(target, "inputs", None) == "frame" else "array",
        stamps=found.stamps,
    )


def describe_metric(session: Session, plugin: Plugin) -> MetricDescription:
    metric: Metric = _load_as_its_kind(session, plugin)
    if strange := [need for need in metric.needs if need not in NEEDS]:
        raise PluginError(unknown("need", strange[0], NEEDS))
    if metric.best not in ("low", "high") and type(metric.best) not in (int, float):
        raise PluginError(f'best must be "low", "high" or a number, not {metric.best!r}')
    doc, found = inspect.getdoc(metric.function) or "", fingerprint(plugin)
    summary = " ".join(doc.partition("\n\n")[0].split())
    info = MetricInfo(
        best=metric.best,
        ranked=bool(metric.ranked),
        needs=list(metric.needs),
        bounds=metric.bounds,
        margin=metric.margin,
        summary=summary,
        root=bool(metric.root),
    )
    if not plugin.provider:
        info["definition"] = found.code.sources
    return MetricDescription(found.code, doc, info, stamps=found.stamps)


def check_values(session: Session, request: CheckValues) -> ValuesChecked:
    target = session.load(request.plugin)
    for index, trial in enumerate(request.trials):
        for name, value in keywords(trial).items():
            expected = annotation(type(target) if is_instance(target) else target, name)
            if problem := type_problem(value, expected):
                return ValuesChecked(BadValue(index, name, problem))
        if hasattr(target, "_parameter_constraints"):  # scikit-learn's way to declare them
            regressor = constructor(ModelRecipe(request.plugin, request.params), 0, trial)()
            try:
                regressor._validate_params()
            except (TypeError, ValueError) as error:
                name = next((name for name in trial if f"'{name}'" in str(error)), "")
                return ValuesChecked(BadValue(index, name, str(error)))
    return ValuesChecked()


def _load_as_its_kind(session: Session, plugin: Plugin) -> Any:
    target = session.load(plugin)
    if isinstance(target, Metric) != (plugin.kind == "metric") or not _could_be(plugin, target):
        problem = f"{plugin.name} is not a {plugin.kind}: {_WHAT_IT_TAKES[plugin.kind]}"
        raise PluginError(problem) if plugin.provider else InputError(problem)
    return target


def _could_be(plugin: Plugin, target: object) -> bool:
    if plugin.kind == "regressor" and not inspect.isfunction(target):
        # A meta-estimator may hide its `predict` until it has been fitted.
        predicts = hasattr(target, "predict") or inspect.getattr_static(target, "predict", None)
        return hasattr(target, "fit") and bool(predicts)
    return callable(target)


def _parameters(target: Any) -> dict[str, Parameter]:
    if is_instance(target):
        names = target.get_params() if hasattr(target, "get_params") else vars(target)
        return dict.fromkeys(names, Parameter())
    described = {}
    for name, parameter in parameters(target).items():
        expected, has_default = annotation(target, name), parameter.default is not parameter.empty
        described[name] = Parameter(
            type="" if expected is Any else spell(expected),
            default=repr(parameter.default) if has_default else "",
            required=not has_default and name not in ("**", "rng", "random_state"),
        )
    return described
