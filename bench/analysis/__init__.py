"""Tables in, tables out: intervals, ranks, scaling laws, feature verdicts and comparisons."""
