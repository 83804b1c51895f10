import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import matthews_corrcoef
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from qverdict import FittedRun, HybridClassifier, HybridRegressor


@parametrize_with_checks(
    [HybridClassifier(2, 1, max_epochs=15, lr=0.1), HybridRegressor(2, 1, max_epochs=15, lr=0.1)],
)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_it_works_in_a_pipeline_and_a_grid_search(imbalanced):
    pipeline = make_pipeline(PCA(2), HybridClassifier(2, max_epochs=20))
    grid = {"hybridclassifier__lr": [1e-7, 0.05]}
    search = GridSearchCV(pipeline, grid, scoring="neg_brier_score", cv=2).fit(*imbalanced())
    X, y = imbalanced(seed=1)
    assert matthews_corrcoef(y, search.predict(X)) > 0.5


@pytest.mark.parametrize("names", [["common", "rare"], ["usual", "rare"]])
def test_text_labels_categories_and_gaps_give_calibrated_probabilities(imbalanced, names):
    X, y = imbalanced(n_rows=1000, n_positives=100)
    frame = pd.DataFrame(X).add_prefix("x").assign(colour=["red", "blue", None, "red"] * 250)
    frame.loc[::9, "x0"] = np.nan
    model = HybridClassifier(3).fit(frame, np.array(names)[y])
    rare = model.predict_proba(frame)[:, list(model.classes_).index("rare")]
    assert rare.mean() == pytest.approx(0.1, abs=0.03)
    assert matthews_corrcoef(y, model.predict(frame) == "rare") > 0.5
    assert (model.predict(frame) == model.classes_[(model.decision_function(frame) > 0) * 1]).all()


@pytest.fixture
def mixed(imbalanced):
    X, y = imbalanced()
    frame = pd.DataFrame(X).add_prefix("x").assign(ward=pd.Categorical([1, 2, 3] * 80))
    frame.loc[::9, "x0"] = np.nan
    return frame, y


def quick():
    return HybridClassifier(2, 1, max_epochs=3)


@pytest.mark.parametrize("names", [["no", "yes"], [1, 0]])
def test_its_run_predicts_as_it_does_and_spells_labels_alike(mixed, names):
    frame, y = mixed
    model = quick().fit(frame, np.array(names)[y])
    table = model.run_.predict_table(frame)
    rare = model.predict_proba(frame)[:, list(model.classes_).index(names[1])]
    np.testing.assert_allclose(table["probability"], rare)
    assert table["label"].tolist() == model.predict(frame).astype(str).tolist()


@pytest.mark.parametrize("kind", ["Float64", object])
def test_numbers_are_numbers_in_any_dtype(mixed, kind):
    frame, y = mixed
    other = frame.astype({"x0": kind})
    expected = quick().fit(frame, y).predict_proba(frame)
    np.testing.assert_array_equal(quick().fit(other, y).predict_proba(other), expected)


def test_infinity_beside_categories_is_refused(mixed):
    frame, y = mixed
    with pytest.raises(ValueError, match="x1"):
        quick().fit(frame.assign(x1=np.inf), y)


def test_a_column_of_identifiers_is_left_out(imbalanced):
    X, y = imbalanced()
    frame = pd.DataFrame(X).add_prefix("x")
    named = frame.assign(id=[f"p{row}" for row in range(len(y))])
    with pytest.warns(match='"id" is left out'):
        model = quick().fit(named, y)
    assert (model.predict_proba(named) == quick().fit(frame, y).predict_proba(frame)).all()


def test_a_run_saves_to_and_loads_from_the_home_folder(mixed, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    model = quick().fit(*mixed)
    model.run_.save("~/run")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert FittedRun.load("~/run").predict(mixed[0]).tolist() == model.predict(mixed[0]).tolist()
