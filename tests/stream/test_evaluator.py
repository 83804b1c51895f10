import itertools
import math
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import datasets, dummy, evaluate, linear_model, metrics, naive_bayes, preprocessing

from qverdict.errors import InputError
from qverdict.stream import PrequentialEvaluator, WindowedEvaluator

FOUR = ("accuracy", "f1", "precision", "recall")


class Spy:
    def __init__(self, answer=None):
        self.answer, self.calls, self.learned = answer, [], []

    def predict_one(self, x):
        self.calls.append(("predict", x))
        return self.answer

    def learn_one(self, x, y):
        self.calls.append(("learn", x))
        self.learned.append((x, y))


def numbered(labels):
    return [({"i": i}, label) for i, label in enumerate(labels)]


def regressor():
    return preprocessing.StandardScaler() | linear_model.LinearRegression()


@pytest.mark.parametrize(
    ("stream", "scores"),
    [
        ("phishing", [0.884708, 0.883465, 0.882190, 0.885528]),
        ("image_segments", [0.733651, 0.732179, 0.752441, 0.733735]),
    ],
)
def test_naive_bayes_reaches_its_reference_scores(stream, scores):
    result = PrequentialEvaluator("classification").run(naive_bayes.GaussianNB(), stream)
    assert [result.metrics[name] for name in FOUR] == pytest.approx(scores, abs=1e-6)
    assert result.n_scored == result.n_samples - 1
    assert (result.framework_name, result.dataset_name) == ("GaussianNB", stream)


def test_windows_start_afresh_and_include_the_partial_last_one():
    evaluator = PrequentialEvaluator("classification", window_size=500)
    windows = evaluator.run(naive_bayes.GaussianNB(), "phishing").windowed_metrics
    assert windows["accuracy"] == pytest.approx([0.857715, 0.904, 0.9], abs=1e-6)
    assert windows["f1"] == pytest.approx([0.854690, 0.903030, 0.899922], abs=1e-6)


def test_regression_reaches_its_reference_scores():
    raw = PrequentialEvaluator("regression", normalize_target=False)
    assert raw.run(regressor(), "trump_approval").metrics == pytest.approx(
        {"mae": 1.314548, "rmse": 3.911981, "r2": -4.230355}, abs=1e-6
    )
    scaled = PrequentialEvaluator("regression").run(regressor(), "trump_approval")
    assert scaled.primary_metric() == pytest.approx(0.277, abs=0.001)  # 0.932 if the target leaks


@pytest.mark.parametrize("delay", [0, 25])
def test_scores_agree_with_rivers_progressive_validation(delay):
    theirs = metrics.Accuracy() + metrics.MacroF1() + metrics.MCC() + metrics.CohenKappa()
    # River counts the instance itself in its delay.
    evaluate.progressive_val_score(
        datasets.Phishing(), naive_bayes.GaussianNB(), theirs, delay=delay + 1
    )
    evaluator = PrequentialEvaluator("classification", delay=delay)
    ours = evaluator.run(naive_bayes.GaussianNB(), datasets.Phishing()).metrics
    assert [ours[name] for name in ("accuracy", "f1", "mcc", "kappa")] == pytest.approx(
        theirs.get()
    )


def test_no_target_reaches_its_own_prediction():
    targets = [3.0, 5.0, 10.0, -4.0, 8.0]
    model = Spy(answer=1.0)
    evaluator = PrequentialEvaluator("regression", keep_predictions=True)
    predictions = evaluator.run(model, numbered(targets)).predictions
    earlier = [np.mean(targets[:i]) + np.std(targets[:i]) for i in (2, 3, 4)]
    assert predictions == pytest.approx([0 + 1, 3 + 1, *earlier])
    assert model.learned[-1][1] == pytest.approx((8 - np.mean(targets)) / np.std(targets))


def test_a_delayed_label_stays_out_of_the_target_statistics_until_it_arrives():
    evaluator = PrequentialEvaluator("regression", delay=2, keep_predictions=True)
    result = evaluator.run(Spy(answer=0.0), numbered([10, 20, 60, 7, 7, 7]))
    assert result.predictions == [0, 0, 0, 10, 15, 30]


@given(
    labels=st.lists(st.sampled_from(["a", "b", "c", None]), min_size=1, max_size=60),
    delay=st.integers(0, 9),
    size=st.integers(1, 12),
)
def test_the_no_change_baseline_has_a_temporal_kappa_of_zero(labels, delay, size):
    evaluator = PrequentialEvaluator("classification", size, delay=delay)
    result = evaluator.run(dummy.NoChangeClassifier(), numbered(labels))
    assert result.error is None
    assert result.metrics["kappa_temporal"] == 0 or not result.metrics["accuracy"] < 1


@given(
    n=st.integers(1, 60), size=st.integers(1, 25), every=st.integers(1, 25), cap=st.integers(1, 70)
)
def test_each_instance_is_predicted_then_learned_once(n, size, every, cap):
    model, stream = Spy(answer=0), iter(numbered([0] * n))
    evaluator = PrequentialEvaluator("classification", size, cap, sample_runtime_every=every)
    result = evaluator.run(model, stream)
    seen = min(n, cap)
    assert model.calls == [(call, {"i": i}) for i in range(seen) for call in ("predict", "learn")]
    assert result.n_samples == result.n_scored == seen
    assert len(result.windowed_metrics["accuracy"]) == math.ceil(seen / size)
    assert len(result.runtime_per_instance_ms) == seen // every
    assert len(list(stream)) == n - seen


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_model_that_always_abstains_scores_nan(task):
    result = PrequentialEvaluator(task, window_size=2).run(Spy(), numbered([1, 0, 1]))
    assert (result.error, result.n_samples, result.n_scored) == (None, 3, 0)
    assert np.isnan(list(result.metrics.values())).all()
    assert np.isnan(list(result.windowed_metrics.values())).all()


@pytest.mark.parametrize(
    ("task", "answer"),
    [("classification", math.nan), ("regression", math.nan), ("regression", math.inf)],
)
def test_a_prediction_that_is_not_a_number_fails_the_run(task, answer):
    result = PrequentialEvaluator(task).run(Spy(answer), numbered([1, 0, 1]))
    assert f"predicted {answer} at instance 1" in result.error
    assert math.isnan(result.primary_metric())


def test_an_unlabelled_instance_is_neither_scored_nor_learned():
    model = Spy(answer=0.0)
    result = PrequentialEvaluator("regression").run(model, numbered([2.0, math.nan, None, 4.0]))
    assert (result.n_samples, result.n_scored, result.metrics["mae"]) == (4, 2, 2.0)
    assert [x["i"] for x, _ in model.learned] == [0, 3]


def test_min_max_uses_only_the_past_and_survives_gaps():
    values = [math.nan, 4, 8.0, math.inf, np.float32(5), 0, None, 2]
    stream = [({"a": value, "flat": 7, "word": "hi"}, 0) for value in values]
    model = Spy()
    PrequentialEvaluator("classification", normalize=True).run(model, stream)
    assert [x.get("a") for x, _ in model.learned] == [None, 0, 1, None, 0.25, 0, None, 0.25]
    assert {(x["flat"], x["word"]) for x, _ in model.learned} == {(0, "hi")}
    assert stream[1][0]["a"] == 4


def test_the_evaluator_leaves_the_model_trained_and_never_resets_it():
    model, evaluator = naive_bayes.GaussianNB(), PrequentialEvaluator("classification", 10, 20)
    assert [evaluator.run(model, "phishing").n_scored for _ in range(2)] == [19, 20]


def test_only_the_windowed_evaluator_prints(capsys):
    PrequentialEvaluator("classification", 2).run(Spy(1), numbered([1, 1, 0]))
    assert capsys.readouterr().out == ""
    WindowedEvaluator("classification", 2).run(Spy(1), numbered([1, 1, 0]), framework_name="one")
    assert capsys.readouterr().out.splitlines() == [
        "one on stream: 2 instances, window accuracy 1.0000",
        "one on stream: 3 instances, window accuracy 0.0000",
    ]


def test_memory_does_not_grow_with_the_stream_or_the_window():
    def peak(n):
        evaluator = PrequentialEvaluator("classification", n, n, sample_runtime_every=n)
        tracemalloc.start()
        evaluator.run(dummy.NoChangeClassifier(), itertools.cycle(numbered([0, 1, 1])))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(200_000) < 1.5 * peak(50_000)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task": "clasification"}, 'Did you mean "classification"'),
        ({"window_size": 0}, "window_size"),
        ({"window_size": 2.5}, "window_size"),
        ({"max_samples": 0}, "max_samples"),
        ({"sample_runtime_every": -1}, "sample_runtime_every"),
        ({"delay": -1}, "delay"),
        ({"normalize_target": True}, "normalize_target is for regression"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        PrequentialEvaluator(**{"task": "classification", **settings})


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        ("fishing", 'Did you mean "phishing"'),
        ("trump_approval", "is for regression"),
        ("yeast", "multi-output"),
        (42, "not a stream"),
    ],
)
def test_bad_streams_are_named(stream, message):
    with pytest.raises(InputError, match=message):
        PrequentialEvaluator("classification").run(Spy(), stream)


def test_importing_streams_loads_no_torch():
    code = "import sys, qverdict.stream; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("labels", [(-1, 1), (1, 2)])
def test_a_model_of_true_and_false_is_not_scored_against_other_labels(labels):
    stream = [({"a": float(i % 2)}, labels[i % 2]) for i in range(20)]
    result = PrequentialEvaluator("classification").run(linear_model.LogisticRegression(), stream)
    assert "Recode two classes as 0 and 1" in result.error
