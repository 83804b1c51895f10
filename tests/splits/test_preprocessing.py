import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler

from qverdict.splits.preprocessing import Preprocessor

ROWS = pd.DataFrame(np.random.default_rng(0).normal(5, 9, (60, 2)), columns=["a", "b"])


@pytest.mark.parametrize(
    ("scaling", "oracle"), [("minmax", MinMaxScaler((-1, 1))), ("none", FunctionTransformer())]
)
def test_scaling_is_that_of_scikit_learn(scaling, oracle):
    ours = Preprocessor.fit(ROWS[:20], scaling).encode(ROWS)
    np.testing.assert_allclose(ours, oracle.fit(ROWS[:20]).transform(ROWS), atol=1e-12)


@pytest.mark.parametrize(("scaling", "expected"), [("minmax", 0), ("none", 4)])
def test_a_constant_feature_is_silenced_only_by_scaling(scaling, expected):
    fitted = Preprocessor.fit(ROWS.assign(a=3.0), scaling)
    assert (fitted.encode(ROWS.assign(a=4.0))[:, 0] == expected).all()


@pytest.mark.parametrize("scaling", ["standard", "quantile", "minmax", "none"])
def test_no_rows_give_no_inputs(scaling):
    rows = ROWS.assign(word=["x", "y"] * 30)
    assert Preprocessor.fit(rows, scaling).transform(rows[:0]).shape == (0, 4)
