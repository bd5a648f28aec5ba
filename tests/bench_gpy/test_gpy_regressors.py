import numpy as np
import pytest

GPy = pytest.importorskip("GPy")

from bench_gpy import ExactGP, SparseGP  # noqa: E402


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=50)


def standardised(values, by):
    return (values - by.mean(axis=0)) / by.std(axis=0)


@pytest.mark.parametrize(
    ("name", "kernel"),
    [("rbf", GPy.kern.RBF), ("matern32", GPy.kern.Matern32), ("matern52", GPy.kern.Matern52)],
)
def test_exact_wrapper_equals_gpy_called_directly(data, name, kernel):
    X, y = data
    direct = GPy.models.GPRegression(X, y[:, None], kernel(3, ARD=True))
    run = direct.optimize()
    wrapped = ExactGP(kernel=name).fit(X, y)
    mean, std = wrapped.predict(X + 0.1, return_std=True)
    np.testing.assert_allclose([mean, std**2], np.squeeze(direct.predict(X + 0.1)))
    np.testing.assert_allclose(wrapped.relevance_, 1 / direct.kern.lengthscale.values)
    assert wrapped.log_evidence_ == pytest.approx(direct.log_likelihood())
    assert (wrapped.n_iter_, wrapped.converged_) == (run.funct_eval, True)


def test_sparse_wrapper_equals_gpy_called_directly(data):
    X, y = data
    np.random.seed(3)  # noqa: NPY002
    direct = GPy.models.SparseGPRegression(X, y[:, None], GPy.kern.RBF(3, ARD=True), num_inducing=7)
    direct.optimize(max_iters=20)
    wrapped = SparseGP(n_inducing=7, max_iters=20, random_state=3).fit(X, y)
    np.testing.assert_allclose(wrapped.predict(X), direct.predict(X)[0].ravel())
    assert not wrapped.converged_


def test_without_ard_every_feature_is_equally_relevant(data):
    relevance = ExactGP(ard=False).fit(*data).relevance_
    assert relevance.shape == (3,)
    assert np.ptp(relevance) == 0


def test_restarts_are_seeded_silent_and_leave_the_global_generator_alone(data, capsys):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (ExactGP(restarts=2, random_state=1).fit(*data) for _ in range(2))
    assert len(first.model_.optimization_runs) == 3
    assert first.n_iter_ == second.n_iter_
    assert first.log_evidence_ >= ExactGP().fit(*data).log_evidence_ - 1e-9
    assert capsys.readouterr().out == ""
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_reproduces_the_published_cosine_product_result():
    draw = np.random.RandomState(0)
    X, X_test = (np.column_stack([draw.rand(n) * top for top in (1, 100, 0.1)]) for n in (100, 30))
    y, y_test = (np.cos(p / 2) + p / 10 for p in (x[:, 0] * x[:, 2] for x in (X, X_test)))
    model = ExactGP(variance=0.01, max_iters=100_000).fit(standardised(X, X), standardised(y, y))

    def error(X_by, y_by):
        predicted = model.predict(standardised(X_test, X_by))
        return np.abs(predicted - standardised(y_test, y_by)).mean()

    assert error(X_test, y_test) == pytest.approx(0.212, abs=5e-4)
    assert error(X, y) < 2e-5
    # Without noise the line search ends in rounding error. The inputs' last bit, or another
    # processor's BLAS, moves the published 0.048 and 0.049 anywhere from 0.04 to 0.1.
    assert 0.035 < model.relevance_[[0, 2]].min() <= model.relevance_.max() < 0.11
    assert model.relevance_[1] < 5e-4


@pytest.mark.parametrize("wrapper", [ExactGP, SparseGP])
def test_a_mean_alone_is_gpys_own_and_costs_no_variance(data, wrapper, monkeypatch):
    X, y = data
    wrapped = wrapper(max_iters=20, random_state=0).fit(X, y)
    expected = wrapped.model_.predict(X + 0.1)[0].ravel()
    monkeypatch.setattr(GPy.kern.RBF, "Kdiag", lambda *_: pytest.fail("it computed a variance"))
    np.testing.assert_allclose(wrapped.predict(X + 0.1), expected, rtol=1e-12)
