"""Test-then-train benchmarks for models that follow River's interface."""

from qverdict.stream.catalogue import bundled_streams
from qverdict.stream.evaluator import PrequentialEvaluator, WindowedEvaluator
from qverdict.stream.results import RunResult, learning_curves
from qverdict.stream.suite import BenchmarkSuite
from qverdict.stream.tables import TableStream

__all__ = [
    "BenchmarkSuite",
    "PrequentialEvaluator",
    "RunResult",
    "TableStream",
    "WindowedEvaluator",
    "bundled_streams",
    "learning_curves",
]
