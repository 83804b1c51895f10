"""Saying, before a study trains, which circuits run on PennyLane, why, and at what cost."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from qverdict.circuits import CircuitLayer
from qverdict.circuits.backend import MOST_QUBITS
from qverdict.config.models import HybridOptions, Module
from qverdict.config.settings import Study
from qverdict.data.dataset import Profile
from qverdict.errors import counted
from qverdict.learners import learner_for
from qverdict.models import HybridBinaryClassifier
from qverdict.models.parameters import input_dtype
from qverdict.models.randomness import seeded
from qverdict.pipeline.work.table_checks import Checked

Fits = Sequence[tuple[int, int]]
"""How many fits there are of each number of rows, synthetic ones included."""

_LONGEST_TRIAL = 0.3  # seconds; the cost of a larger batch is extrapolated
_UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def fallback_notes(study: Study, tables: Sequence[Checked]) -> Iterator[str]:
    """One for each such model."""
    for name in study.quantum if tables else ():
        if not _may_fall_back((recipe := study.recipe(name)).options):
            continue
        space = study.tuning.search_spaces.get(name, {}) if study.tuning else {}
        profile, width = tables[0].profile, tables[0].width
        first = recipe.on(profile).changed({key: values[0] for key, values in space.items()})
        learner: Any = learner_for(recipe.kind, recipe.is_kernel)
        model = learner.untrained(first, width)
        fits = [fit for table in tables for fit in _fits(study, name, table.name, table.profile)]
        cost = _kernel_cost if recipe.is_kernel else partial(_training_cost, study)
        yield from _note(f"models.{name}", model.circuits, partial(cost, model, fits))
    for name, options in study.streams.models.items() if study.streams else ():
        if isinstance(options, HybridOptions) and _may_fall_back(options):
            shared = HybridOptions.model_fields.keys() - {"encoder", "input_scale"}
            with seeded(0):
                module = HybridBinaryClassifier(2, **options.model_dump(include=shared))
            cost = partial(_stream_cost, module)
            yield from _note(f"streams.models.{name}", [module.quantum], cost)


def _may_fall_back(options: Any) -> bool:
    chosen = (getattr(options, name, None) for name in ("circuit", "device_name", "diff_method"))
    return isinstance(options, Module) or any(chosen)


def _note(place: str, layers: Sequence[CircuitLayer], cost: Callable[[], str]) -> Iterator[str]:
    if (layer := next((own for own in layers if own.fallback_reason), None)) is None:
        return
    note = (
        f"{place} runs on PennyLane's {layer.device_name} and not on the fast simulator, because "
        f"{layer.fallback_reason}."
    )
    if layer.device_name in MOST_QUBITS:  # Any other device may charge for its time.
        with seeded(0), torch.enable_grad():
            note += f"\n  {cost()}"
    yield note


def _fits(study: Study, model: str, dataset: str, profile: Profile) -> Fits:
    n_rows, counts = profile["n_samples"], profile["class_counts"]
    kept = 1 - 1 / study.validation_folds if study.validation_folds else 1
    kept *= len(counts) * max(counts) / n_rows if counts and study.oversample else 1
    n_folds, part = study.n_folds(dataset, n_rows), n_rows * (1 - 1 / study.n_splits)
    sizes = [part, *(size for size in study.train_sizes if size < part)]
    fits = [(n_folds * study.n_seeds, size) for size in sizes]
    if search := study.search(model):
        inner = search.inner_folds
        fits.append((n_folds * search.n_trials * inner, part * (1 - 1 / inner)))
    return [(count, math.ceil(size * kept)) for count, size in fits]


def _training_cost(study: Study, model: Any, fits: Fits) -> str:
    batch = max(min(study.schedule(n_rows).batch_size, n_rows) for _, n_rows in fits)
    per_step, per_row = _seconds(partial(_step, model.module, model.width), batch)
    least = most = 0.0
    for count, n_rows in fits:
        _, batch_size, max_epochs, patience = study.schedule(n_rows)
        epoch = math.ceil(n_rows / batch_size) * per_step + n_rows * per_row
        least += count * epoch * min(max_epochs, 1 + (patience or max_epochs))
        most += count * epoch * max_epochs
    span = " to ".join(dict.fromkeys(map(_duration, (least, most))))
    return (
        f"A step of {batch} rows takes about {_duration(per_step + batch * per_row)} here, so "
        f"training {counted(sum(count for count, _ in fits), 'fit')} will take one core roughly "
        f"{span}{', depending on when they stop' * (' to ' in span)}."
    )


def _kernel_cost(model: Any, fits: Fits) -> str:
    def embed(n_rows: int) -> None:
        model.similarity.embed(np.random.default_rng(0).random((n_rows, model.support.shape[1])))

    per_call, per_row = _seconds(embed, batch := max(n_rows for _, n_rows in fits))
    # Scoring runs the held-out rows, and the support vectors again.
    most = sum(count * 2 * (per_call + n_rows * per_row) for count, n_rows in fits)
    return (
        f"{batch:,} rows take about {_duration(per_call + batch * per_row)} here, so its circuits "
        f"will take one core up to roughly {_duration(most)}."
    )


def _stream_cost(module: torch.nn.Module) -> str:
    seconds = sum(_seconds(partial(_step, module, 2), 1))
    return (
        f"A step takes about {_duration(seconds)} here, or {_duration(seconds * 1e4)} for 10,000."
    )


def _step(module: torch.nn.Module, width: int, n_rows: int) -> None:
    module(torch.randn(n_rows, width, dtype=input_dtype(module))).sum().backward()


def _seconds(run: Callable[[int], None], batch: int) -> tuple[float, float]:
    """The fixed cost of a call and that of each row, from the two largest batches tried."""

    def timed(n_rows: int) -> tuple[int, float]:
        start = time.process_time()  # Other jobs may share the core.
        run(n_rows)
        return n_rows, time.process_time() - start

    small, large = timed(2), timed(8)
    while large[0] < batch and large[1] < _LONGEST_TRIAL:
        small, large = large, timed(min(4 * large[0], batch))
    per_row = min(max(large[1] - small[1], 0) / (large[0] - small[0]), large[1] / large[0])
    return large[1] - large[0] * per_row, per_row


def _duration(seconds: float) -> str:
    for unit, size in _UNITS.items():
        if seconds >= 2 * size:
            return counted(round(float(f"{seconds / size:.2g}")), unit)
    return f"{float(f'{seconds * 1000:.2g}'):,g} ms"
