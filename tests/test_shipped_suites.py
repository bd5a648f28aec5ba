import json
import re
from importlib.util import find_spec

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import bench
from bench.suite.shipped import shipped_suites
from bench_datasets.reference import cosine_product

SINE_WEIGHTS = """
0.2957 0.4755 -6.3833 47.0476 32.2733 -253.7801 -58.3781 423.2818 31.9668 -216.8603
0.1502 2.3942 -0.8533 -2.5221 -0.2475 -0.8058 0.1247 0.3041 0.5918 0.7880
0.0951 1.5574 -0.6210 -0.6767 -0.1638 -0.4987 0.1207 -0.2125 0.3116 -0.0192
-0.0029 0.0080 -0.0028 0.0034 -0.0022 0.0021 -0.0018 0.0015 -0.0016 0.0013
"""


def test_map_gives_the_reference_weights(project):
    run = bench.run("map", report=False)
    weights = [run.details[cell].weights.mean for cell in range(4)]
    np.testing.assert_allclose(weights, np.loadtxt(SINE_WEIGHTS.splitlines()), atol=5.1e-5)
    assert list(run.results["train_rmse"][:2]) == pytest.approx([0, 0.198], abs=5e-4)
    assert run.results["rmse_outside"][2] > 5 * run.results["rmse_inside"][2]
    for lesson in ("alpha=0] overfits", "alpha=100] underfits", "alpha=0.003] strikes the best"):
        assert lesson in sentences(run)


def test_preprocessing_gives_the_reference_errors(project):
    run = bench.run("preprocessing", report=False)
    linear, gp = (run.results[first::2] for first in (0, 1))
    native = run.relevance.groupby("regressor")["native"].apply(list)
    assert [f"{mae:.3g}" for mae in linear["mae"]] == ["0.237", "0.266", "0.00158"]
    assert native["sklearn-ard"] == pytest.approx([0.697, 0.028, 0.638] * 2 + [0] * 3, abs=5e-4)
    # Having pruned every weight, it predicts the mean, whose error is 0.79 deviations.
    assert "sklearn-ard has mae 0.792 instead of 0.237" in sentences(run)
    raw_target = cosine_product(reference=True, rng=np.random.default_rng(0)).sample().y_train
    assert run.info.suite.datasets[2].scale == pytest.approx(1 / raw_target.std(), rel=1e-3)
    if not find_spec("GPy"):
        assert all("pip install GPy" in reason for reason in gp["reason"])
        assert set(gp["status"]) == {"skipped"}
        return
    assert sentences(run).startswith("test-statistics and raw-target mislead")
    right, published, raw = gp["mae"]
    assert right < 2e-5
    assert published == pytest.approx(0.212, abs=5e-4)
    assert 5e-6 < raw < 4e-5  # about 2e-5; 1e-5 with GPy 1.13
    # Without noise the evidence is a flat ridge, and rounding decides where GPy stops on it: a
    # change in y's last bit moves the published 0.048 and 0.049 anywhere from 0.04 to 0.1.
    x0, x1, x2 = native["gpy-ard"][:3]
    assert x1 < 5e-4
    assert 0.035 < min(x0, x2) <= max(x0, x2) < 0.11
    # With y raw it stalls at the published 0.016, 0.015 and 0.016 under AVX-512, and searches on
    # under other BLAS kernels. So the answer is GPy's own, on this machine.
    assert native["gpy-ard"][6:] == pytest.approx(gpys_own_relevance("raw-target"))


def gpys_own_relevance(protocol):
    import GPy

    rows = cosine_product(reference=True, protocol=protocol, rng=np.random.default_rng(0)).sample()
    kernel = GPy.kern.RBF(3, variance=0.01, ARD=True)
    with threadpool_limits(1):
        model = GPy.models.GPRegression(rows.X_train, rows.y_train[:, None], kernel)
        model.optimize(max_iters=100_000)
    return 1 / np.asarray(model.kern.lengthscale)


@pytest.mark.parametrize("name", shipped_suites())
def test_each_suite_is_valid_and_a_dry_run_leaves_nothing(project, name):
    done = project.cli("run", name, "--dry-run")
    assert done.returncode == 0, done.stderr
    assert ": error: " not in done.stdout
    assert not (project.folder / "results").exists()


def test_the_main_job(project):
    done = project.cli("run", "suites/ard.toml", "--out", "out")
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert len(lines) <= 60
    assert max(map(len, lines)) <= 80
    assert "\x1b" not in done.stdout
    run = bench.load("out")
    mean = run.results.groupby(["dataset", "regressor"])[["rmse", "relevance_error"]].mean()
    assert mean["rmse"]["friedman1", "scratch-gp"] < 0.8 * mean["rmse"]["friedman1", "scratch-ard"]
    assert mean["relevance_error"]["sparse-linear", "scratch-ard"] < 0.15
    assert set(run.scaling.dropna(subset="exponent")["axis"]) == {"n", "m"}
    assert (run.folder / "report.html").exists()

    findings = json.loads((run.folder / "findings.json").read_bytes())
    assert "gp" in findings["recommended"]["friedman1"]
    assert "gp" not in findings["recommended"]["sparse-linear"]
    printed = " ".join(done.stdout.split())
    assert "GP is more accurate than linear ARD on friedman1" in printed
    assert re.search(r"Use a GP, unless the truth is linear or .* under about \d+ rows", printed)
    assert "GP beats linear ARD on friedman1" in printed  # in relevance
    assert "times as long to fit as the quickest linear ARD" in printed


def sentences(run):
    return " ".join(json.loads((run.folder / "findings.json").read_bytes())["sentences"])
