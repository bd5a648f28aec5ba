"""Measuring how much each feature matters to one fitted model, and whether it truly helps."""
