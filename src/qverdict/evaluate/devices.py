"""A trained hybrid on a noisy device, or with a finite number of shots."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from qverdict.arrays import Floats
from qverdict.circuits import Noise
from qverdict.config.hardware import NoiseModel
from qverdict.config.protocol import NoiseSweep
from qverdict.evaluate.predictions import prediction_table
from qverdict.learners import FittedRun, Learner
from qverdict.learners.kernels import KernelMachine
from qverdict.splits.prepared import Rows
from qverdict.splits.seeds import derive
from qverdict.tasks.base import Rule
from qverdict.tasks.regression import Units


def under_noise(run: FittedRun, validation: Rows, test: Rows, sweep: NoiseSweep) -> pa.Table:
    """Predictions at each level. Above 0, they are exact even for a model trained with shots."""
    parts, tables = {"validation": validation, "test": test}, []
    for level in sweep.noise_levels:
        noise = Noise(level, sweep.noise_position, sweep.noise_channel)
        scores = None
        if level or run.learner.train_noise:  # Levels replace the noise of training, at 0 too.
            scores = _scores(run, parts.values(), run.seed, noise=noise if level else None)
        tables.append(prediction_table(run, parts, scores, "noise", level))
    return pa.concat_tables(tables)


def with_shots(run: FittedRun, validation: Rows, test: Rows, shots: Sequence[int]) -> pa.Table:
    """Predictions from each number of shots, under any noise that the run trained under."""
    parts, tables = {"validation": validation, "test": test}, []
    noise = run.learner.train_noise
    for count in shots:
        scores = _scores(run, parts.values(), derive(run.seed, count), noise=noise, shots=count)
        tables.append(prediction_table(run, parts, scores, "shots", count))
    return pa.concat_tables(tables)


def under_models(
    run: FittedRun, validation: Rows, test: Rows, models: Mapping[str, NoiseModel]
) -> pa.Table:
    """Predictions on each device, by a rule chosen on validation rows run on that device.

    With the rule from training, a stale threshold or scale would pass for a gain of training under
    noise. A device without shots leaves the model its own.
    """
    parts, tables = {"validation": validation, "test": test}, []
    for name, model in models.items():
        device = {"noise": model.device, "shots": model.shots or _own_shots(run.learner)}
        # Seeded as the run's own scores are, so that its own device gives the same again.
        scores = np.concatenate(
            [
                _scores(run, [rows], run.seed, **device)
                for rows in parts.values()
                if len(rows.labels)
            ]
        )
        rule = _rule_for(run, validation, scores[: len(validation.labels)])
        tables.append(
            prediction_table(replace(run, rule=rule), parts, scores, "device")
            .append_column("noise_model", pa.repeat(name, len(scores)))
            .append_column("predicted_as_trained", pa.array(run.rule.decide(scores)))
        )
    return pa.concat_tables(tables)


def _rule_for(run: FittedRun, validation: Rows, scores: Floats) -> Rule:
    """The rule for a device on which the validation rows have these scores."""
    if not len(scores):
        return run.rule
    if not isinstance(run.rule, Units):
        return run.task.fit_rule(validation.labels, scores, validation.labels)
    # The line back to the run's own predictions. It sees no label, as its rivals' rules see none.
    wanted = run.rule.decide(run.scores(validation.inputs).astype(float))
    mean = scores.mean(dtype=float)
    [slope], *_ = np.linalg.lstsq((scores - mean)[:, None], wanted - wanted.mean())
    return Units(float(wanted.mean() - slope * mean), float(slope))


def _own_shots(learner: Learner) -> int | None:
    if isinstance(learner, KernelMachine):
        return learner.similarity.shots
    return next((layer.shots for layer in learner.circuits if layer.shots), None)


def _scores(run: FittedRun, parts: Iterable[Rows], seed: int, **device: Any) -> np.ndarray:
    with run.learner.seeded(seed):
        return run.learner.scores_on(np.concatenate([p.inputs for p in parts]), **device)
