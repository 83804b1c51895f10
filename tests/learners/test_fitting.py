import json
import math
import pickle

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict import FittedRun, HybridClassifier
from qverdict.config.protocol import Preparation
from qverdict.config.settings import Study
from qverdict.config.tuning import Search
from qverdict.errors import InputError
from qverdict.learners import chosen_settings, fit_run, tune
from qverdict.learners.tuning import draw

CIRCUIT = """
import numpy as np
import pennylane as qml

TWIST = {twist}

def mine(inputs, weights):
    qml.AngleEmbedding(inputs, wires=range(2))
    qml.RY(weights[0] + TWIST, wires=0)
    qml.CRY(weights[1], wires=[0, 1])
    return [qml.expval(qml.Z(0)), qml.expval(qml.Z(1))]
"""


def hybrid(max_epochs=4, **options):
    models = {"hybrid": {"kind": "serial", "n_qubits": 2, **options}}
    study = {"datasets": {"a": {"bundled": "-"}}, "models": models, "max_epochs": max_epochs}
    return Study.checked(study).recipe("hybrid")


def own_circuit(folder, twist):
    (folder / "mine.py").write_text(CIRCUIT.format(twist=twist))
    return {"circuit": f"{folder}/mine.py:mine", "weight_shapes": {"weights": [2]}}


def test_quantile_scaling_never_sees_a_test_row(tables, fold_of):
    one, other = (fold_of(table, scaling="quantile") for table in tables[:2])
    assert (one.train.inputs == other.train.inputs).all()


def test_tuning_never_sees_an_outer_test_row(tables):
    search = Search({"lr": [0.001, 0.1]}, 5, 2)
    one, other = (tune(t, tables[2], 0, hybrid(), Preparation(), search, "mcc") for t in tables[:2])
    pd.testing.assert_frame_equal(one, other, check_exact=True)
    assert len(one) == 4
    best = one[one["trial"] == one.groupby("trial")["mcc"].mean().idxmax()]
    assert chosen_settings(one) == json.loads(best["hyperparameters"].iloc[0])


@given(sizes=st.lists(st.integers(1, 4), min_size=1, max_size=4), n_trials=st.integers(1, 30))
def test_trials_are_distinct_points_of_the_space(sizes, n_trials):
    space = {f"axis{at}": [*range(size)] for at, size in enumerate(sizes)}
    points = draw(space, n_trials, seed=1)
    assert len({str(point) for point in points}) == len(points) == min(n_trials, math.prod(sizes))
    assert all(point[axis] in values for point in points for axis, values in space.items())


@pytest.mark.parametrize(
    "options",
    [
        {"shots": 50, "device_name": "default.qubit", "diff_method": "parameter-shift"},
        {"encoding_type": "amplitude"},
    ],
    ids=str,
)
def test_a_run_is_repeatable_and_survives_saving(tables, fold_of, tmp_path, options):
    fold = fold_of()
    fold = type(fold)(**vars(fold) | {"train": fold.validation})  # Few rows: shift rules are slow.
    run, again = (fit_run(fold, hybrid(1, n_layers=1, **options)).run for _ in range(2))
    run.save(tmp_path)
    rows = tables[0].features.head(9)
    for other in (again, FittedRun.load(tmp_path)):
        assert other.predict_proba(rows).tolist() == run.predict_proba(rows).tolist()


def test_probabilities_are_calibrated_by_default(tables, fold_of):
    run, rows = fit_run(fold_of(), hybrid()).run, tables[0].features
    assert run.predict_proba(rows).mean() == pytest.approx(0.2, abs=0.05)
    assert run.predict_proba(rows, calibrated=False).mean() > 0.28


def test_a_run_whose_circuit_draws_another_constant_refuses_to_load(fold_of, tmp_path):
    options = own_circuit(tmp_path, "np.random.default_rng().uniform(1, 1e6)")
    fit_run(fold_of(), hybrid(**options)).run.save(tmp_path / "run")
    (tmp_path / "mine.py").unlink()  # Its copy then runs afresh, as in another process.
    with pytest.raises(InputError, match="is not the model that was trained"):
        FittedRun.load(tmp_path / "run")


def test_an_edit_between_fitting_and_saving_does_not_reach_the_run(imbalanced, tmp_path):
    X, y = imbalanced()
    model = HybridClassifier(2, max_epochs=3, hybrid_options=own_circuit(tmp_path, 0)).fit(X, y)
    own_circuit(tmp_path, 2)
    model.run_.save(tmp_path / "run")
    for run in (FittedRun.load(tmp_path / "run"), pickle.loads(pickle.dumps(model)).run_):
        assert run.predict_proba(X).tolist() == model.predict_proba(X)[:, 1].tolist()


def test_a_run_keeps_no_row_of_the_data(fold_of):
    fold = fold_of()
    kept = fit_run(fold, hybrid(1)).run.witness.inputs
    assert {*map(tuple, kept)}.isdisjoint(map(tuple, fold.train.inputs.tolist()))


def test_a_run_from_a_later_release_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="format_version 99"):
        FittedRun.load(tmp_path)
