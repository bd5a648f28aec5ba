"""What the worker that holds a model is asked. It may be in the regressor's own environment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cloudpickle

from bench.contracts import Array, Feature
from bench.protocol.predictive import Predictive
from bench.protocol.recipes import ModelRecipe
from bench.worker.model.training import Trainer
from bench.worker.plugins.loading import modules_from_files
from bench.worker.session import Session, Task


@dataclass(frozen=True)
class HasModel(Task[bool]):
    def perform(self, session: Session) -> bool:
        return session.kept is not None


@dataclass(frozen=True)
class NeedsOwnUnits(Task[bool]):
    """Whether the regressor must see the target as it is."""

    model: ModelRecipe

    def perform(self, session: Session) -> bool:
        session.load(self.model.plugin)
        return Trainer(self.model, random_state=0).needs_own_units


@dataclass(frozen=True)
class Predict(Task[Predictive]):
    """On the regressor's scale."""

    X: Array
    with_spread: bool

    def perform(self, session: Session) -> Predictive:
        assert session.kept is not None
        session.begin("predicting", "seconds")
        if self.with_spread:
            return replace(session.kept.predictive(self.X), density=None)
        return Predictive.gaussian(session.kept.predict(self.X))


@dataclass(frozen=True)
class SendRegressor(Task[bytes]):
    """The kept estimator, pickled."""

    def perform(self, session: Session) -> bytes:
        assert session.kept is not None
        # The caller may hold an earlier version of a file that has been edited since.
        for module in modules_from_files():
            cloudpickle.register_pickle_by_value(module)
        return bytes(cloudpickle.dumps(session.kept.regressor))


@dataclass(frozen=True)
class SaveRegressor(Task[tuple[bytes, str]]):
    """The kept estimator, as a model file holds it; and why any trees in it are no plain arrays."""

    X: Array
    """Rows on which to compare it with any plainer form of itself."""

    def perform(self, session: Session) -> tuple[bytes, str]:
        from bench.tabular.model.saving import save  # skops is slow to load

        return save(session, self.X)


@dataclass(frozen=True)
class OpenRegressor(Task[list[str]]):
    """Keep a saved estimator, unless it holds types that are not trusted. The reply names those."""

    content: bytes
    trusted: tuple[str, ...]
    columns: Sequence[Feature] | None

    def perform(self, session: Session) -> list[str]:
        from bench.tabular.model.saving import restore

        return restore(session, self.content, self.trusted, self.columns)
