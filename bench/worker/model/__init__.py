"""Fitting, timing and questioning a regressor, in whichever environment it needs."""
