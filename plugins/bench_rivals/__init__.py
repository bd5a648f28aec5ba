"""Other libraries' regressors. This file imports none, as each has its own environment."""
