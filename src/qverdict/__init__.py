"""Does a small quantum layer earn its parameters?

Names load on first use, so that the Snakefile and the command start without torch.
"""

import gc
from importlib import import_module
from typing import Any

_HOMES = {
    "BenchmarkResult": "pipeline.benchmark",
    "COLUMNS": "compare.summary",
    "ECE_BINS": "metrics",
    "FittedRun": "learners",
    "FocalLoss": "training.losses",
    "FoldResult": "pipeline.benchmark",
    "HybridBuilder": "pipeline.benchmark",
    "HybridClassifier": "estimator",
    "HybridRegressor": "estimator",
    "InputError": "errors",
    "LossBuilder": "training.losses",
    "MODELS": "pipeline.benchmark",
    "Results": "pipeline.results",
    "TUNABLE": "config.recipe",
    "Tuning": "pipeline.benchmark",
    "default_hybrid": "pipeline.benchmark",
    "fingerprint": "data",
    "load_results": "pipeline.results",
    "run_study": "pipeline.notebook",
    "run_benchmark": "pipeline.benchmark",
    "write_csv": "compare.summary",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    thresholds = gc.get_threshold()
    gc.set_threshold(0)  # Searching for garbage would take a fifth of the import's time.
    try:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    finally:
        gc.set_threshold(*thresholds)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
