"""A run, for people to read: the terminal summary, and the page with its figures."""
