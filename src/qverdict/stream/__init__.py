"""Test-then-train benchmarks for models that follow River's interface."""

from importlib import import_module
from typing import Any

from qverdict.stream.catalogue import bundled_streams
from qverdict.stream.evaluator import PrequentialEvaluator, WindowedEvaluator
from qverdict.stream.kinds import NoChange
from qverdict.stream.results import RunResult, learning_curves
from qverdict.stream.suite import BenchmarkSuite
from qverdict.stream.tabular import TableStream

__all__ = [
    "BenchmarkSuite",
    "NoChange",
    "PrequentialEvaluator",
    "RunResult",
    "TableStream",
    "WindowedEvaluator",
    "bundled_streams",
    "learning_curves",
]


def __getattr__(name: str) -> Any:
    """The online models, which are left out of `__all__` because they load torch."""
    if name.startswith("Online"):
        return getattr(import_module("qverdict.stream.online"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
