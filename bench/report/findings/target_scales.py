"""On which scale each target was modelled, and why."""

from collections import Counter

from bench.analysis.columns import is_ok
from bench.report import text
from bench.report.view import View

_SHAPES = {"sqrt": "it is skewed", "log": "it is skewed", "logit": "it is a share"}


def scales_used(view: View) -> list[tuple[str, str]]:
    """A sentence, with its label, for each dataset that some repeat modelled on a curve."""
    results, said = view.run.results, []
    asked = {
        label: setting
        for label, about in view.info.datasets.items()
        if (setting := view.info.suite.datasets[about.block].target_scale) not in (None, "plain")
    }
    scored = results[results["dataset"].isin(asked) & is_ok(results)]
    # A regressor that needs the target as it is has "plain", whatever the others saw.
    scored = scored.sort_values("target_scale", key=lambda kinds: kinds == "plain")
    for label, draws in scored.drop_duplicates(["dataset", "point", "repeat"]).groupby("dataset"):
        target = text.name(view.info.datasets[str(label)].target)
        kinds = Counter(draws["target_scale"])
        if kinds.keys() & text.CURVES:
            sentence = _sentence(target, kinds, was_chosen=asked[str(label)] == "auto")
            said.append((sentence, str(label)))
    return said


def _sentence(target: str, kinds: Counter[str], was_chosen: bool) -> str:
    curved = [(kind, count) for kind, count in kinds.most_common() if kind in text.CURVES]
    if len(kinds) == 1:
        how = f"the {text.CURVES[curved[0][0]]} of {target}"
    else:
        each = [f"its {text.CURVES[kind]} in {count}" for kind, count in curved]
        how = f"{target} by {' and '.join(each)} of {kinds.total()} repeats"
    units = f"errors and predictions are still in the units of {target}"
    if not was_chosen:
        return f"Modelled {how}, as the suite asks; {units}."
    return (
        f"Modelled {how}, since {_SHAPES[curved[0][0]]} and the training rows were predicted "
        f'better so; {units} (`target_scale = "plain"` in the suite refuses this).'
    )
