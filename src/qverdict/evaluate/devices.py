"""A trained hybrid on a noisy device, or with a finite number of shots."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from qverdict.circuits import Noise
from qverdict.config.hardware import NoiseModel
from qverdict.config.protocol import NoiseSweep
from qverdict.evaluate.predictions import prediction_table
from qverdict.learners import FittedRun
from qverdict.splits.prepared import Rows
from qverdict.splits.seeds import derive
from qverdict.tasks import REGRESSION


def under_noise(run: FittedRun, validation: Rows, test: Rows, sweep: NoiseSweep) -> pa.Table:
    """Predictions at each level. Above 0, they are exact even for a model trained with shots."""
    parts, tables = {"validation": validation, "test": test}, []
    trained_noisy = run.learner.identity()["config"].get("train_noise")
    for level in sweep.noise_levels:
        noise = Noise(level, sweep.noise_position, sweep.noise_channel)
        scores = None
        if level or trained_noisy:  # Levels replace the noise of training, at 0 too.
            scores = _scores(run, parts, run.seed, noise=noise if level else None)
        tables.append(prediction_table(run, parts, scores, "noise", level))
    return pa.concat_tables(tables)


def with_shots(run: FittedRun, validation: Rows, test: Rows, shots: Sequence[int]) -> pa.Table:
    """Predictions from each number of shots."""
    parts = {"validation": validation, "test": test}
    return pa.concat_tables(
        prediction_table(run, parts, _scores(run, parts, derive(run.seed, n), shots=n), "shots", n)
        for n in shots
    )


def under_models(
    run: FittedRun, validation: Rows, test: Rows, models: Mapping[str, NoiseModel]
) -> pa.Table:
    """Predictions on each device, by a rule chosen on validation rows run on that device.

    With the rule from training, a stale threshold would pass for a gain of training under noise.
    """
    parts, tables, labels = {"validation": validation, "test": test}, [], validation.labels
    for name, model in models.items():
        scores, fitted = _scores(run, parts, derive(run.seed, "device"), noise=model.device), run
        if len(labels) and run.task is not REGRESSION:
            fitted = replace(run, rule=run.task.fit_rule(labels, scores[: len(labels)], labels))
        tables.append(
            prediction_table(fitted, parts, scores, "device")
            .append_column("noise_model", pa.repeat(name, len(scores)))
            .append_column("predicted_as_trained", pa.array(run.rule.decide(scores)))
        )
    return pa.concat_tables(tables)


def _scores(run: FittedRun, parts: dict[str, Rows], seed: int, **device: Any) -> np.ndarray:
    with run.learner.seeded(seed):
        return run.learner.scores_on(np.concatenate([p.inputs for p in parts.values()]), **device)
