import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from qverdict.stream import PrequentialEvaluator, metrics

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
MACRO = {"average": "macro", "zero_division": 0}
ORACLES = {
    "classification": {
        metrics.Accuracy: sk.accuracy_score,
        metrics.MacroF1: lambda *pair: sk.f1_score(*pair, **MACRO),
        metrics.MacroPrecision: lambda *pair: sk.precision_score(*pair, **MACRO),
        metrics.MacroRecall: lambda *pair: sk.recall_score(*pair, **MACRO),
        metrics.MCC: sk.matthews_corrcoef,
        metrics.Kappa: sk.cohen_kappa_score,
    },
    "regression": {
        metrics.MAE: sk.mean_absolute_error,
        metrics.RMSE: sk.root_mean_squared_error,
        metrics.R2: sk.r2_score,
    },
}
VALUES = {
    "classification": st.sampled_from(["cat", "dog", "owl", "eel"]),
    "regression": st.integers(-400, 400).map(lambda quarter: quarter / 4),
}


class Echo:
    def predict_one(self, x):
        return x["guess"]

    def learn_one(self, x, y):
        pass


def evaluate(task, pairs, **settings):
    evaluator = PrequentialEvaluator(task, normalize_target=False, **settings)
    return evaluator.run(Echo(), [({"guess": guess}, truth) for truth, guess in pairs])


def expected(oracle, pairs):
    scored = [pair for pair in pairs if None not in pair]
    value = oracle(*zip(*scored, strict=True)) if scored else math.nan
    return pytest.approx(value, nan_ok=True, abs=1e-12)


@pytest.mark.parametrize("task", ORACLES)
@given(data=st.data())
def test_single_updates_whole_runs_and_windows_agree_with_scikit_learn(task, data):
    value = st.one_of(VALUES[task], VALUES[task], st.none())
    pairs = data.draw(st.lists(st.tuples(value, value), min_size=1, max_size=40))
    size = data.draw(st.integers(1, 20))
    result = evaluate(task, pairs, window_size=size)
    last_window = pairs[(len(pairs) - 1) // size * size :]
    for kind, oracle in ORACLES[task].items():
        metric = kind()
        for pair in pairs:
            metric.update(*pair)
        overall = expected(oracle, pairs)
        assert metric.get() == overall
        assert result.metrics[kind.name] == overall
        assert result.windowed_metrics[kind.name][-1] == expected(oracle, last_window)


def test_mcc_of_a_published_confusion_matrix():
    pairs = [(0, 0)] * 56_787 + [(0, 1)] * 77 + [(1, 0)] * 19 + [(1, 1)] * 79
    result = evaluate("classification", pairs, window_size=50_000)
    assert result.metrics["mcc"] == pytest.approx(0.638180, abs=1e-6)


def test_temporal_kappa_measures_the_gain_over_repeating_the_last_label():
    pairs = list(zip("aaabbbaa", "aaabbaaa", strict=True))
    # The model gets 7 of 8; the last label gets 5, one of them across a window's edge.
    result = evaluate("classification", pairs, window_size=4)
    assert result.metrics["kappa_temporal"] == pytest.approx((7 - 5) / (8 - 5))
    assert result.windowed_metrics["kappa_temporal"] == [1, 0]


def test_r2_keeps_its_digits_when_targets_lie_far_from_zero():
    pairs = [(1e9 + i % 7, 1e9 + i % 5) for i in range(500)]
    result = evaluate("regression", pairs, window_size=64)
    assert result.metrics["r2"] == pytest.approx(sk.r2_score(*zip(*pairs, strict=True)))


def test_a_constant_target_has_no_spread_left_over_from_rounding():
    assert evaluate("regression", [(0.1, 0.2)] * 50, window_size=7).metrics["r2"] == 0
