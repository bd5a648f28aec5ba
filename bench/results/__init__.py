"""A run's folder: choosing it, writing it, and the `Run` that reads it."""
