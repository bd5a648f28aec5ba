"""The tables of an outline."""
