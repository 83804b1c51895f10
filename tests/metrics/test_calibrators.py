import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from sklearn.linear_model import LogisticRegression

from qverdict.metrics import fit_platt, fit_temperature, nll, roc_auc, sigmoid

pytestmark = pytest.mark.filterwarnings("error")


def overconfident(seed, n_rows=300):
    rng = np.random.default_rng(seed)
    truth = rng.normal(-1, 2, n_rows)
    return rng.binomial(1, sigmoid(truth)), 3 * truth + 1


@given(st.integers(0, 1000))
def test_platt_is_a_logistic_regression_on_soft_targets(seed):
    labels, logits = overconfident(seed)
    positives, negatives = labels.sum(), (1 - labels).sum()
    targets = np.where(labels, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    oracle = LogisticRegression(C=np.inf, tol=1e-10, solver="newton-cholesky").fit(
        np.tile(logits, 2)[:, None], np.repeat([1, 0], labels.size), np.append(targets, 1 - targets)
    )
    assert fit_platt(labels, logits) == pytest.approx((oracle.coef_[0, 0], oracle.intercept_[0]))


@given(st.sampled_from([1e-6, 3.0, 1e6]), st.sampled_from([0, 100]))
def test_platt_is_blind_to_the_units_of_the_logits(scale, offset):
    labels, logits = overconfident(0)
    moved = scale * logits + offset
    expected = fit_platt(labels, logits)(logits)
    assert fit_platt(labels, moved)(moved) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("scale", [0.01, 1, 1e6])
def test_the_temperature_minimises_the_nll(scale):
    labels, logits = overconfident(1)
    best = minimize_scalar(lambda t: nll(labels, logits / t), bracket=(1, 2)).x
    assert fit_temperature(labels, scale * logits) == pytest.approx((1 / best / scale, 0), rel=1e-5)


def test_one_huge_correct_logit_does_not_move_the_temperature():
    labels, logits = overconfident(1)
    with_outlier = fit_temperature(np.append(labels, 1), np.append(logits, 1e6))
    assert with_outlier == pytest.approx(fit_temperature(labels, logits), rel=1e-5)


@pytest.mark.parametrize("ends", [(0.5, 1), (0.5, 5), (8, 9)])
def test_a_grid_gives_its_best_temperature(ends):
    labels, logits = overconfident(2)
    grid = np.linspace(*ends, 37)
    best = min(grid, key=lambda t: nll(labels, logits / t))
    assert 1 / fit_temperature(labels, logits, grid).slope == pytest.approx(best)


@pytest.mark.parametrize("fit", [fit_platt, fit_temperature])
@pytest.mark.parametrize("size", [1e-3, 1, 1e6])
def test_separated_rows_get_the_rule_of_succession(fit, size):
    labels = np.repeat([0, 1], 8)
    calibrator = fit(labels, size * (2.0 * labels - 1))
    assert sigmoid(calibrator(np.array([-size, size]))) == pytest.approx([0.1, 0.9])


@pytest.mark.parametrize("value", [0, 0.1, -3, 1e6])
def test_constant_logits_give_about_the_prevalence(value):
    labels, logits = np.repeat([0, 1], [90, 10]), np.full(100, float(value))
    platt = fit_platt(labels, logits)
    assert platt.slope == 0
    assert sigmoid(platt.intercept) == pytest.approx((90 / 92 + 10 * 11 / 12) / 100)
    # A temperature cannot carry a logit across 0.
    tempered = sigmoid(fit_temperature(labels, logits)(logits))
    assert tempered == pytest.approx(0.1 if value < 0 else 0.5, abs=1e-5)


def test_a_temperature_never_reverses_the_order():
    labels, logits = overconfident(3)
    probabilities = sigmoid(fit_temperature(labels, -logits)(-logits))
    assert roc_auc(labels, probabilities) == pytest.approx(roc_auc(labels, -logits))
    assert probabilities == pytest.approx(0.5, abs=1e-5)


def test_platt_never_gives_higher_logits_lower_probabilities():
    labels = np.arange(200) % 4 == 0
    logits = np.random.default_rng(0).normal(-2.0 * labels)
    calibrated = fit_platt(labels, logits)(logits)
    assert (np.diff(calibrated[logits.argsort()]) >= 0).all()
    assert 1 / (1 + np.exp(-calibrated)) == pytest.approx(0.25, abs=0.01)
