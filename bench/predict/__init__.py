"""One of a run's regressors, refitted on all the rows to predict new ones."""
