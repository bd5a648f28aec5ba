"""Where cells run: environments, worker processes and Dask, and the store that spares a rerun."""
