import numpy as np
import pytest
from scipy import stats
from sklearn import datasets
from sklearn.linear_model import ARDRegression

from bench.contracts import InputError
from bench_datasets import linear, nonlinear, reference
from bench_datasets.diabetes import diabetes


def seeded(seed=0):
    return np.random.default_rng(seed)


def sobol(generator):
    return stats.sobol_indices(
        func=lambda x: generator.function(x.T), n=2**14, dists=generator.inputs, random_state=0
    ).total_order


def shares(values):
    return np.asarray(values) / np.sum(values)


@pytest.mark.parametrize(
    "generator",
    [
        nonlinear.friedman1(),
        nonlinear.ishigami(),
        nonlinear.ishigami(a=2, b=0.05),
        nonlinear.sobol_g(),
        nonlinear.sobol_g(a=[1, 0, 4.5]),
        nonlinear.equal_sines(),
        nonlinear.equal_sines(m=3),
        reference.cosine_product(m=4, rng=seeded()),
    ],
)
def test_closed_forms_equal_estimated_sobol_indices(generator):
    assert shares(generator.relevance) == pytest.approx(shares(sobol(generator)), abs=2e-3)


@pytest.mark.parametrize(
    ("generator", "published", "tolerance"),
    [
        (nonlinear.friedman1(), [0.272, 0.272, 0.093, 0.350, 0.087], 6e-4),
        (nonlinear.ishigami(), [0.5576, 0.4424, 0.2437], 5e-5),
        (nonlinear.sobol_g(), [0.690086, 0.356173, 0.056334, 0.009171, 0.000092, 0.000092], 1e-6),
    ],
)
def test_closed_forms_equal_published_indices(generator, published, tolerance):
    assert shares(generator.relevance) == pytest.approx(shares(published), abs=tolerance)


def test_borehole_has_its_known_indices():
    known = [0.867, 0, 0, 0.054, 0, 0.054, 0.052, 0.013]
    assert sobol(nonlinear.borehole()) == pytest.approx(known, abs=2e-3)


@pytest.mark.parametrize("name", ["friedman1", "friedman2", "friedman3"])
def test_friedman_functions_and_ranges_equal_scikit_learns(name):
    generator = getattr(nonlinear, name)()
    X, y = getattr(datasets, f"make_{name}")(2000, random_state=0)
    X = X[:, : len(generator.inputs)]
    assert generator.function(X) == pytest.approx(y)
    for column, distribution in zip(X.T, generator.inputs, strict=True):
        low, high = distribution.ppf(np.array([0.0, 1.0]))
        assert [column.min(), column.max()] == pytest.approx([low, high], abs=(high - low) / 100)


def test_each_of_the_equal_sines_has_variance_one():
    generator = nonlinear.equal_sines()
    grid = generator.inputs[0].ppf((np.arange(2000) + 0.5) / 2000)
    variances = [generator.function(np.outer(grid, axis)).var() for axis in np.eye(8)]
    assert variances == pytest.approx(np.ones(8), abs=1e-5)


@pytest.mark.parametrize(
    "dataset",
    ["friedman1", "friedman2", "friedman3", "ishigami", "sobol_g", "borehole", "equal_sines"],
)
def test_m_is_the_number_of_features_in_all(dataset):
    generator = getattr(nonlinear, dataset)(m=30, noise=0.25)
    assert (len(generator.inputs) + generator.irrelevant, generator.noise) == (30, 0.25)


@pytest.mark.parametrize("correlation", [0, 0.8, -0.5])
def test_sparse_linear_has_its_correlation_noise_and_effects(correlation):
    generator = linear.sparse_linear(m=8, relevant=4, correlation=correlation, rng=seeded())
    X, other = (generator.inputs(seeded(seed), 100_000) for seed in (1, 2))
    lags = np.abs(np.subtract.outer(np.arange(8), np.arange(8)))
    assert np.cov(X.T) == pytest.approx(correlation**lags, abs=0.02)
    y = generator.function(X)
    assert y.std() / generator.noise == pytest.approx(3, rel=0.01)
    sizes = np.abs(generator.weights[generator.weights != 0])
    assert len(sizes) == 4
    assert np.all((sizes >= 0.5) & (sizes <= 1.5))
    redrawn = [generator.function(np.where(axis, other, X)) for axis in np.eye(8, dtype=bool)]
    effects = np.mean((y - np.array(redrawn)) ** 2, axis=1)
    assert shares(generator.relevance) == pytest.approx(shares(effects), abs=0.01)


def test_the_default_count_of_weights_gives_way_to_m():
    assert np.count_nonzero(linear.sparse_linear(m=2, rng=seeded()).weights) == 2


@pytest.mark.parametrize("condition", [1, 1e3, 1e12])
@pytest.mark.parametrize(("n", "m"), [(3, 2), (200, 10), (60, 59)])
def test_conditioning_survives_centring_scaling_and_an_intercept(n, m, condition):
    generator = linear.ill_conditioned(n=n, m=m, condition=condition, rng=seeded())
    sample = generator.sample()
    X = sample.X_train
    for design in (X, X - X.mean(0), (X - X.mean(0)) / X.std(0), np.c_[np.ones(n), X]):
        assert np.linalg.cond(design) == pytest.approx(condition, rel=0.01)
    assert sample.y_train == pytest.approx(X @ generator.weights)
    assert sample.y_test == pytest.approx(sample.X_test @ generator.weights)


def test_pure_noise_has_no_signal():
    generator = linear.pure_noise(m=4)
    assert not generator.function(seeded().random((9, 4))).any()
    assert list(generator.relevance) == [0, 0, 0, 0]


SINE_WEIGHTS = {
    0: "0.2957 0.4755 -6.3833 47.0476 32.2733 -253.7801 -58.3781 423.2818 31.9668 -216.8603",
    0.003: "0.1502 2.3942 -0.8533 -2.5221 -0.2475 -0.8058 0.1247 0.3041 0.5918 0.7880",
    0.03: "0.0951 1.5574 -0.6210 -0.6767 -0.1638 -0.4987 0.1207 -0.2125 0.3116 -0.0192",
    100: "-0.0029 0.0080 -0.0028 0.0034 -0.0022 0.0021 -0.0018 0.0015 -0.0016 0.0013",
}


@pytest.mark.parametrize("alpha", SINE_WEIGHTS)
def test_the_reference_sine_gives_the_known_weights(alpha):
    sample = reference.sine(reference=True, rng=seeded()).sample()
    basis = sample.X_train ** np.arange(10)
    weights = np.linalg.solve(basis.T @ basis + alpha / 0.3 * np.eye(10), basis.T @ sample.y_train)
    assert weights == pytest.approx(np.array(SINE_WEIGHTS[alpha].split(), float), abs=1e-4)
    assert np.sum(np.abs(sample.X_test) > 1 + 1e-9) == 34


@pytest.mark.parametrize(
    ("protocol", "mae", "weights"),
    [
        ("train-statistics", 0.237, [0.697, 0.028, 0.638]),
        ("test-statistics", 0.266, [0.697, 0.028, 0.638]),
        ("raw-target", 0.00158, [0, 0, 0]),
    ],
)
def test_the_reference_cosine_product_gives_the_known_linear_fits(protocol, mae, weights):
    sample = reference.cosine_product(reference=True, protocol=protocol, rng=seeded()).sample()
    model = ARDRegression(max_iter=1000).fit(sample.X_train, sample.y_train)
    assert np.abs(model.predict(sample.X_test) - sample.y_test).mean() == pytest.approx(mae, 3e-3)
    assert model.coef_ == pytest.approx(weights, abs=6e-4)


def test_test_statistics_give_the_known_gp_error():
    GPy = pytest.importorskip("GPy")
    generator = reference.cosine_product(reference=True, protocol="test-statistics", rng=seeded())
    sample = generator.sample()
    kernel = GPy.kern.RBF(3, variance=0.01, ARD=True)
    model = GPy.models.GPRegression(sample.X_train, sample.y_train[:, None], kernel)
    model.optimize(max_iters=100_000)
    error = np.abs(model.predict(sample.X_test)[0][:, 0] - sample.y_test).mean()
    assert error == pytest.approx(0.212, abs=6e-4)


@pytest.mark.parametrize(
    ("dataset", "params"),
    [
        (reference.sine, {}),
        (reference.cosine_product, {"protocol": "raw-target", "m": 5}),
        (linear.ill_conditioned, {}),
    ],
)
def test_a_sample_follows_the_repeats_generator_and_the_sizes(dataset, params):
    first, again, other = (
        dataset(n=21, n_test=7, rng=seeded(seed), **params).sample() for seed in (0, 0, 1)
    )
    assert (len(first.X_train), len(first.X_test)) == (21, 7)
    assert np.array_equal(first.y_train, again.y_train)
    assert not np.array_equal(first.y_train, other.y_train)


@pytest.mark.parametrize(
    ("build", "setting"),
    [
        (lambda: nonlinear.friedman1(m=4), "m"),
        (lambda: nonlinear.friedman2(noise=-1), "noise"),
        (lambda: nonlinear.borehole(noise=np.nan), "noise"),
        (lambda: nonlinear.ishigami(b=np.inf), "b"),
        (lambda: nonlinear.sobol_g(a=[]), "a"),
        (lambda: nonlinear.sobol_g(a=[1, -1]), "a"),
        (lambda: linear.pure_noise(m=0), "m"),
        (lambda: linear.sparse_linear(m=3, relevant=4, rng=seeded()), "relevant"),
        (lambda: linear.sparse_linear(correlation=1, rng=seeded()), "correlation"),
        (lambda: linear.ill_conditioned(n=10, m=10, rng=seeded()), "n"),
        (lambda: linear.ill_conditioned(condition=1e20, rng=seeded()), "condition"),
    ],
)
def test_bad_parameters_are_named(build, setting):
    with pytest.raises(InputError, match=f"`{setting}`"):
        build()


def test_diabetes_is_in_its_own_units():
    table = diabetes()
    first = {column.name: column.values[0] for column in table.features}
    assert (first["age"], first["bmi"], table.target.values[0]) == (59, 32.1, 151)
    assert (len(first), len(table.target.values), table.sources) == (10, 442, ())
