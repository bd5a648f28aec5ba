"""A fitted regressor to bytes and back, in skops's format, which runs no code on loading."""

import io
import json
import pickle
import warnings
import zipfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import skops.io
from sklearn.exceptions import InconsistentVersionWarning

from bench.contracts import Array, Feature
from bench.protocol.outcomes import PluginError, one_line
from bench.tabular.model.described import migrated, with_descriptions
from bench.tabular.model.forest import Forest, NoPlainForm, as_forest
from bench.worker.bag import Bag
from bench.worker.fitted import Fitted
from bench.worker.plugins.loading import file_modules
from bench.worker.session import Session

_MOVED = {"bench.worker.model.forest": Forest.__module__}
"""The modules that files of format 1 name, and where their classes are now."""


def save(session: Session, X: Array) -> tuple[bytes, str]:
    assert session.kept is not None
    session.begin("saving the model", "seconds")
    regressor, why_not_plain = _with_plain_trees(session.kept, X)
    try:
        # A plugin's file was imported under a made-up name. Elsewhere, model.py is `model`.
        names = {name: Path(str(module.__file__)).stem for name, module in file_modules.items()}
        content = skops.io.dumps(with_descriptions(regressor))
        return _with_modules_renamed(content, names), why_not_plain
    except MemoryError:
        raise
    except Exception as error:  # skops asks each object for its state, which may raise anything
        raise PluginError(one_line(error)) from None


def restore(
    session: Session, content: bytes, trusted: Collection[str], columns: Sequence[Feature] | None
) -> list[str]:
    session.begin("loading the model", "seconds")
    try:
        content = migrated(_with_modules_renamed(content, _MOVED))
        needed = skops.io.get_untrusted_types(data=content)
        if untrusted := [name for name in needed if name not in trusted]:
            return untrusted
        # The caller compares the versions, and tries the model on rows whose answers it knows.
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            session.kept = _as_bag(skops.io.loads(content, trusted=needed), columns)
    except ModuleNotFoundError as error:
        raise PluginError(
            f"it needs the module {error.name!r}, which is neither installed nor in this folder"
        ) from None
    except MemoryError:
        raise
    except Exception as error:
        raise PluginError(one_line(error)) from None
    session.settle()
    return []


def _as_bag(saved: Any, columns: Sequence[Feature] | None) -> Bag:
    return Bag([Fitted(each) for each in (saved if type(saved) is list else [saved])], columns)


class _Simplifier(pickle.Pickler):
    found_trees = False

    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, np.bool_):  # whose name differs between NumPy 1 and 2
            return bool, (bool(part),)
        if (forest := as_forest(part)) is None:
            return NotImplemented
        self.found_trees = True
        return Forest, tuple(vars(forest).values())


def _with_plain_trees(model: Bag, X: Array) -> tuple[Any, str]:
    """A copy with a `Forest` for any trees within it, if that answers as it does; else why not."""
    simplifier = _Simplifier(content := io.BytesIO())
    try:
        simplifier.dump(model.regressor)
        plain = _as_bag(pickle.loads(content.getbuffer()), model.columns)
        same_kind = plain.predictive(X).has_spread == model.predictive(X).has_spread
        if same_kind and np.allclose(plain.predict(X.copy()), model.predict(X.copy()), 1e-9, 1e-12):
            return plain.regressor, ""
    except NoPlainForm as reason:
        return model.regressor, str(reason)
    except Exception:  # it may ask its trees for anything
        pass
    return (
        model.regressor,
        "it uses more of its trees than their predictions" * simplifier.found_trees,
    )


def _with_modules_renamed(content: bytes, names: Mapping[str, str]) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as old:
        schema = original = old.read("schema.json").decode()
        for name, new_name in names.items():
            schema = schema.replace(json.dumps(name), json.dumps(new_name))
        if schema == original:
            return content
        with zipfile.ZipFile(renamed := io.BytesIO(), "w") as new:
            for member in old.namelist():
                new.writestr(member, schema if member == "schema.json" else old.read(member))
    return renamed.getvalue()
