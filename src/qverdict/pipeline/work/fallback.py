"""Saying, before a study trains, which circuits run on PennyLane, why, and at what cost."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from qverdict.circuits.backend import MOST_QUBITS
from qverdict.config.models import Module
from qverdict.config.settings import Study
from qverdict.errors import counted
from qverdict.learners import learner_for
from qverdict.learners.networks import Network
from qverdict.models.parameters import input_dtype

Profile = Mapping[str, Any]
_LONGEST_TRIAL = 0.3  # seconds; the cost of a larger batch is extrapolated
_UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def fallback_notes(study: Study, tables: Sequence[tuple[str, Profile, int]]) -> Iterator[str]:
    """One for each such model. `tables` holds each dataset's name, profile and count of inputs."""
    for name in study.quantum if tables else ():
        recipe, (_, profile, width) = study.recipe(name), tables[0]
        learner, options = learner_for(recipe.kind), dict(recipe.options)
        is_own = any(map(options.get, ["circuit", "device_name", "diff_method"]))
        if not (issubclass(learner, Network) and (is_own or isinstance(recipe.options, Module))):
            continue
        space = study.tuning.search_spaces.get(name, {}) if study.tuning else {}
        first = recipe.on(profile).changed({key: values[0] for key, values in space.items()})
        model = learner.untrained(first, width)
        if (layer := next((own for own in model.circuits if own.fallback_reason), None)) is None:
            continue
        note = (
            f"models.{name} runs on PennyLane's {layer.device_name} and not on the fast simulator, "
            f"because {layer.fallback_reason}."
        )
        if layer.device_name in MOST_QUBITS:  # Any other device may charge for its time.
            fits = [fit for table in tables for fit in _fits(study, name, *table[:2])]
            note += f"\n  {_cost(model, study, fits)}"
        yield note


def _fits(study: Study, model: str, dataset: str, profile: Profile) -> list[tuple[int, int]]:
    """How many fits there are of each number of rows, synthetic ones included."""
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


def _cost(model: Network, study: Study, fits: Sequence[tuple[int, int]]) -> str:
    batch = max(min(study.schedule(n_rows).batch_size, n_rows) for _, n_rows in fits)
    per_step, per_row = _step_seconds(model, batch)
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


@torch.enable_grad()
def _step_seconds(model: Network, batch: int) -> tuple[float, float]:
    """The fixed cost of a step and that of each row, from the two largest batches tried."""

    def timed(n_rows: int) -> tuple[int, float]:
        rows = torch.randn(n_rows, model.width, dtype=input_dtype(model.module))
        start = time.process_time()  # Other jobs may share the core.
        model.module(rows).sum().backward()
        return n_rows, time.process_time() - start

    with model.seeded(0):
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
