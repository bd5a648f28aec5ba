import numpy as np


class Least:
    def __init__(self, penalty: float = 0.0):
        self.penalty = penalty

    def fit(self, X, y):
        self.coef_ = np.linalg.solve(X.T @ X + self.penalty * np.eye(X.shape[1]), X.T @ y)

    def predict(self, X):
        return X @ self.coef_


class Declines(Least):
    def skip_reason(self, n, m):
        return "too many rows" if n > 50 else None
