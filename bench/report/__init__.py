"""What a run shows people.

`view` picks what to show from the run's tables, `findings` and `tables` put it in words and
rows, and `outline` orders them. `terminal`, `page`, `markdown`, `latex` and `figures` render
the outline.
"""
