import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics as oracle

from qverdict.config.settings import Shift
from qverdict.evaluate.shifts import KINDS, shift_scores, under_shifts
from qverdict.splits.prepared import Rows


@pytest.fixture
def shift(planted_run, raw_rows):
    """Gives the scores, the clean inputs and the inputs that the model saw last."""
    labels = (raw_rows["a"] + raw_rows["b"] > 13).to_numpy(int)

    def apply(*shifts, formula=lambda x: x[:, 0], seed=0):
        run = planted_run(formula, calibrator=(2.0, -2.5), cut=0.7)
        inputs = run.preprocessor.transform(raw_rows)
        listed = [Shift(kind=kind, strength=strength) for kind, strength in shifts]
        tables = under_shifts(run, Rows(inputs, labels, np.arange(len(labels))), listed, seed)
        return [*map(shift_scores, tables)], inputs, run.learner.module.seen[-1]

    apply.labels = labels
    return apply


def test_the_unshifted_row_agrees_with_scikit_learn(shift):
    (none,), inputs, _ = shift()
    labels, logits = shift.labels, inputs[:, 0].astype(float)
    expected = {
        "kind": "none",
        "mcc": oracle.matthews_corrcoef(labels, logits > 0.7),
        "roc_auc": oracle.roc_auc_score(labels, logits),
        "nll": oracle.log_loss(labels, expit(2 * logits - 2.5)),
        "brier": oracle.brier_score_loss(labels, expit(2 * logits - 2.5)),
        "raw_brier": oracle.brier_score_loss(labels, expit(logits)),
    }
    assert {name: none[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("kind", KINDS)
def test_strength_zero_changes_nothing_and_more_does(shift, kind):
    (none, zero, half), _, _ = shift((kind, 0), (kind, 0.5))
    assert zero == none | {"kind": kind}
    assert half["brier"] != none["brier"]


@pytest.mark.parametrize(
    ("kind", "mean", "deviation"),
    [("gaussian", 0, 1.25**0.5), ("offset", 0.5, 1), ("rescale", 0, 1.5)],
)
def test_numbers_move_in_scaled_units_and_nothing_else_does(shift, kind, mean, deviation):
    _, clean, seen = shift((kind, 0.5))
    assert seen[:, :2].mean(axis=0) == pytest.approx(mean, abs=0.04)
    assert seen[:, :2].std(axis=0) == pytest.approx(deviation, abs=0.04)
    assert np.array_equal(seen[:, 2:], clean[:, 2:])


def test_lost_values_become_the_median_or_the_commonest_category(shift):
    _, clean, seen = shift(("dropout", 0.3))
    lost = seen[:, 0] != clean[:, 0]
    assert lost.mean() == pytest.approx(0.3, abs=0.03)
    assert seen[lost, 0] == pytest.approx(np.median(clean[:, 0]), abs=1e-6)
    assert (seen[:, 3:].sum(axis=1) == 1).all()
    assert seen[:, 4].mean() == pytest.approx(0.5 + 0.3 * 0.5, abs=0.03)


@pytest.mark.parametrize("strength", [0.25, 0.999999])
def test_a_prior_shift_goes_that_share_of_the_way_to_all_positive(shift, strength):
    # With constant scores, average precision is the prevalence.
    (none, shifted), _, _ = shift(("prior", strength), formula=lambda x: 0 * x[:, 0])
    before = none["average_precision"]
    assert shifted["average_precision"] == pytest.approx(before + strength * (1 - before), abs=1e-3)
    assert shifted["roc_auc"] == 0.5


@pytest.mark.parametrize("kind", ["gaussian", "dropout", "prior"])
def test_draws_follow_the_seed_but_not_the_model_or_the_other_shifts(shift, kind):
    scores, _, seen = shift((kind, 0.5))
    assert np.array_equal(shift((kind, 0.5), formula=lambda x: x[:, 1])[2], seen)
    assert shift(("gaussian", 1), ("prior", 0.1), (kind, 0.5))[0][-1] == scores[-1]
    assert shift((kind, 0.5), seed=1)[0][-1] != scores[-1]
