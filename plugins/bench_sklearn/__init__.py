"""scikit-learn's regressors, adapted in their shapes and names only."""
