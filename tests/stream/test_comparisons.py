from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import matthews_corrcoef, r2_score

from qverdict.errors import InputError
from qverdict.stream import BenchmarkSuite, NoChange, PrequentialEvaluator
from qverdict.stream.comparisons import compare_runs, estimate


class Echo:
    """Its stream carries the prediction in place of the features."""

    def predict_one(self, x):
        return x

    def learn_one(self, x, y):
        pass


def played(said, truth, name="m", seed=0, task="classification", **settings):
    stream = zip(np.asarray(said).tolist(), truth.tolist(), strict=True)
    evaluator = PrequentialEvaluator(task, normalize_target=False, **settings)
    return replace(evaluator.run(Echo(), stream, name), seed=seed)


def erring(rate, name, n=2000, n_seeds=3, stream="stream"):
    truth, rng = np.arange(n) % 2, np.random.default_rng([*name.encode(), n])
    runs = [played(truth ^ (rng.random(n) < rate), truth, name, seed) for seed in range(n_seeds)]
    return [replace(run, dataset_name=stream) for run in runs]


def compared(results, pairs=(("a", "b"),), networks=()):
    return compare_runs(results, pairs, metric=None, alpha=0.05, margin=0.05, networks=networks)


@pytest.mark.parametrize(
    ("n", "size", "n_batches"), [(550, 125, 4), (570, 125, 5), (2501, 250, 10), (10_000, 500, 20)]
)
@pytest.mark.parametrize(("metric", "oracle"), [("mcc", matthews_corrcoef), ("r2", r2_score)])
def test_the_jackknife_leaves_out_each_batch_whatever_the_window(
    n, size, n_batches, metric, oracle
):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=n)
    said = np.where(rng.random(n) < 0.7, truth, rng.integers(3, size=n))
    task = "regression" if metric == "r2" else "classification"
    batch = np.minimum(np.arange(n) // size, n_batches - 1)
    expected = [oracle(truth[batch != b], said[batch != b]) for b in range(n_batches)]
    run = played(said, truth, task=task, window_size=333)
    assert run.jackknife[metric] == pytest.approx(expected)


def test_with_one_seed_and_unrelated_batches_it_is_the_t_interval_of_batch_means():
    wrong = np.array([10, 40, 5, 30, 12, 50, 20, 45])  # alternating, so nothing is added
    said = np.concatenate([np.arange(125) < count for count in wrong]).astype(int)
    truth = np.zeros(1000, int)
    gap = estimate([played(said, truth)], [played(truth, truth)], "accuracy")
    assert gap.bounds(0.025) == pytest.approx(
        stats.ttest_1samp(-wrong / 125, 0).confidence_interval()
    )


def test_where_only_seeds_differ_it_is_the_t_interval_of_the_seeds():
    truth, wrong = np.zeros(1000, int), [5, 20, 11]
    runs = [played((np.arange(1000) % 125 < k) * 1, truth, seed=k) for k in wrong]
    perfect = [played(truth, truth, seed=k) for k in reversed(wrong)]
    assert estimate(runs, perfect, "accuracy").bounds(0.025) == pytest.approx(
        stats.ttest_1samp(-np.array(wrong) / 125, 0).confidence_interval()
    )


def test_the_interval_holds_where_errors_come_in_spells_and_the_lead_drifts():
    rng, n, truth = np.random.default_rng(0), 2000, np.zeros(2000, int)
    rates = np.linspace(0.3, 0.1, n // 40), np.full(n // 40, 0.25)  # 0.05 apart on average
    missed = missed_if_independent = 0
    for _ in range(200):
        a, b = (np.repeat(rng.random(n // 40) < rate, 40).astype(int) for rate in rates)
        low, high = estimate([played(a, truth)], [played(b, truth)], "accuracy").bounds(0.025)
        missed += not low < 0.05 < high
        missed_if_independent += abs(np.mean(b - a) - 0.05) > 1.96 * stats.sem(b - a)
    assert 0 < missed <= 14 < 100 < missed_if_independent


def test_each_pair_gets_an_answer_on_each_stream_and_streams_are_one_family():
    results = erring(0.1, "a") + erring(0.2, "b")
    results += erring(0.1, "a", 20_000, stream="long") + erring(0.1, "b", 20_000, stream="long")
    table = compared(results, [("a", "b"), ("b", "a")])
    assert table[["dataset", "model", "verdict", "answer"]].values.tolist() == [
        ["stream", "a", "better", "yes"],
        ["stream", "b", "worse", "no"],
        ["long", "a", "equivalent", "no"],
        ["long", "b", "equivalent", "no"],
    ]
    first = table.iloc[0]
    assert first["difference"] == pytest.approx(0.2, abs=0.03)  # MCC is 1 - 2 x the error rate
    assert (first["metric"], first["p_holm"]) == ("mcc", 2 * first["p"])
    assert table["caution"].isna().all()


@pytest.mark.parametrize(
    ("other", "n", "caution"),
    [
        (lambda: erring(0.3, "b", n_seeds=2), 2000, "n_runs to 3"),
        (lambda: erring(0.3, "b", 437), 437, "takes 438"),
        (lambda: erring(0.3, "b", 1000), 2000, "different numbers of instances"),
        (lambda: erring(0.5, "b"), 2000, "b stayed at chance"),
        (lambda: [replace(r, n_scored=1900) for r in erring(0.3, "b")], 2000, "abstained"),
        (lambda: [replace(r, jackknife={}) for r in erring(0.3, "b")], 2000, "Run them again"),
    ],
)
def test_a_verdict_is_withheld_with_its_reason(other, n, caution):
    row = compared(erring(0.1, "a", n) + other(), networks=["a", "b"]).iloc[0]
    assert (row["verdict"], row["answer"]) == ("inconclusive", "open")
    assert caution in row["caution"]


def test_a_rival_at_chance_can_be_beaten_on_the_shortest_stream():
    assert (
        compared(erring(0.1, "a", 438) + erring(0.5, "b", 438), networks="a")["answer"][0] == "yes"
    )


def test_a_failed_seed_is_not_left_out():
    results = erring(0.1, "a", n_seeds=4) + erring(0.3, "b", n_seeds=4)
    results[0].error = "diverged"
    assert compared(results)[["difference", "verdict", "answer"]].isna().all(axis=None)


def test_stored_runs_give_the_same_verdict(tmp_path):
    suite = BenchmarkSuite({"a": NoChange()}, ["phishing"])
    suite.load_results(erring(0.1, "a") + erring(0.2, "b"))
    before = suite.compare([("a", "b")], metric="accuracy")
    suite.to_json(tmp_path)
    suite.load_results(tmp_path)
    assert suite.compare([("a", "b")], metric="accuracy").equals(before)
    assert before["difference"][0] == pytest.approx(0.1, abs=0.02)
    with pytest.raises(InputError, match="pairs of two"):
        suite.compare(("a", "b"))
