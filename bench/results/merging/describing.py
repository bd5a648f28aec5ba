"""A merged run's run.json, with all that its reader must be told."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from bench.analysis.columns import PROBLEM, Metrics, is_ok
from bench.plan.blocks import spell_value
from bench.results.info import Axes, DatasetInfo, RegressorInfo, RunInfo, SourceInfo
from bench.results.merging.published import Published
from bench.results.merging.sources import Source, name_of, place_name, some
from bench.suite.readers import PATH
from bench.suite.schema import Block, DatasetBlock, RegressorBlock, Settings
from bench.support.digests import digest
from bench.support.messages import counted

B = TypeVar("B", bound=Block)


def merged_info(
    paths: Sequence[Path],
    runs: Sequence[Source],
    files: Sequence[Published],
    cells: pd.DataFrame,
    metrics: Metrics,
    axes: Axes,
    notes: Sequence[str],
) -> RunInfo:
    """What one run has only one of, such as `environment`, is the first's; `sources` has all."""
    infos = [run.info for run in runs]
    origins = [origin for run in runs for origin in run.origins]
    origins += [SourceInfo(name=file.name, notes=file.notes) for file in files]
    sources = list({origin.name: origin for origin in origins}.values())
    datasets, dataset_blocks = _datasets(runs)
    regressors, regressor_blocks = _regressors(runs, files)
    code = defaultdict(set)
    for info in infos:
        for name, digests in info.code.items():
            code[name].update(digests.split())
    names = [f"./{name}" if name.startswith("-") else name for name in map(name_of, paths)]
    return RunInfo(
        name=some((info.name for info in infos), 2),
        base=".",
        command=shlex.join(["python", "-m", "bench", "merge", *names]),
        started=min(info.started for info in infos),
        cells=len(cells),
        jobs=max(info.jobs for info in infos),
        scheduler=None,
        threads=sorted({count for info in infos for count in info.threads}),
        metrics=dict(metrics),
        axes=axes,
        environment=infos[0].environment,
        code={name: " ".join(sorted(digests)) for name, digests in code.items()},
        datasets=datasets,
        regressors=regressors,
        notes=[*_inherited(sources), *_conditions(sources), *notes],
        remarks=list(dict.fromkeys(remark for source in sources for remark in source.remarks)),
        sources=sources,
        suite=_suite(infos, dataset_blocks, regressor_blocks),
        identity=digest("merge", names),
    )


def _datasets(runs: Sequence[Source]) -> tuple[dict[str, DatasetInfo], list[DatasetBlock]]:
    """Each as the first run that could read it has it."""
    holders: dict[str, Source] = {}
    for run in runs:
        for label, about in run.info.datasets.items():
            if label not in holders or (
                about.kind and not holders[label].info.datasets[label].kind
            ):
                holders[label] = run
    datasets, blocks = {}, _Blocks[DatasetBlock]()
    for label, run in holders.items():
        about, suite = run.info.datasets[label], run.info.suite
        block = suite.datasets[about.block]
        own = {"repeats": block.repeats or suite.repeats, "regressors": None}
        update = {
            "block": blocks.place(block, **own, params=_without_folder(block.params)),
            "params": _without_folder(about.params),
            "seed": suite.seed if about.seed is None else about.seed,
            "code": run.code_of(block, about.code),
        }
        datasets[label] = about.model_copy(update=update)
    return datasets, blocks.distinct


def _regressors(
    runs: Sequence[Source], files: Sequence[Published]
) -> tuple[dict[str, RegressorInfo], list[RegressorBlock]]:
    """Each as the first run that could load it has it."""
    found: dict[str, tuple[RegressorInfo, RegressorBlock]] = {}
    for run in runs:
        for label, about in run.info.regressors.items():
            block = run.info.suite.regressors[about.block]
            code = run.code_of(block, about.code)
            if label not in found or (code and not found[label][0].code):
                found[label] = about.model_copy(update={"code": code}), block
    for file in files:
        about = RegressorInfo(block=0, params={}, code="", published_in=Path(file.name).name)
        for label in file.cells["regressor"].unique():
            found[label] = about, RegressorBlock(use="published", label=label)
    blocks = _Blocks[RegressorBlock]()
    regressors = {
        label: about.model_copy(update={"block": blocks.place(block)})
        for label, (about, block) in found.items()
    }
    return regressors, blocks.distinct


class _Blocks(dict[str, tuple[int, B]]):
    """Those of the merged suite. The labels of one grid share theirs."""

    def place(self, block: B, **update: object) -> int:
        use = Path(block.use).name if Path(block.use).is_absolute() else block.use
        block = block.model_copy(update={"use": use, **update})
        return self.setdefault(block.model_dump_json(), (len(self), block))[0]

    @property
    def distinct(self) -> list[B]:
        return [block for _, block in self.values()]


def _without_folder(params: Mapping[str, Any]) -> dict[str, Any]:
    """A table is known by its content, and a merged run never reads it."""
    is_local = isinstance(path := params.get(PATH), str) and Path(path).is_absolute()
    return {**params, PATH: Path(str(path)).name} if is_local else dict(params)


def _suite(
    infos: Sequence[RunInfo], datasets: list[DatasetBlock], regressors: list[RegressorBlock]
) -> Settings:
    suites = [info.suite for info in infos]
    uses = (use for info in infos for use in info.suite.metrics or info.metrics)
    named = {use.rpartition(":")[2]: Path(use).name for use in uses}
    update = {
        "description": _shared(suite.description for suite in suites),
        "baseline": next(filter(None, (suite.baseline for suite in suites)), None),
        "metrics": list(named.values()) if any(suite.metrics for suite in suites) else None,
        "floor": any(suite.floor for suite in suites),
        "datasets": datasets,
        "regressors": regressors,
    }
    return suites[0].model_copy(update=update)


def _shared(values: Iterable[str | None]) -> str | None:
    first, *others = set(values)
    return None if others else first


def _inherited(sources: Sequence[SourceInfo]) -> Iterator[str]:
    names = defaultdict(list)
    for source in sources:
        for note in source.notes:
            names[note].append(source.name)
    return (f"{some(own)}: {note}" for note, own in names.items())


def _conditions(sources: Sequence[SourceInfo]) -> Iterator[str]:
    firsts: dict[str, dict[str, str]] = defaultdict(dict)
    for source in sources:
        for key, value in source.conditions.items():
            spelled = "not set" if value is None else spell_value(value)
            firsts[key].setdefault(spelled, source.name)
    differences = [
        f"{key} ({some(f'{value} in {name}' for value, name in own.items())})"
        for key, own in firsts.items()
        if len(own) > 1
    ]
    if differences:
        yield f"The merged runs differ in {'; '.join(differences)}."


def finished_info(
    info: RunInfo, runs: Sequence[Source], cells: pd.DataFrame, unscored: pd.DataFrame
) -> RunInfo:
    """Once it is known which scores are lacking. Metrics that all have come first, and so lead."""
    is_run = ~cells["published"]
    gaps = {name: (unscored[name][is_run].any(), unscored[name].any()) for name in info.metrics}
    names = sorted(info.metrics, key=gaps.__getitem__)
    suite = info.suite
    if suite.metrics:
        uses = sorted(suite.metrics, key=lambda use: gaps[use.rpartition(":")[2]])
        suite = suite.model_copy(update={"metrics": uses})
    # A metric in which no cell has a value decides nothing.
    lacking = unscored.loc[is_run, [name for name in names if cells[name].notna().any()]]
    notes, remarks = _on_unscored(info.metrics, cells[is_run], lacking)
    update = {
        "finished": max(str(run.info.finished) for run in runs),
        "metrics": {name: info.metrics[name] for name in names},
        "suite": suite,
        "notes": [*notes, *info.notes, *_on_hardware(cells[is_run])],
        "remarks": [*remarks, *_on_absent(cells, runs), *info.remarks],
    }
    return info.model_copy(update=update)


def _on_unscored(
    metrics: Metrics, cells: pd.DataFrame, lacking: pd.DataFrame
) -> tuple[list[str], list[str]]:
    """A note on what to do, and a remark on what it means for the answer."""
    names = [name for name in metrics if name in lacking and lacking[name].any()]
    if not names:
        return [], []
    own = cells[lacking.any(axis=1)]
    needs = {need for name in names for need in metrics[name]["needs"]}
    refits = "effect" in needs or ("train_mean" in needs and own["n"].max() > 2000)
    cost = "which fits its cells once more" if refits else "which fits nothing that its store has"
    note = (
        f"Scores by {some(names, 8)} are lacking in {some(own['merged_from'])}, and do not follow "
        f"exactly from what a folder keeps. Add them to the suite's `metrics` and run it again, "
        f"{cost}; then merge that run."
    )
    remark = (
        f"Not measured for {some(own['regressor'])}: {some(names)}. That is no failure, but "
        "rankings by such a metric leave the regressor out, or place it last."
    )
    return [note], [remark]


def _on_absent(cells: pd.DataFrame, runs: Sequence[Source]) -> Iterator[str]:
    """But for those that a suite itself kept off a dataset."""
    problems = _problems(cells)
    met = {str(label): set(_problems(own)) for label, own in cells.groupby("regressor", sort=False)}
    for run in runs:
        for _, own in run.cells[~run.cells["published"]].groupby("merged_from"):
            offered = _problems(own)
            for label in own["regressor"].unique():
                met[label].update(offered)
    absent = {label: [p for p in problems if p not in own] for label, own in met.items()}
    if places := [f"{label} on {some(own, 2)}" for label, own in absent.items() if own]:
        more = f"; and {counted(len(places) - 3, 'more regressor')}" if places[3:] else ""
        yield (
            f"No source has {'; '.join(places[:3])}{more}. That is no failure, but rankings "
            "across datasets place an absent regressor last."
        )


def _problems(cells: pd.DataFrame) -> list[str]:
    return [place_name(*problem) for problem in cells[PROBLEM].drop_duplicates().to_numpy()]


def _on_hardware(cells: pd.DataFrame) -> Iterator[str]:
    if len(machines := cells["hardware"][is_ok(cells)].unique()) > 1:
        yield f"Costs are compared only on one kind of machine, and there are {len(machines)} here."
