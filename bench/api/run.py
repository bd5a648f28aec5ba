"""The `Run` that `bench.run` and `bench.load` return."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from bench.results.folder import RunFolder

if TYPE_CHECKING:
    from bench.tabular.model.pipeline import Pipeline


@dataclass(frozen=True, eq=False, repr=False)
class Run(RunFolder):
    """A run's results, each read or computed when first used, and the models that it can fit."""

    objects: Mapping[str, bytes] = field(default_factory=dict)
    """The estimator objects that took part, which no folder holds."""

    def fit_best(self, regressor: str | None = None, dataset: str | None = None) -> "Pipeline":
        """The recommended regressor, or the one with this label, fitted on all of the table."""
        # Not at the top, where every run would wait for them.
        from bench.tabular.model.fitting import fit_pipeline
        from bench.tabular.model.refitting import Chosen

        return fit_pipeline(Chosen.of(self, self.objects, regressor, dataset))
