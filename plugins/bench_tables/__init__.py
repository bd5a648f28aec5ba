"""From a file as it was saved to a `Table`: format, layout, then each column's meaning."""
