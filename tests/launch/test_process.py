from numba.core.caching import IndexDataCacheFile

from qverdict import run_benchmark
from qverdict.models import HybridBinaryClassifier
from qverdict.pipeline.steps.process import share_kernel_cache, use_threads


def test_two_jobs_that_compile_at_once_each_load_their_own_kernel(tmp_path, monkeypatch):
    monkeypatch.setattr(IndexDataCacheFile, "save", IndexDataCacheFile.save)  # Undone afterwards.
    share_kernel_cache()
    first, second = (IndexDataCacheFile(str(tmp_path), "kernel", 0) for _ in range(2))
    save_data = first._save_data

    def overtaken(name, data):
        """The other job saves while this one is in the middle of saving."""
        with monkeypatch.context() as patch:
            patch.setattr(second, "_load_index", dict)
            second.save("float64", "double code")
        save_data(name, data)

    first._save_data = overtaken
    first.save("float32", "single code")
    assert (second.load("float32"), second.load("float64")) == ("single code", "double code")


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
