"""The stages of a run in order, and the Python interface to them: `functions.py`."""
