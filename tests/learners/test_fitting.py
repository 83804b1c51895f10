import json
import math
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from qverdict import FittedRun, FocalLoss
from qverdict.config.protocol import Preparation
from qverdict.config.training import Training
from qverdict.data import Dataset
from qverdict.errors import InputError
from qverdict.learners import chosen_settings, fit_run, prepare_fold, tune
from qverdict.learners.tuning import draw
from qverdict.models import HybridBinaryClassifier, kinds
from qverdict.splits.splitters import Splitter

PREPARATION, TRAINING = Preparation().model_dump(), Training(max_epochs=4).model_dump()
HYBRID = partial(HybridBinaryClassifier, n_qubits=2)


@pytest.fixture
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


def fitted(dataset, splitter, build, **preparation):
    settings = PREPARATION | preparation
    return fit_run(
        prepare_fold(dataset, splitter.split(0), splitter.seeds(0), **settings), build, TRAINING
    ).run


@pytest.mark.parametrize("scaling", ["standard", "quantile"])
@pytest.mark.parametrize(
    "build", [HYBRID, kinds.control_of(HYBRID), kinds.logistic, kinds.boosting]
)
def test_changing_test_rows_changes_nothing_that_was_learned(tables, build, scaling):
    one, other = (fitted(table, tables[2], build, scaling=scaling) for table in tables[:2])
    torch.testing.assert_close(one.model.state_dict(), other.model.state_dict(), atol=0, rtol=0)
    assert (one.cut, one.calibrator) == (other.cut, other.calibrator)
    assert asdict(one.preprocessor) == asdict(other.preprocessor)


def test_tuning_never_sees_an_outer_test_row(tables):
    search = {"space": {"lr": [0.001, 0.1]}, "n_trials": 5, "inner_folds": 2}
    one, other = (
        tune(table, tables[2], 0, HYBRID, FocalLoss, PREPARATION, TRAINING, **search)
        for table in tables[:2]
    )
    pd.testing.assert_frame_equal(one, other, check_exact=True)
    assert len(one) == 4
    best = one[one["trial"] == one.groupby("trial")["mcc"].mean().idxmax()]
    assert chosen_settings(one) == json.loads(best["hyperparameters"].iloc[0])


@given(sizes=st.lists(st.integers(1, 4), min_size=1, max_size=4), n_trials=st.integers(1, 30))
def test_trials_are_distinct_points_of_the_space(sizes, n_trials):
    space = {f"axis{at}": [*range(size), 0] for at, size in enumerate(sizes)}
    points = draw(space, n_trials, seed=1)
    assert len({str(point) for point in points}) == len(points) == min(n_trials, math.prod(sizes))
    assert all(point[axis] in values for point in points for axis, values in space.items())


@pytest.mark.parametrize(
    "options",
    [
        {"shots": 50},
        {"shots": 50, "device_name": "default.qubit", "diff_method": "parameter-shift"},
        {"encoding_type": "amplitude"},
    ],
    ids=str,
)
def test_a_run_is_repeatable_and_survives_saving(tables, tmp_path, options):
    dataset, _, splitter = tables
    fold = prepare_fold(dataset, splitter.split(0), splitter.seeds(0), **PREPARATION)
    fold = type(fold)(**vars(fold) | {"train": fold.validation})  # Few rows: shift rules are slow.
    build, training = partial(HYBRID, n_layers=1, **options), TRAINING | {"max_epochs": 1}
    run, again = (fit_run(fold, build, training).run for _ in range(2))
    run.save(tmp_path)
    rows = dataset.features.head(9)
    for other in (again, FittedRun.load(tmp_path)):
        assert other.predict_proba(rows).tolist() == run.predict_proba(rows).tolist()


def test_probabilities_are_calibrated_by_default(tables):
    dataset, _, splitter = tables
    run, rows = fitted(dataset, splitter, HYBRID), dataset.features
    assert run.predict_proba(rows).mean() == pytest.approx(0.2, abs=0.05)
    assert run.predict_proba(rows, calibrated=False).mean() > 0.35


def test_a_run_from_a_later_release_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="format_version 99"):
        FittedRun.load(tmp_path)
