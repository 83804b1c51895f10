"""An estimator that holds rows out by itself must not score synthetic rows on their parents."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import Lasso, LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

from qverdict.config.models import Sklearn
from qverdict.config.protocol import Preparation
from qverdict.config.recipe import Recipe
from qverdict.data import Dataset
from qverdict.learners import fit_run
from qverdict.learners.searches import fit_estimator
from qverdict.splits.prepared import prepared_fold
from qverdict.splits.splitters import Splitter


@pytest.fixture(scope="module")
def train(imbalanced):
    X, y = imbalanced(n_rows=600, n_features=10, n_positives=60)
    X = X - 0.7 * y[:, None]  # Classes that overlap, so that memorising does not pay.
    dataset = Dataset(pd.DataFrame(X).add_prefix("x"), y, None, {})
    splitter = Splitter("table", y, np.arange(600), 0, 5, 5)
    return prepared_fold(
        dataset, splitter, splitter.split(0), splitter.seeds(0), Preparation()
    ).train


def test_a_search_is_not_fooled_by_synthetic_rows(train):
    grid = {"n_neighbors": [1, 75]}
    search = GridSearchCV(KNeighborsClassifier(), grid, scoring="balanced_accuracy", cv=3)
    assert search.fit(train.inputs, train.labels).best_params_ == {"n_neighbors": 1}
    winner = fit_estimator(search, train)
    assert (winner.n_neighbors, winner.n_samples_fit_) == (75, len(train.labels))


def test_inner_folds_are_scaled_and_oversampled_from_their_own_rows(train):
    for fitting, scoring in train.refold(3):
        assert sorted([*fitting.rows, *scoring.rows]) == sorted(train.rows)
        assert (fitting.labels.mean(), scoring.n_synthetic) == (0.5, 0)
        assert fitting.inputs[: len(fitting.rows)].mean(axis=0) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(
    ("estimator", "holds_out"),
    [
        (LogisticRegressionCV(), True),
        (MLPClassifier(early_stopping=True), True),
        (GradientBoostingClassifier(n_iter_no_change=3), True),
        (LogisticRegression(), False),
        (MLPClassifier(), False),
        (HistGradientBoostingClassifier(early_stopping=False), False),
    ],
    ids=str,
)
def test_any_other_that_holds_rows_out_gets_only_real_ones(train, estimator, holds_out):
    estimator.fit = lambda inputs, labels: len(labels)
    assert fit_estimator(estimator, train) == len(train.rows if holds_out else train.labels)


def test_a_regressor_searches_in_the_units_that_it_is_then_fitted_in():
    X = np.random.default_rng(0).normal(size=(120, 2))
    dataset = Dataset(pd.DataFrame(X).add_prefix("x"), 1e-3 * X.sum(axis=1), None, {})
    splitter = Splitter("table", np.zeros(120, int), np.arange(120), 0, 5, 5)
    fold = prepared_fold(dataset, splitter, splitter.split(0), splitter.seeds(0), Preparation())
    # In the target's own units either penalty zeroes every weight, and the first would win the tie.
    params = {"estimator": Lasso(), "param_grid": {"alpha": [10, 0.01]}}
    search = Sklearn(
        kind="sklearn", estimator="sklearn.model_selection.GridSearchCV", params=params
    )
    run = fit_run(fold, Recipe("sklearn", search, task="regression", classes=())).run
    assert run.learner.predictor.state.alpha == 0.01


@pytest.mark.parametrize(("n_synthetic", "given"), [(3000, 10_000), (3001, 7000)])
def test_so_does_boosting_from_the_size_at_which_it_stops_early(train, n_synthetic, given):
    labels = np.arange(7000 + n_synthetic) % 2
    rows = train._replace(inputs=labels[:, None], labels=labels, rows=np.arange(7000))
    assert HistGradientBoostingClassifier(max_iter=1).fit(*rows[:2]).do_early_stopping_ == (
        given == 7000
    )
    (estimator := HistGradientBoostingClassifier()).fit = lambda inputs, labels: len(labels)
    assert fit_estimator(estimator, rows) == given
