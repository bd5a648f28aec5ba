"""From a suite and its plugins' descriptions to cells, each with its key. It starts no worker."""
