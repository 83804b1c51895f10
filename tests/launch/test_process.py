from qverdict import run_benchmark
from qverdict.models import HybridBinaryClassifier
from qverdict.pipeline.process import use_threads


def test_threads_change_no_number_of_a_wide_circuit(imbalanced):
    def hybrid(n_input_features):
        return HybridBinaryClassifier(n_input_features, n_qubits=14, n_layers=1)

    def scores(threads):
        use_threads(threads)
        result = run_benchmark({"table": imbalanced(240, 30)}, hybrid, n_splits=2, max_epochs=1)
        return [(fold.threshold, fold.brier) for fold in result.folds]

    try:
        assert scores(4) == scores(1)
    finally:
        use_threads(1)
