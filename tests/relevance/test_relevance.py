import json

import numpy as np
import pytest

from bench.relevance.effects import EFFECT_ROWS, total_effects

PLANE = {"use": "./toys.py:plane"}
COUNTER = """
from toys import Least
class Counts(Least):
    def predict(self, X):
        print("rows", len(X))
        X *= 1.0  # needs a writable array
        return super().predict(X)
"""


def test_effects_of_a_product_match_the_closed_form():
    base, redrawn = np.random.default_rng(0).standard_normal((2, 200_000, 4))
    effects = total_effects(
        lambda X: 2 * X[:, 0] + X[:, 0] * X[:, 1] + X[:, 2], base, redrawn, [[0], [1], [3], [1, 2]]
    )
    np.testing.assert_allclose(effects, [5, 1, 0, 2], rtol=0.03)


def test_a_linear_models_relevance_and_weights(project):
    metrics = ["relevance_error", "weight_digits", "selection_f1"]
    dataset = {**PLANE, "params": {"noise": 0.0}, "decoys": 1}
    run = project.run("./toys.py:Least", "mean", datasets=[dataset], metrics=metrics)
    least = run.relevance[run.relevance["regressor"] == "Least"]
    assert list(least["feature"]) == ["x0", "x1", "x2", "(decoy 1)"]
    assert list(least["decoy"]) == [False, False, False, True]
    np.testing.assert_allclose(least["truth"], [0.8, 0.2, 0, 0])
    np.testing.assert_allclose(least["effect"], least["truth"], atol=0.03)
    np.testing.assert_allclose(run.details[0].weights.mean, [2, 1, 0, 0], atol=1e-12)
    response = run.details[0].responses["x0"]
    assert np.polyfit(response.x, response.y, 1)[0] == pytest.approx(2)
    assert run.results["relevance_error"][1] == 1
    assert run.results["weight_digits"][0] > 12
    assert list(run.results["explained"]) == pytest.approx([1, 0], abs=0.1)


def test_effects_cost_rows_linear_in_m_and_only_when_asked_for(project):
    project.write("counter.py", COUNTER)

    def rows(metrics, **params):
        datasets = [{**PLANE, "params": params}]
        run = project.run("./counter.py:Counts", datasets=datasets, metrics=metrics, repeats=2)
        return sum(int(line.split()[1]) for line in run.log(1).splitlines())

    assert rows(["rmse"], m=5, n=5000) == 40  # the test rows
    small = rows(["relevance_error"], m=5, n=5000)
    assert rows(["relevance_error"], m=5, n=20_000) == small
    assert rows(["relevance_error"], m=15, n=5000) == small + 10 * EFFECT_ROWS


def test_a_dataset_with_only_a_function_gets_its_truth(project):
    project.write(
        "third.py",
        """
        import numpy as np
        from scipy import stats
        from bench.contracts import Generator

        def f(X):
            return np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2

        def by_distribution():
            return Generator([stats.uniform(-np.pi, 2 * np.pi)] * 4, f, irrelevant=1)

        def by_sampler():
            return Generator(lambda rng, rows: rng.uniform(-np.pi, np.pi, (rows, 5)), f)
        """,
    )
    run = project.run(
        datasets=[{"use": f"./third.py:by_{way}"} for way in ("distribution", "sampler")]
    )
    published = np.array([0.5576, 0.4424, 0.2437, 0, 0])
    exact, sampled = run.relevance["truth"].to_numpy().reshape(2, 5)
    np.testing.assert_allclose(exact, published / published.sum(), rtol=0.005)
    np.testing.assert_allclose(sampled, published / published.sum(), rtol=0.06)


def test_tuning_chooses_on_training_rows_and_records_its_choice(project):
    tuned = {"use": "./toys.py:Least", "label": "tuned", "tune": {"penalty": [1e4, 0.01, 100]}}
    fixed = {"use": "./toys.py:Least", "params": {"penalty": 0.01}}
    results = project.run(tuned, fixed).results
    assert json.loads(results["tuned"][0]) == {"penalty": 0.01}
    assert results["rmse"][0] == results["rmse"][1]


def test_not_converging_shows(project):
    short = [
        {"use": use, "params": {"max_iter": 1, **params}}
        for use, params in (("sklearn-ard", {}), ("sklearn.linear_model:Lasso", {"alpha": 1e-4}))
    ]
    results = project.run(*short, {"use": "sklearn-ard", "label": "patient"}).results
    assert list(results["converged"]) == [False, False, True]
    assert list(results["n_iter"][:2]) == [1, 1]


def test_tuning_passes_over_what_cannot_be_fitted(project):
    use = "sklearn.neighbors:KNeighborsRegressor"
    blocks = [
        {"use": use, "label": str(k), "tune": {"n_neighbors": k}} for k in ([45, 3], [45, 46])
    ]
    results = project.run(*blocks).results
    assert list(results["status"]) == ["ok", "error"]
    assert json.loads(results["tuned"][0]) == {"n_neighbors": 3}
