import json

import numpy as np
import pytest
import yaml
from imblearn.pipeline import Pipeline
from scipy.special import softmax
from sklearn.base import is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC, LinearSVC

from qverdict.config.settings import Study
from qverdict.errors import InputError
from qverdict.learners import fit_run, learner_for
from qverdict.learners.predictors import Archived, predictor_of
from qverdict.metrics import sigmoid


def reloaded(fitted, X, trusted=()):
    predictor = predictor_of(fitted, X)
    return predictor.load(predictor.config, predictor.arrays(), trusted)


def recipe(rival):
    return Study.checked({"datasets": {"a": {"bundled": "-"}}, "models": {"r": rival}}).recipe("r")


@pytest.mark.parametrize(
    "rival",
    [
        LogisticRegression(),
        LogisticRegression(solver="liblinear", fit_intercept=False),
        HistGradientBoostingClassifier(max_iter=9),
        LinearSVC(),
        SVC(),
        SGDClassifier(),
        GridSearchCV(SVC(), {"C": [1, 2]}, scoring="matthews_corrcoef", cv=2),
    ],
    ids=str,
)
def test_stored_rivals_score_as_scikit_learn_does(imbalanced, rival):
    X, y = imbalanced()
    X = X.astype(np.float32)
    scores = reloaded(rival.fit(X, y), X).scores(X)
    np.testing.assert_allclose(scores, rival.decision_function(X), atol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "rival",
    [
        RandomForestClassifier(5),
        KNeighborsClassifier(),
        GradientBoostingClassifier(n_estimators=3),
        MLPClassifier(max_iter=3),
        CalibratedClassifierCV(cv=2),
    ],
    ids=str,
)
def test_a_rival_has_finite_logits_of_its_probabilities_and_needs_no_trust(imbalanced, rival):
    X, y = imbalanced()
    logits = reloaded(rival.fit(X, y), X).scores(X)
    assert np.isfinite(logits).all()
    np.testing.assert_allclose(sigmoid(logits), rival.predict_proba(X)[:, 1], atol=1e-6)


@pytest.mark.parametrize(
    "rival",
    [
        LogisticRegression(),
        HistGradientBoostingClassifier(max_iter=5),
        RandomForestClassifier(5),
        Ridge(),
        HistGradientBoostingRegressor(max_iter=5),
        RandomForestRegressor(5),
    ],
    ids=str,
)
def test_arrays_score_several_classes_and_numbers_as_scikit_learn_does(rival):
    X, y = load_iris(return_X_y=True)
    X = X.astype(np.float32)
    stored = reloaded(rival.fit(X, y), X)
    assert not isinstance(stored, Archived)
    if is_regressor(rival):
        np.testing.assert_allclose(stored.scores(X), rival.predict(X), atol=1e-5)
    else:
        np.testing.assert_allclose(softmax(stored.scores(X), 1), rival.predict_proba(X), atol=1e-5)


def test_trees_that_cannot_be_read_are_stored_whole(imbalanced, monkeypatch):
    X, y = imbalanced()
    fitted = HistGradientBoostingClassifier(max_iter=3).fit(X, y)
    monkeypatch.setattr("qverdict.learners.predictors.TreeArrays.of", lambda fitted: fitted.renamed)
    stored = reloaded(fitted, X)
    assert isinstance(stored, Archived)
    np.testing.assert_allclose(stored.scores(X), fitted.decision_function(X))


def test_an_overconfident_rival_keeps_the_order_of_its_rows(imbalanced):
    X, y = imbalanced()
    X = np.tile(X, 30).astype(np.float32)
    fitted = GaussianNB().fit(X, y)
    assert (fitted.predict_proba(X)[:, 1] == 1).sum() > 10
    odds = np.diff(fitted.predict_joint_log_proba(X))[:, 0]
    assert (np.diff(predictor_of(fitted, X).scores(X)[odds.argsort()]) > 0).all()


def test_a_rival_from_another_package_loads_only_when_trusted(imbalanced):
    X, y = imbalanced()
    fitted = Pipeline([("model", LinearSVC())]).fit(X, y)
    with pytest.raises(InputError, match="imblearn"):
        reloaded(fitted, X)
    assert type(reloaded(fitted, X, ["imblearn"]).state) is Pipeline


@pytest.mark.parametrize("name", ["numpy.load", "scipy.io.loadmat", "sklearn.datasets.load_files"])
def test_a_function_that_no_classifier_needs_is_not_trusted_for_its_package(imbalanced, name):
    from pkgutil import resolve_name

    X, y = imbalanced()
    fitted = LinearSVC().fit(X, y)
    fitted.extra_ = resolve_name(name)
    with pytest.raises(InputError, match=name.rpartition(".")[2]):
        reloaded(fitted, X)


def test_a_rivals_params_reach_it_as_they_were_written(fold_of):
    written = """
    datasets: {yeast: {bundled: yeast3}}
    models:
      rival:
        kind: sklearn
        estimator: sklearn.svm.SVC
        params: {C: .inf, tol: 1e-3, class_weight: {0: 1, 1: 5}, max_iter: 3, random_state: 1}
    """
    sent = json.dumps(Study.checked(yaml.safe_load(written)).model_dump(mode="json"))
    fold, given = fold_of(), Study.checked(json.loads(sent)).recipe("rival")
    with pytest.warns(match="terminated early"):
        rival = learner_for("sklearn").fit(given, fold.train, fold.validation, fold.seeds)
    meant = SVC(C=np.inf, tol=0.001, class_weight={0: 1, 1: 5}, max_iter=3, random_state=1)
    assert rival.predictor.state.get_params() == meant.get_params()


@pytest.mark.parametrize(("params", "message"), [({"C": -1}, "'C'"), ({"c": 1}, "cannot be built")])
def test_bad_params_are_refused_before_any_row_is_seen(params, message):
    with pytest.raises(InputError, match=message):
        learner_for("logistic").preview(recipe({"kind": "logistic", "params": params}), 3)


def test_an_estimator_that_scales_in_place_leaves_the_folds_rows_alone(fold_of):
    steps = [("scale", MinMaxScaler(copy=False)), ("fit", GaussianNB())]
    model = {
        "kind": "sklearn",
        "estimator": "sklearn.pipeline.Pipeline",
        "params": {"steps": steps},
    }
    study = Study.checked({"datasets": {"a": {"bundled": "-"}}, "models": {"mine": model}})
    fold, untouched = fold_of(), fold_of()
    fit_run(fold, study.recipe("mine"))
    assert (fold.train.inputs == untouched.train.inputs).all()
    assert (fold.validation.inputs == untouched.validation.inputs).all()
