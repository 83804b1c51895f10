"""A trained hybrid on a noisy device, or with a finite number of shots."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from qverdict.circuits import Noise
from qverdict.config.protocol import NoiseSweep
from qverdict.evaluate.predictions import prediction_table
from qverdict.learners import FittedRun
from qverdict.splits.prepared import Rows
from qverdict.splits.seeds import derive


def under_noise(run: FittedRun, validation: Rows, test: Rows, sweep: NoiseSweep) -> pa.Table:
    """Predictions at each level. Above 0, they are exact even for a model trained with shots."""
    parts, tables = {"validation": validation, "test": test}, []
    for level in sweep.noise_levels:
        noise = Noise(level, sweep.noise_position, sweep.noise_channel)
        scores = _scores(run, parts, run.seed, noise=noise) if level else None
        tables.append(prediction_table(run, parts, scores, "noise", level))
    return pa.concat_tables(tables)


def with_shots(run: FittedRun, validation: Rows, test: Rows, shots: Sequence[int]) -> pa.Table:
    """Predictions from each number of shots."""
    parts = {"validation": validation, "test": test}
    return pa.concat_tables(
        prediction_table(run, parts, _scores(run, parts, derive(run.seed, n), shots=n), "shots", n)
        for n in shots
    )


def _scores(run: FittedRun, parts: dict[str, Rows], seed: int, **device: Any) -> np.ndarray:
    with run.learner.seeded(seed):
        return run.learner.scores_on(np.concatenate([p.inputs for p in parts.values()]), **device)
