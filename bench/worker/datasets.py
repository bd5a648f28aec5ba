"""A worker's side of the data: calling dataset plugins, describing them, and drawing rows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.contracts import Array, Generator, Table
from bench.data import generated
from bench.data.draw import Draw
from bench.data.splits import block_count, first_equal, table_rows
from bench.data.tables import TableArrays, open_arrays
from bench.protocol.arrays import PreparedData, Probes
from bench.protocol.descriptions import GeneratorDescription, Members, Sizes, TableDescription
from bench.protocol.outcomes import PluginError
from bench.protocol.recipes import SIZES, DataRecipe, Job, Split
from bench.protocol.requests import ListMembers, TrySplits
from bench.relevance.probes import decoy_probes, effect_probes
from bench.relevance.truth import true_shares
from bench.support.digests import digest, digest_bytes
from bench.support.files import stamp
from bench.support.seeds import seed_globals, stream
from bench.worker.plugins.loading import keywords, load
from bench.worker.plugins.signatures import parameters
from bench.worker.session import Session

_CURVE_REPEATS = 6
"""Where there are verdicts on features, this many repeats show how far their curves scatter."""
_FEW_ROWS = 2000
"""So few training rows are always predicted too, in case a later metric asks."""

_last: list[Draw] = []
_truths: dict[str, Array] = {}


def list_members(session: Session, request: ListMembers) -> Members:
    members = session.load(request.plugin).members(**keywords(request.params))
    params = {str(label): dict(own) for label, own in members.items()}
    return Members(params, stamps=None)  # they may come from any file, or from a server


def read_dataset(session: Session, recipe: DataRecipe) -> Generator | Table:
    session.load(recipe.plugin)
    session.begin("reading the data", "reading_seconds")
    seed_globals(recipe.seed, 0, "dataset")
    return _call_dataset(recipe, repeat=0)


def describe_generator(found: Generator) -> GeneratorDescription:
    names = generated.feature_names(found, generated.input_count(found) + found.irrelevant)
    fixed, is_linear = found.sample is not None, found.weights is not None
    return GeneratorDescription(names, found.n, found.n_test, fixed, is_linear)


def try_splits(session: Session, request: TrySplits) -> Sizes:
    session.begin("splitting the data", "reading_seconds")
    table = open_arrays(request.data.table)
    rows = table.rows_to_split(split := request.data.split)
    blocks = block_count(rows, split) if split.in_order and split.test_rows is None else None
    repeats = split.folds if split.kind == "kfold" else blocks or 1
    (train, test), *_ = (table_rows(rows, request.data, repeat) for repeat in range(repeats))
    copies = 0
    if split.test_rows is not None:  # any other split keeps copies on one side
        first = first_equal(np.column_stack([table.settings, table.y]))
        copies = int(np.isin(first[test], first[train]).sum())
    return Sizes(len(train), len(test), copies, blocks)


def describe_table(
    table: Table, arrays: TableArrays, notes: Sequence[str], folder: Path
) -> TableDescription:
    """It saves the `arrays` in `folder`."""
    assert table.target is not None
    every_target = np.asarray(table.target.values, float)  # suspects too, set aside or not
    file = folder / f"{arrays.digest}.npz"
    arrays.save(file)
    stamps = None
    if table.sources is not None:
        stamps = {str(Path(path).absolute()): stamp(path) for path in (*table.sources, str(file))}
    return TableDescription(
        file=str(file),
        features=[feature.name for feature in arrays.features],
        levels=[len(feature.levels or ()) or None for feature in arrays.features],
        related=arrays.related,
        target=str(table.target.name),
        family=digest_bytes(every_target[~np.isnan(every_target)].tobytes())[:8],
        target_range=(float(arrays.y.min()), float(arrays.y.max())),
        rows=len(arrays.y),
        rows_read=len(table.target.values),
        has_groups=table.groups is not None,
        has_times=table.times is not None,
        settings=len(np.unique(arrays.settings)),
        settings_stay_whole=arrays.keeps_settings_whole(Split()),
        settings_stay_whole_in_time=arrays.keeps_settings_whole(Split("time")),
        clusters=len(np.unique(arrays.rows.units)),
        sources=[str(Path(path).absolute()) for path in table.sources or ()],
        units={str(c.name): c.unit for c in (*table.features, table.target) if c.unit},
        notes=notes,
        test_rows=[tuple(sorted(map(int, rows))) for rows in table.test_rows],
        stamps=stamps,
    )


def draw_for(session: Session, job: Job) -> Draw:
    """Cells come ordered by their data, so the last draw is the only one worth keeping."""
    if not (_last and _last[0].repeat == job.repeat and _last[0].recipe.is_same(job.data)):
        _last.clear()
        session.verify_measuring_code(job.measuring_code)
        if not job.data.table:
            session.load(job.data.plugin)
        session.begin("preparing data", "setup_seconds")
        seed_globals(job.data.seed, job.repeat, "dataset")
        source = (
            open_arrays(job.data.table) if job.data.table else _call_dataset(job.data, job.repeat)
        )
        assert not isinstance(source, Table)
        _last.append(Draw(source, job.data, job.repeat))
    return _last[0]


def truth_of(draw: Draw) -> Array | None:
    """Each input's true share. It is computed once, unless the function itself is drawn anew."""
    if (generator := draw.generator) is None:
        return None
    if generator.relevance is not None or "rng" in parameters(load(draw.recipe.plugin)):
        return true_shares(generator)
    if (key := digest(repr(draw.recipe.plugin), draw.recipe.params)) not in _truths:
        _truths[key] = true_shares(generator)
    return _truths[key]


def prepared_data(session: Session, job: Job) -> PreparedData:
    for metric in job.metrics:  # now, since loading takes all that is in memory as permanent
        session.load(metric)
    draw = draw_for(session, job)
    prepared, line = draw.prepared_as(job.model.inputs), draw.line() if job.drawn else None
    with_effects = job.data.judged or "effect" in job.extras
    with_responses = job.drawn or (job.data.judged and job.repeat < _CURVE_REPEATS)
    probes = Probes(
        training_rows="train_mean" in job.extras or len(prepared.X) <= _FEW_ROWS,
        effects=effect_probes(draw, prepared, with_responses) if with_effects else None,
        decoys=decoy_probes(draw, prepared) if job.data.judged else None,
        drawn=job.drawn,
        line=None if line is None else prepared.encoder.encode(line),
    )
    X_test = prepared.encoder.encode(draw.raw.X_test)
    return PreparedData(draw.training_set(job.model.inputs), X_test, draw.raw.y_test, probes)


def _call_dataset(recipe: DataRecipe, repeat: int) -> Generator | Table:
    function = load(recipe.plugin)
    accepted = parameters(function)
    params = {k: v for k, v in keywords(recipe.params).items() if k in accepted or k not in SIZES}
    if "rng" in accepted:
        params["rng"] = stream(recipe.seed, repeat, "dataset")
    dataset = function(**params)
    if isinstance(dataset, Table):
        return dataset
    if not isinstance(dataset, Generator):
        raise PluginError(
            f"the dataset gave a {type(dataset).__name__}, not a Generator or a Table"
        )
    return replace(
        dataset, **{name: recipe.params[name] for name in SIZES if name in recipe.params}
    )
