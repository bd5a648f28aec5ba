"""What to run: a suite's schema, the shipped suites, the suite for a table, and plugins' names."""
