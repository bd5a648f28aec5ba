"""From the columns of a pandas frame to those of a `Table`."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bench.contracts import Column


def to_column(series: pd.Series) -> Column:
    """Numbers stay numbers. Anything else is a category, with its levels sorted as text."""
    name = str(series.name)
    if pd.api.types.is_numeric_dtype(series):
        return Column(name, series.to_numpy(float, na_value=np.nan))
    codes, levels = pd.factorize(series.astype("string"), sort=True)
    return Column(name, np.where(codes < 0, np.nan, codes), tuple(levels))
