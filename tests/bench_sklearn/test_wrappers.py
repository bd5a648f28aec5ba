import numpy as np
import pytest
from scipy.optimize import OptimizeResult
from sklearn import linear_model
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from bench_sklearn.gp import GaussianProcess
from bench_sklearn.linear import ARD, BayesianRidge
from bench_sklearn.mean import Mean

rng = np.random.default_rng(0)
X = rng.standard_normal((60, 5))
y = X[:, 1] - 2 * X[:, 3] + 0.05 * rng.standard_normal(60)


@pytest.mark.parametrize(
    ("wrapper", "library"),
    [(ARD, linear_model.ARDRegression), (BayesianRidge, linear_model.BayesianRidge)],
)
def test_linear_wrappers_change_nothing(wrapper, library):
    ours, theirs = wrapper().fit(X, y), library().fit(X, y)
    np.testing.assert_array_equal(ours.predict(X, True), theirs.predict(X, True))
    assert ours.converged_
    assert not wrapper(max_iter=1).fit(X, y).converged_


def test_ard_deviations_belong_to_the_right_weights():
    model = ARD().fit(X, y)
    assert list(model.support_) == list(model.coef_ != 0) == [False, True, False, True, False]
    kept = (X - X.mean(0))[:, [1, 3]]
    covariance = np.linalg.inv(model.alpha_ * kept.T @ kept + np.diag(model.lambda_[[1, 3]]))
    np.testing.assert_allclose(model.coef_std_[[1, 3]], np.sqrt(np.diag(covariance)))
    assert not model.coef_std_[[0, 2, 4]].any()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_gp_is_scikit_learns_with_a_lengthscale_for_each_feature():
    kernel = kernels.ConstantKernel() * kernels.RBF(np.ones(5)) + kernels.WhiteKernel()
    ours, theirs = GaussianProcess().fit(X, y), GaussianProcessRegressor(kernel).fit(X, y)
    np.testing.assert_array_equal(ours.predict(X, True), theirs.predict(X, True))
    assert list(np.argsort(ours.relevance_)[-2:]) == [1, 3]


def test_mean():
    mean, deviation = Mean().fit(X[:3], np.array([1.0, 2, 3])).predict(X[:1], return_std=True)
    assert (mean[0], deviation[0]) == pytest.approx((2, np.sqrt(4 / 3)))


@pytest.mark.parametrize(("failing", "converged"), [("worse", True), ("kept", False)])
def test_a_gp_is_judged_by_the_start_that_was_kept(monkeypatch, failing, converged):
    losses = iter({"worse": 9.0, "kept": -9.0}.items())

    def minimize(objective, start, **settings):
        name, loss = next(losses)
        return OptimizeResult(x=start, fun=loss, status=2 * (name == failing), message="", nit=1)

    monkeypatch.setattr("scipy.optimize.minimize", minimize)
    assert GaussianProcess(restarts=1, random_state=0).fit(X, y).converged_ == converged
