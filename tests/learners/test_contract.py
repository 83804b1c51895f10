"""What every kind of model must do, shown on each built-in kind and on one that is added here."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import ClassVar, Literal

import numpy as np
import pytest
import safetensors.numpy
import torch
from sklearn.metrics import roc_auc_score

from qverdict import FittedRun, load_results, run_study
from qverdict.config.models import KINDS, Kind
from qverdict.config.settings import Study
from qverdict.learners import Description, Learner, fit_run, learner_of
from qverdict.learners.base import WEIGHTS
from qverdict.models import HybridBinaryClassifier


@dataclass
class NearestMean(Learner):
    direction: np.ndarray

    @classmethod
    def fit(cls, recipe, train, validation, seeds):
        gap = train.inputs[train.labels == 1].mean(0) - train.inputs[train.labels == 0].mean(0)
        return cls(np.where(np.abs(gap) > recipe.options.least_gap, gap, 0).astype(float))

    @classmethod
    def preview(cls, recipe, width):
        return cls(np.zeros(width)).describe()

    @classmethod
    def load(cls, stored):
        return cls(safetensors.numpy.load_file(stored.folder / WEIGHTS)["direction"])

    def scores(self, inputs):
        return (inputs * self.direction).sum(axis=1)

    def describe(self):
        return Description("nearest mean", self.direction.size, self.direction.size)

    def identity(self):
        return {"class": "NearestMean", "config": {}}

    def files(self):
        return {WEIGHTS: safetensors.numpy.save({"direction": self.direction})}


BUILT_IN = set(KINDS)


class Toy(Kind):
    learner = NearestMean
    space: ClassVar = {"least_gap": [0.0, 99.0]}
    kind: Literal["toy"]
    least_gap: float = 0.0


HYBRID = {"kind": "serial", "n_qubits": 2}
MODELS = {
    "serial": HYBRID | {"dropout_p": 0.1},
    "parallel": HYBRID | {"kind": "parallel", "shots": 200},
    "noisy": HYBRID | {"train_noise": "device"},
    "clean": {"kind": "clean", "of": "noisy"},
    "module": {"kind": "module", "build": lambda width: HybridBinaryClassifier(width, 2)},
    **{kind: {"kind": kind, "of": "serial"} for kind in ("control", "separable", "frozen")},
    **{kind: {"kind": kind} for kind in ("logistic", "svm", "toy")},
    "boosting": {"kind": "boosting", "params": {"max_iter": 10}},
    "forest": {"kind": "forest", "params": {"n_estimators": 9}},
    "mlp": {"kind": "mlp", "params": {"hidden_layer_sizes": [4], "learning_rate_init": 0.1}},
    "kernel": {"kind": "kernel", "n_qubits": 3},
    "projected": {"kind": "kernel", "kernel": "projected", "n_qubits": 3, "shots": 500},
    "rbf": {"kind": "control", "of": "kernel"},
    "product": {"kind": "separable", "of": "kernel"},
    "surrogate": {"kind": "surrogate", "of": "serial"},
    "waves": {"kind": "surrogate", "of": "kernel", "n_frequencies": 40},
    "pca": HYBRID | {"encoder": "pca"},
    "sklearn": {
        "kind": "sklearn",
        "estimator": "sklearn.ensemble.ExtraTreesClassifier",
        "params": {"n_estimators": 9},
    },
}
STUDY = Study.checked(
    {
        "datasets": {"a": {"bundled": "-"}},
        "models": MODELS,
        "max_epochs": 12,
        "noise_models": {"device": {"two_qubit": 0.02}},
    }
)


@pytest.fixture(scope="module", params=MODELS)
def recipe(request):
    return STUDY.recipe(request.param)


@pytest.fixture(scope="module")
def run(recipe, fold_of):
    return fit_run(fold_of(), recipe).run


def test_no_kind_escapes_these_tests():
    assert set(MODELS) >= BUILT_IN


def test_it_learns(run, fold_of):
    test = fold_of().test
    scores = run.scores(test.inputs)
    assert (scores.shape, scores.dtype) == (test.labels.shape, np.float64)
    assert roc_auc_score(test.labels, scores) > 0.75


def test_a_score_depends_on_its_own_row_alone(run, fold_of):
    inputs, exact = fold_of().test.inputs, run.learner.scores_on
    np.testing.assert_allclose(exact(inputs[:2]), exact(inputs)[:2], atol=1e-5)


def test_its_preview_foretells_its_size(run, recipe, fold_of):
    preview = learner_of(recipe).preview(recipe, fold_of().train.inputs.shape[1])
    assert preview[1:] == run.learner.describe()[1:]


def test_changing_test_rows_changes_nothing_that_it_learned(run, recipe, tables, fold_of):
    other, rows = fit_run(fold_of(tables[1]), recipe).run, tables[0].features
    assert other.decision_function(rows).tolist() == run.decision_function(rows).tolist()
    assert (other.rule, asdict(other.preprocessor)) == (run.rule, asdict(run.preprocessor))


def test_threads_give_the_serial_numbers_and_leave_global_generators_alone(run, recipe, fold_of):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before, fold = states(), fold_of()
    with ThreadPoolExecutor(3) as pool:
        rules = list(pool.map(lambda _: fit_run(fold, recipe).run.rule, range(3)))
    assert rules == [run.rule] * 3
    assert states() == before


def test_it_saves_loads_and_pickles(run, tables, tmp_path):
    run.save(tmp_path)
    rows = tables[0].features.head(9)
    for other in (FittedRun.load(tmp_path), pickle.loads(pickle.dumps(run))):
        assert other.predict_proba(rows).tolist() == run.predict_proba(rows).tolist()


def test_a_new_kind_is_tuned_scored_saved_and_reported(imbalanced, tmp_path):
    study = {
        "models": {"hybrid": HYBRID, "mine": {"kind": "toy"}},
        "tuning": {"n_trials": 2, "inner_folds": 2},
        "shifts": [{"kind": "gaussian", "strength": 1}],
        **{"n_splits": 2, "n_repeats": 1, "max_epochs": 2},
    }
    run_study(study, {"a": imbalanced()}, progress=False).save(tmp_path)
    results = load_results(tmp_path)
    mine = results.runs.query("model == 'mine'")
    assert set(mine["hyperparameters"]) == {'{"least_gap": 0.0}'}
    assert mine["mcc"].min() > 0.4
    assert "mine" in set(results.comparisons["against"]) & set(results.shifts["model"])
    assert results.run("a", "mine").learner.direction.all()
    assert results.summary.set_index("model")["architecture"]["mine"] == "nearest mean"
    assert ">mine<" in (tmp_path / "report.html").read_text()
