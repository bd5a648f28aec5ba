"""One colour and one marker for each regressor, the same in every figure and table."""

from collections.abc import Sequence
from dataclasses import dataclass

# Okabe and Ito's colours, then Paul Tol's, leaving out those too pale for a line on white.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#332288", "#999933"),
    *("#882255", "#44aa99", "#117733", "#aa4499", "#cc6677", "#004488", "#997700", "#6699cc"),
    *("#663333", "#ee8866", "#225555", "#777777"),
)
# No twenty colours stay apart for every eye, so the markers differ too. Their number shares no
# factor with that of the colours, so that a pair takes long to recur.
_MARKERS = "os^DvP<X>*p"


@dataclass(frozen=True)
class Appearance:
    colour: str
    marker: str


class Palette:
    def __init__(self, regressors: Sequence[str]) -> None:
        self._places = {label: place for place, label in enumerate(regressors)}

    def __getitem__(self, regressor: str) -> Appearance:
        place = self._places[regressor]
        return Appearance(_COLOURS[place % len(_COLOURS)], _MARKERS[place % len(_MARKERS)])
