import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler

from qverdict.data import Dataset
from qverdict.splits.prepared import prepare_fold
from qverdict.splits.preprocessing import Preprocessor
from qverdict.splits.splitters import Splitter


def prepared(features, labels, **changes):
    dataset = Dataset(pd.DataFrame(features).rename(columns=str), labels, None, {})
    splitter = Splitter("table", labels, np.arange(len(labels)), 0, 5, 5)
    smote = {"k_neighbors": 5, "sampling_strategy": 1.0}
    settings = {"scaling": "standard", "oversample": True, "smote_kwargs": smote} | changes
    return prepare_fold(dataset, splitter.split(0), splitter.seeds(0), **settings)


def test_imputation_and_scaling_are_fitted_on_the_training_part(imbalanced):
    X, y = imbalanced()
    X[::7, 1] = np.nan
    fold = prepared(X, y)
    part = np.append(fold.train.rows, fold.validation.rows)
    oracle = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(X[part])
    np.testing.assert_allclose(fold.test.inputs, oracle.transform(X[fold.test.rows]), atol=1e-6)


def test_synthetic_rows_are_smote_of_the_training_rows_alone(imbalanced):
    fold = prepared(*imbalanced())
    real = len(fold.train.rows)
    sampler = SMOTE(random_state=fold.seeds.smote_seed)
    inputs, labels = sampler.fit_resample(fold.train.inputs[:real], fold.train.labels[:real])
    assert fold.train.n_synthetic > 0
    np.testing.assert_allclose(fold.train.inputs, inputs, atol=1e-5)
    assert fold.train.labels.tolist() == labels.tolist()


@pytest.mark.parametrize("n_positives", [9, 5, 3])
def test_few_positives_do_not_crash_smote(imbalanced, n_positives):
    assert prepared(*imbalanced(n_positives=n_positives)).train.labels.mean() == 0.5


@pytest.mark.parametrize("scaling", ["standard", "quantile"])
@pytest.mark.parametrize("value", [0.1, 0.0, np.nan])
def test_a_constant_feature_is_zero_in_every_row(scaling, value):
    fitted = Preprocessor.fit(pd.DataFrame({"x": [value] * 77}), scaling)
    assert fitted.transform(pd.DataFrame({"x": [0.2, value]})).tolist() == [[0], [0]]


@pytest.mark.parametrize("size", [1e200, 1e-200])
def test_scaling_works_at_any_magnitude(size):
    table = pd.DataFrame({"x": [size, 3 * size]})
    assert Preprocessor.fit(table, "standard").transform(table).tolist() == [[-1], [1]]


def test_quantile_scaling_agrees_with_scikit_learn_inside_the_tails():
    table = pd.DataFrame({"x": np.random.default_rng(0).standard_cauchy(5000)})
    theirs = QuantileTransformer(output_distribution="normal").fit_transform(table)
    ours = Preprocessor.fit(table, "quantile").transform(table)
    np.testing.assert_allclose(ours[abs(theirs) < 2], theirs[abs(theirs) < 2], atol=0.02)
    assert abs(ours).max() < 4


@pytest.mark.parametrize("with_numbers", [True, False])
def test_oversampling_keeps_categories_whole(imbalanced, with_numbers):
    X, y = imbalanced()
    colours = pd.Series(np.random.default_rng(0).choice(["red", "green", "blue", None], len(y)))
    features = pd.DataFrame(X if with_numbers else X[:, :0]).assign(colour=colours.astype("str"))
    fold = prepared(features, y)
    assert fold.train.n_synthetic > 0
    assert {tuple(row) for row in fold.train.inputs[:, -3:]} == {(1, 0, 0), (0, 1, 0), (0, 0, 1)}


def test_a_missing_category_is_the_commonest_and_a_new_one_is_none():
    fitted = Preprocessor.fit(pd.DataFrame({"c": ["a", "b", "b"]}), "standard")
    assert fitted.transform(pd.DataFrame({"c": [None, "new"]})).tolist() == [[0, 1], [0, 0]]
