"""Hybrids and their matched controls as River estimators. Importing this loads torch."""

from qverdict.stream.online.estimators import (
    OnlineControlClassifier,
    OnlineControlRegressor,
    OnlineHybridClassifier,
    OnlineHybridRegressor,
)

__all__ = [
    "OnlineControlClassifier",
    "OnlineControlRegressor",
    "OnlineHybridClassifier",
    "OnlineHybridRegressor",
]
