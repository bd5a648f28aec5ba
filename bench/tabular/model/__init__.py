"""One of a run's regressors, refitted on all the rows or saved in a file, to predict new ones."""
