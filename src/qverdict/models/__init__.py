"""Hybrids, their matched controls and twins, and classical rivals. All map rows to logits."""

from qverdict.models.base import Classifier
from qverdict.models.controls import ClassicalBaseline, classical_baseline
from qverdict.models.hybrids import Hybrid, HybridBinaryClassifier, ParallelHybridClassifier
from qverdict.models.parameters import count_live_parameters

__all__ = [
    "ClassicalBaseline",
    "Classifier",
    "Hybrid",
    "HybridBinaryClassifier",
    "ParallelHybridClassifier",
    "classical_baseline",
    "count_live_parameters",
]
