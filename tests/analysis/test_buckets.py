import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from bench.analysis.buckets import Buckets

VALUES = st.one_of(st.just(np.nan), st.integers(-5, 5).map(float), st.floats(-1e3, 1e3))


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 2), VALUES), min_size=1))
def test_statistics_agree_with_pandas(rows):
    table = pd.DataFrame(rows, columns=["text", "number", "value"])
    expected = table.groupby(["text", "number"], sort=False)["value"]
    buckets, values = Buckets.by(table["text"], table["number"]), table["value"].to_numpy()

    for name in ("sum", "mean", "min", "max", "median"):
        np.testing.assert_allclose(getattr(buckets, name)(values), expected.agg(name), atol=1e-9)
    count, _, variance = buckets.moments(values)
    np.testing.assert_array_equal(count, expected.count())
    np.testing.assert_allclose(variance, expected.var(), atol=1e-6)
    np.testing.assert_array_equal(buckets.first, expected.head(1).index)
