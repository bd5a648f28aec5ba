"""scikit-learn's gradient-boosted trees."""

from sklearn.ensemble import HistGradientBoostingRegressor


class BoostedTrees(HistGradientBoostingRegressor):
    """scikit-learn's HistGradientBoostingRegressor: by default 100 trees of up to 31 leaves.

    Its default of 20 rows to a leaf is coarse for a small table: tune `min_samples_leaf` there.
    """
