"""Measuring how much each feature matters to one fitted model, beside what chance would lend it."""
