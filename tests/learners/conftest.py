import numpy as np
import pandas as pd
import pytest

from qverdict.config.protocol import Preparation
from qverdict.data import Dataset
from qverdict.splits.prepared import prepare_fold
from qverdict.splits.splitters import Splitter


@pytest.fixture(scope="session")
def tables(imbalanced):
    """A dataset, a copy with other test rows in fold 0, and the splitter of both."""
    X, y = imbalanced()
    X[::9, 0] = np.nan
    features = pd.DataFrame(X).add_prefix("x").assign(colour=["red", "green", "blue"] * 80)
    splitter = Splitter("table", y, np.arange(len(y)), 0, 3, 5)
    test, changed, relabelled = splitter.split(0).test, features.copy(), y.copy()
    changed.iloc[test] = [1e3, np.nan, -5.0, 0.0, "purple"]
    relabelled[test] = 1 - y[test]
    return Dataset(features, y, None, {}), Dataset(changed, relabelled, None, {}), splitter


@pytest.fixture(scope="session")
def fold_of(tables):
    def prepared(dataset=tables[0], **preparation):
        settings, splitter = Preparation(**preparation).model_dump(), tables[2]
        return prepare_fold(dataset, splitter.split(0), splitter.seeds(0), **settings)

    return prepared
