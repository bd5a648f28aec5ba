"""What a worker tells the supervisor before a run. Each public function answers one request."""

import inspect
import platform
from pathlib import Path
from typing import Any

from bench.contracts import NEEDS, Generator, InputError, Metric
from bench.support.digests import digest_bytes, stamp
from bench.jobs import Entrant, Params, Plugin, Record, Source
from bench.measure import generated
from bench.measure.data import table_rows
from bench.measure.fingerprint import Fingerprint, fingerprint, measuring_fingerprint
from bench.measure.loading import Failure, keywords
from bench.measure.model import constructor, is_instance
from bench.measure.seeds import seed_globals
from bench.measure.session import Session
from bench.measure.signatures import annotation, parameters, spell, type_problem
from bench.support.messages import unknown


def environment(session: Session) -> Record:
    import scipy.linalg  # noqa: F401 (SciPy has a BLAS of its own)
    from threadpoolctl import threadpool_info

    blas = [{k: v for k, v in pool.items() if k != "filepath"} for pool in threadpool_info()]
    blas.sort(key=str)
    versions = {"python": platform.python_version(), "platform": platform.platform(), "blas": blas}
    return versions | _code(measuring_fingerprint())


def plugin(session: Session, plugin: Plugin) -> Record:
    target = session.load(plugin)
    found = fingerprint(plugin)
    if isinstance(target, Metric) != (plugin.kind == "metric") or not _could_be(plugin, target):
        problem = f"{plugin.name} is not a {plugin.kind}: {_REQUIREMENTS[plugin.kind]}"
        raise Failure(problem) if plugin.provider else InputError(problem)
    if isinstance(target, Metric):
        if strange := [need for need in target.needs if need not in NEEDS]:
            raise Failure(unknown("need", strange[0], NEEDS))
        if target.best not in ("low", "high") and type(target.best) not in (int, float):
            raise Failure(f'best must be "low", "high" or a number, not {target.best!r}')
        facts: Record = {"best": target.best, "ranked": target.ranked, "needs": target.needs}
        target = target.function
    else:
        facts = {"parameters": _parameters(target)}
    return facts | {"doc": inspect.getdoc(target) or ""} | _code(found)


def values(session: Session, plugin: Plugin, params: Params, trials: list[Params]) -> Record:
    """The first of `trials`, each laid over `params`, that has a wrong type or value."""
    target = session.load(plugin)
    for index, trial in enumerate(trials):
        for name, value in keywords(trial).items():
            expected = annotation(type(target) if is_instance(target) else target, name)
            if problem := type_problem(value, expected):
                return {"trial": index, "name": name, "problem": problem, "stamps": {}}
        if hasattr(target, "_parameter_constraints"):  # scikit-learn's way to declare them
            regressor = constructor(Entrant(plugin, params), 0, trial)()
            try:
                regressor._validate_params()
            except (TypeError, ValueError) as error:
                name = next((name for name in trial if f"'{name}'" in str(error)), "")
                return {"trial": index, "name": name, "problem": str(error), "stamps": {}}
    return {"stamps": {}}


def dataset(session: Session, source: Source, tables: str) -> Record:
    """A generator's sizes, or a table, which is read and stored in the folder `tables`."""
    session.load(source.plugin)
    session.begin("reading the data", "reading_seconds")
    seed_globals(source.seed, 0, "dataset")
    found = generated.call_dataset(source, repeat=0)
    if isinstance(found, Generator):
        names = generated.feature_names(found, generated.input_count(found) + found.irrelevant)
        sizes = {"n": found.n, "n_test": found.n_test, "fixed": found.sample is not None}
        return {"kind": "generator", "features": names, "target": "y", "stamps": {}, **sizes}
    from bench.measure.tables import to_arrays

    arrays, notes = to_arrays(found)
    assert found.target is not None
    file = Path(tables, f"{arrays.digest}.npz")
    arrays.save(file)
    described = {
        "kind": "table",
        "file": str(file),
        "features": [feature.name for feature in arrays.features],
        "target": found.target.name,
        "levels": [len(feature.levels or ()) or None for feature in arrays.features],
        "related": arrays.related,
        "rows": len(arrays.y),
        "rows_read": len(found.target.values),
        "has_times": found.times is not None,
        "grouped": found.groups is not None,
        "family": digest_bytes(arrays.y.tobytes())[:8],
        "notes": notes,
    }
    if found.sources is not None:
        paths = [str(Path(path).absolute()) for path in (*found.sources, str(file))]
        described["stamps"] = {path: stamp(path) for path in paths}
    return described


def split(session: Session, source: Source, repeats: int) -> Record:
    """The sizes of a table's first split, once the first `repeats` have proved possible."""
    session.begin("splitting the data", "reading_seconds")
    sizes = [tuple(map(len, table_rows(source, repeat))) for repeat in range(repeats)]
    return {"n": sizes[0][0], "n_test": sizes[0][1], "stamps": {}}


_REQUIREMENTS = {
    "regressor": "it needs the methods fit and predict",
    "dataset": "it must be a function that returns a Generator or a Table",
    "metric": "it must be a function under @bench.contracts.metric(...)",
}


def _could_be(plugin: Plugin, target: object) -> bool:
    if plugin.kind == "regressor" and not inspect.isfunction(target):
        return hasattr(target, "fit") and hasattr(target, "predict")
    return callable(target)


def _parameters(target: Any) -> dict[str, Record]:
    if is_instance(target):
        names = target.get_params() if hasattr(target, "get_params") else vars(target)
        return {name: {"type": "", "default": "", "required": False} for name in names}
    described = {}
    for name, parameter in parameters(target).items():
        expected, has_default = annotation(target, name), parameter.default is not parameter.empty
        described[name] = {
            "type": "" if expected is Any else spell(expected),
            "default": repr(parameter.default) if has_default else "",
            "required": not has_default and name not in ("**", "rng", "random_state"),
        }
    return described


def _code(found: Fingerprint) -> Record:
    versions = {name: library.version for name, library in found.libraries.items()}
    return {"code": found.code, "libraries": versions, "stamps": found.stamps}
