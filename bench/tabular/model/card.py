"""All that predicting needs to know besides the regressor. A model file holds it as model.json."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, JsonValue

from bench.contracts import Bounds, Feature
from bench.data.encoding import Category, Encoder, Number, encoder_for
from bench.protocol.recipes import Inputs
from bench.protocol.transform import TargetTransform
from bench.tabular.model.gaps import DesignedGap
from bench.worker.calibration import Calibration

_HELD_OUT = {
    "random": "held out at random",
    "group": "of held-out groups",
    "time": "later than those it was fitted to",
    "blocks": "held out in blocks of neighbours",
}


@dataclass(frozen=True, kw_only=True)
class CrossValidation:
    """What it measured, by the run's kind of split."""

    split: Literal["random", "group", "time", "blocks"]
    rows: int
    rmse: float
    """In the target's own units. It is the run's figure, if the run has one."""
    coverage: float | None
    """Of the 95% intervals, on rows that had no part in setting their width."""
    own_coverage: float | None
    """Of the regressor's own intervals, if it has any."""
    least_coverage: float | None = None
    """In a split by time, that of the worst period."""


@dataclass(frozen=True, kw_only=True)
class Card:
    """Its fields, and theirs, are a stored format: add one only with a default, and rename none."""

    # A later release's field may change what the others mean.
    __pydantic_config__ = ConfigDict(extra="forbid")

    label: str
    params: Mapping[str, JsonValue]
    threads: Annotated[int, Field(ge=1)]
    training_rows: int
    target: str
    unit: str
    scale: TargetTransform
    bounds: Bounds
    features: Sequence[Annotated[Number | Category, Field(discriminator="kind")]]
    range_margin: float
    calibration: Calibration
    measured: CrossValidation
    reader: str
    reader_params: Mapping[str, JsonValue]
    versions: Mapping[str, str]
    inputs: Inputs = "array"
    designed_gaps: Sequence[DesignedGap] = ()
    target_range: tuple[float, float] | None = None
    """Of the training rows."""
    left_out: str = ""
    """A sentence on the rows that were set aside, if any were."""

    @property
    def encoder(self) -> Encoder:
        return encoder_for(self.features, self.inputs)

    @property
    def columns(self) -> list[Feature] | None:
        """Of the DataFrame, if the regressor takes one."""
        return [each.feature for each in self.features] if self.inputs == "frame" else None

    def statement(self) -> str:
        """What was measured, in sentences."""
        measured = self.measured
        error = f"{measured.rmse:,.0f}" if measured.rmse >= 100 else f"{measured.rmse:.3g}"
        if self.unit:
            error += f" {self.unit}"
        text = (
            f"On rows {_HELD_OUT[measured.split]}, it was typically off "
            f"by {error} (root mean squared error)"
        )
        if measured.coverage is not None:
            text += f", and its 95% intervals held {measured.coverage:.1%}"
            text += f" of {measured.rows:,} such rows"
            if measured.own_coverage is not None:
                text += f" ({measured.own_coverage:.1%} before calibration)"
            if measured.least_coverage is not None:
                text += (
                    f". In the worst period they held {measured.least_coverage:.0%}, and they "
                    "hold less if later rows change more than these did"
                )
        return f"{text}.{self._spelt_bounds()} {self.left_out}".rstrip()

    def _spelt_bounds(self) -> str:
        least, most = self.bounds
        if least is not None and most is not None:
            return f" Predictions are kept between {least:g} and {most:g}."
        if least is not None:
            return f" Predictions are kept at {least:g} or above."
        return "" if most is None else f" Predictions are kept at {most:g} or below."
