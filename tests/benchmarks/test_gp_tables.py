"""The exact Gaussian process on the corpus's real tables: its intervals, and beside libKriging.

`CORPUS_PART=tuning` takes the tables on which it may be tuned, in place of the reported ones.
"""

from statistics import geometric_mean

import numpy as np
import pytest

from bench_scratch import GPRegressor, MAPRegressor

from .gp_cases import CORPUS_PART, corpus_case, corpus_tables, table

DRAWS = range(5)
FEWEST_ROWS = 300
SIZES = (400, 1000, 2000)
"""The tables take turns at these, so that the whole range is covered in minutes."""
MOST_VALUES = 10_000
"""A wide table gets fewer rows, since libKriging would take minutes over it."""
UCI_TABLES = {"yacht": None, "energy": None, "kin8nm": 1000, "power-plant": 2000}


@pytest.mark.parametrize("kernel", [GPRegressor().kernel, "matern52"])
def test_intervals(target, kernel):
    group = f"GP, {kernel}, up to 400 rows"
    coverages, excesses = [], []
    for name in corpus_tables():
        scores = [_coverage_and_excess(kernel, corpus_case(name, 400, draw)) for draw in DRAWS]
        coverage, excess = np.mean(scores, axis=0)
        target(f"{group}, {name}: coverage", coverage)
        coverages.append(coverage)
        excesses.append(excess)
    target(f"{group}: mean coverage", np.mean(coverages), at_least=0.935)
    target(f"{group}: share of tables under 0.90", np.mean(np.less(coverages, 0.9)), at_most=1 / 8)
    target(f"{group}: most NLPD above scratch-map's", max(excesses), at_most=1)


def _coverage_and_excess(kernel, case):
    model = GPRegressor(kernel).fit(case.X, case.y)
    return case.coverage(model), case.nlpd(model) - case.nlpd(MAPRegressor().fit(case.X, case.y))


def test_fit_beside_libkriging(request, side_by_side, target):
    pytest.importorskip("pylibkriging")
    cases = dict(_corpus_cases())
    if CORPUS_PART == "reported":
        folder = request.getfixturevalue("public_data")
        cases |= {name: table(folder, name, 1, n) for name, n in UCI_TABLES.items()}
    speed_ups, errors = zip(
        *(_compare(side_by_side, target, name, case) for name, case in cases.items()), strict=True
    )
    target("GP beside libKriging: mean speed-up", geometric_mean(speed_ups), at_least=30)
    target("GP beside libKriging: least speed-up", min(speed_ups), at_least=5)
    target("GP beside libKriging: mean RMSE over its", geometric_mean(errors), at_most=1.01)


def _corpus_cases():
    for turn, name in enumerate(corpus_tables()):
        columns = corpus_case(name, FEWEST_ROWS).X.shape[1]
        affordable = max(FEWEST_ROWS, MOST_VALUES // columns)
        case = corpus_case(name, min(SIZES[turn % len(SIZES)], affordable))
        if len(case.y) >= FEWEST_ROWS:
            yield name, case


def _compare(side_by_side, target, name, case):
    """The speed-up, and the ratio of the held-out errors of the very fits that were timed."""
    ours, peer = (
        GPRegressor("matern52"),
        pytest.importorskip("bench_rivals.libkriging").LibKriging(),
    )
    group = "GP beside libKriging, {}, {} × {}".format(name, *case.X.shape)
    seconds = side_by_side(
        group,
        seconds=0.5,
        ours=lambda: ours.fit(case.X, case.y),
        libkriging=lambda: peer.fit(case.X, case.y),
    )
    speed_up, error = seconds["libkriging"] / seconds["ours"], case.rmse(ours) / case.rmse(peer)
    target(f"{group}: speed-up", speed_up)
    target(f"{group}: RMSE over its", error)
    return speed_up, error
