"""From a file as it was saved to a `Table`.

A library turns each format into a `Grid` of cells (`formats`), less what stands above and below the
table (`layout`, `footers`). One `Interpreter` then gives each column its meaning (`columns`), for a
table to learn from (`training`) or for rows to predict (`new_rows`), which may come a few
at a time (`blocks`).
"""
