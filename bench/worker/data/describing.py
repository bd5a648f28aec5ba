"""What a worker says of a dataset, before a run."""

from pathlib import Path

import numpy as np

from bench.contracts import Generator, Table
from bench.protocol.descriptions import (
    DataDescription,
    GeneratorDescription,
    Members,
    Sizes,
    TableDescription,
)
from bench.protocol.requests import DescribeData, ListMembers, TrySplits
from bench.support.digests import digest_bytes
from bench.support.files import stamp
from bench.worker.data import generated
from bench.worker.data.advice import advise_split
from bench.worker.data.splits import table_rows
from bench.worker.data.tables import open_arrays, to_arrays
from bench.worker.plugins.loading import keywords
from bench.worker.seeds import seed_globals
from bench.worker.session import Session


def list_members(session: Session, request: ListMembers) -> Members:
    members = session.load(request.plugin).members(**keywords(request.params))
    params = {str(label): dict(own) for label, own in members.items()}
    return Members(params, stamps=None)  # they may come from any file, or from a server


def describe_data(session: Session, request: DescribeData) -> DataDescription:
    session.load(request.data.plugin)
    session.begin("reading the data", "reading_seconds")
    seed_globals(request.data.seed, 0, "dataset")
    found = generated.call_dataset(request.data, repeat=0)
    if isinstance(found, Generator):
        names = generated.feature_names(found, generated.input_count(found) + found.irrelevant)
        return GeneratorDescription(names, found.n, found.n_test, fixed=found.sample is not None)
    return _describe_table(found, Path(request.tables), request.data.screened)


def try_splits(session: Session, request: TrySplits) -> Sizes:
    session.begin("splitting the data", "reading_seconds")
    rows = open_arrays(request.data.table).rows_to_split(request.data.split.kind == "time")
    splits = (table_rows(rows, request.data, repeat) for repeat in range(request.repeats))
    sizes = [Sizes(len(train), len(test)) for train, test in splits]
    return sizes[0]


def _describe_table(table: Table, folder: Path, screened: bool) -> TableDescription:
    arrays, notes = to_arrays(table, screened)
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
        rows=len(arrays.y),
        rows_read=len(table.target.values),
        has_groups=table.groups is not None,
        has_times=table.times is not None,
        settings=len(np.unique(arrays.settings)),
        settings_stay_whole=arrays.keeps_settings_whole(in_time=False),
        settings_stay_whole_in_time=arrays.keeps_settings_whole(in_time=True),
        advice=advise_split(table, arrays)
        if table.groups is None and table.times is None
        else None,
        units={str(c.name): c.unit for c in (*table.features, table.target) if c.unit},
        notes=notes,
        stamps=stamps,
    )
