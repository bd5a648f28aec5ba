"""The table tool: a user's table to a `Suite`, and a run of it to a model. Only `api/` uses it."""
