"""A run's folder: choosing it, writing it, and the `RunFolder` that reads it."""
