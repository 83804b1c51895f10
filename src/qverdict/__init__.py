"""Does a small quantum layer earn its parameters?

Names load on first use, so that the Snakefile and the command start without torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "BenchmarkResult": "benchmark.results",
    "COLUMNS": "compare.summary",
    "ECE_BINS": "metrics",
    "FitScore": "learners",
    "FittedRun": "learners",
    "FocalLoss": "training.losses",
    "FoldResult": "benchmark.results",
    "HybridBuilder": "models.kinds",
    "HybridClassifier": "estimator",
    "InputError": "errors",
    "LossBuilder": "training.losses",
    "MODELS": "benchmark.results",
    "TUNABLE": "config.protocol",
    "Tuning": "benchmark.tuning",
    "default_hybrid": "models.kinds",
    "fingerprint": "data",
    "run_benchmark": "benchmark.run",
    "write_csv": "compare.summary",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
