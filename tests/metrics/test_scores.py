import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle
from sklearn.calibration import calibration_curve

from qverdict import metrics


@st.composite
def scored_rows(draw):
    """Labels of both classes and logits, from heavily tied to all distinct."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows, decimals = draw(st.integers(2, 120)), draw(st.sampled_from([0, 1, 9]))
    labels = rng.permutation(np.append([0, 1], rng.random(n_rows - 2) < 0.3))
    return labels, np.round(rng.normal(draw(st.sampled_from([-1, 0, 2])) * labels), decimals)


@given(scored_rows())
def test_scores_agree_with_scikit_learn(rows):
    labels, logits = rows
    probabilities = 1 / (1 + np.exp(-logits))
    for ours, theirs, scores in [
        (metrics.mcc, oracle.matthews_corrcoef, logits > 0),
        (metrics.roc_auc, oracle.roc_auc_score, logits),
        (metrics.average_precision, oracle.average_precision_score, logits),
        (metrics.brier, oracle.brier_score_loss, probabilities),
    ]:
        assert ours(labels, scores) == pytest.approx(theirs(labels, scores), abs=1e-12)
    assert metrics.nll(labels, logits) == pytest.approx(oracle.log_loss(labels, probabilities))


@pytest.mark.parametrize("copies", [1, 40])
def test_mcc_of_a_published_confusion_matrix_at_any_size(copies):
    counts = copies * np.array([56_787, 77, 19, 79])
    labels, predicted = np.repeat([0, 0, 1, 1], counts), np.repeat([0, 1, 0, 1], counts)
    assert metrics.mcc(labels, predicted) == pytest.approx(0.638180, abs=5e-7)


def exact_signed_square_of_mcc(labels, predicted):
    (tn, fp), (fn, tp) = np.bincount(2 * labels + predicted, minlength=4).reshape(2, 2).tolist()
    top = tp * tn - fp * fn
    return Fraction(top * abs(top), (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))


def assert_is_the_highest_best_cut(labels, logits):
    levels = np.unique(logits)
    cuts = (levels[1:] + levels[:-1]) / 2
    expected = max(cuts, key=lambda cut: (exact_signed_square_of_mcc(labels, logits > cut), cut))
    cut, score = metrics.best_threshold(labels, logits)
    assert cut == pytest.approx(expected)
    assert score == pytest.approx(oracle.matthews_corrcoef(labels, logits > cut))


@given(scored_rows().filter(lambda rows: np.ptp(rows[1]) > 0))
def test_the_threshold_is_the_highest_exact_maximiser(rows):
    assert_is_the_highest_best_cut(*rows)


def test_round_off_does_not_break_a_tie_between_cuts():
    # Flagging five rows or eight gives an MCC of 1/sqrt(6), and in floats the second is ahead.
    assert_is_the_highest_best_cut(np.array([0, 0, 1, 1, 1, 0, 0, 1, 0, 0]), -np.arange(10.0))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_cut_separates_neighbouring_floats(dtype):
    low = np.nextafter(dtype(1), dtype(2))
    logits = np.array([low, np.nextafter(low, dtype(2))])
    assert (logits > metrics.best_threshold(np.array([0, 1]), logits).cut).tolist() == [False, True]


def test_constant_logits_flag_no_row():
    assert metrics.best_threshold(np.array([0, 1, 0]), np.full(3, 2.5)) == (2.5, 0)


def test_a_diverged_model_has_no_threshold():
    assert np.isnan(metrics.best_threshold(np.array([0, 1, 0]), np.array([0, np.nan, 1]))).all()


def test_ranking_is_undefined_without_positives():
    assert math.isnan(metrics.roc_auc(np.zeros(3), np.arange(3.0)))
    assert math.isnan(metrics.average_precision(np.zeros(3), np.arange(3.0)))


@pytest.mark.parametrize(("strategy", "n_bins"), [("quantile", 10), ("uniform", 15)])
def test_ece_weighs_the_gaps_of_scikit_learns_curve(strategy, n_bins):
    rng = np.random.default_rng(0)
    probabilities = rng.beta(2, 3, 1000)
    labels = rng.binomial(1, probabilities**2)
    rates, means = calibration_curve(labels, probabilities, n_bins=n_bins, strategy=strategy)
    if strategy == "quantile":
        bins, sizes = None, None
    else:
        bins = metrics.equal_width_bins(probabilities, n_bins)
        sizes = np.trim_zeros(np.histogram(probabilities, n_bins, (0, 1))[0])
    expected = np.average(np.abs(rates - means), weights=sizes)
    assert metrics.ece(labels, probabilities, bins) == pytest.approx(expected)


@given(scored_rows())
def test_tied_scores_share_a_bin_so_row_order_is_irrelevant(rows):
    labels, probabilities = rows[0], metrics.sigmoid(rows[1])
    bins = metrics.equal_count_bins(probabilities)
    assert len(set(zip(probabilities, bins, strict=True))) == len(set(probabilities))
    order = np.argsort(labels)
    reordered = metrics.ece(labels[order], probabilities[order])
    assert metrics.ece(labels, probabilities) == pytest.approx(reordered)


@pytest.mark.filterwarnings("error")
def test_huge_logits_do_not_overflow():
    logits = np.array([-1e6, 1e6], dtype=np.float32)
    assert metrics.sigmoid(logits).tolist() == [0, 1]
    assert metrics.nll(np.array([1, 1]), logits) == 5e5
