"""A trained run: all that is needed to predict raw rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from qverdict.arrays import Floats
from qverdict.errors import InputError
from qverdict.learners.base import Learner, Stored, learner_for
from qverdict.splits.preprocessing import Preprocessor
from qverdict.storage.files import PathLike, read_json, write_bytes, write_json
from qverdict.storage.layout import FORMAT_VERSION
from qverdict.storage.migrations import upgraded_run
from qverdict.storage.records import Manifest
from qverdict.tasks import BINARY, TASKS, Rule, Task

MANIFEST = "run.json"
_WITNESS_ROWS = 8
_ROUND_OFF = 1e-3  # Of float32 on another processor, with room to spare.


class Witness(NamedTuple):
    """A few inputs, and the scores that the model gave them when it was trained."""

    inputs: list[list[float]]
    scores: list[Any]

    @classmethod
    def of(cls, learner: Learner, inputs: Floats) -> Self:
        """Each cell comes from another row of `inputs`, so that a run gives nobody's row away."""
        picks = np.random.default_rng(0).integers(
            len(inputs), size=(_WITNESS_ROWS, inputs.shape[1])
        )
        mixed = np.take_along_axis(inputs, picks, axis=0)
        return cls(mixed.tolist(), _exact_scores(learner, mixed).tolist())

    def check(self, learner: Learner, place: object) -> None:
        """Refuse a learner that no longer gives these scores."""
        now = _exact_scores(learner, np.array(self.inputs, np.float32))
        if not np.allclose(now, self.scores, rtol=_ROUND_OFF, atol=_ROUND_OFF):
            raise InputError(
                f"{place} is not the model that was trained: its scores have moved by up to "
                f"{np.abs(now - self.scores).max():.3g}. Its circuit, noise model or estimator "
                "depends on code, a file or an unseeded random number that has changed. Restore "
                "or seed that, or train again."
            )


def _exact_scores(learner: Learner, inputs: Floats) -> Floats:
    if (noise := learner.train_noise) and noise.shots:
        noise = replace(noise, shots=None)
    return learner.scores_on(inputs, noise=noise)


@dataclass(frozen=True)
class FittedRun:
    """A trained model with its preprocessing, threshold and calibration.

    Get one from `FittedRun.load`, or as `HybridClassifier.run_`. Wherever a method takes `rows`,
    they are raw: a frame, an array or a file's path.
    """

    preprocessor: Preprocessor
    kind: str
    learner: Learner
    rule: Rule
    seed: int
    """Seeds the samples of a model that has shots."""
    task: Task = BINARY
    classes: tuple[str, ...] = ("0", "1")
    """The labels as the data spelled them, the negative one first."""
    witness: Witness | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    """Of the libraries that trained it."""

    def scores(self, scaled: Floats) -> Floats:
        """Raw scores of rows that the preprocessor has already transformed."""
        return self.learner.seeded_scores(scaled, self.seed)

    def decision_function(self, rows: Any) -> Floats:
        """The raw logit of each of `rows`."""
        return self.scores(self.preprocessor.transform(self.preprocessor.read(rows)))

    def predict(self, rows: Any) -> np.ndarray:
        """For each of `rows`: its place in `classes` (1 is positive), or a regression's value."""
        return self.rule.decide(self.decision_function(rows))

    def predict_proba(self, rows: Any, calibrated: bool = True) -> Floats:
        """For `rows`, that of the positive class or of each class; raw unless `calibrated`."""
        return self.rule.probabilities(self.decision_function(rows), calibrated)

    def predict_table(self, rows: Any) -> pd.DataFrame:
        """A calibrated probability and a label, in the data's own spelling, for each of `rows`."""
        return pd.DataFrame(self.rule.table(self.decision_function(rows), self.classes))

    def manifest(self) -> Manifest:
        """The content of `run.json`."""
        return {
            "format_version": FORMAT_VERSION,
            "model": {"kind": self.kind, **self.learner.identity()},
            "task": self.task.name,
            **self.rule.stored(),
            "seed": self.seed,
            "classes": self.classes,
            "preprocessor": dict(vars(self.preprocessor)),
            "witness": self.witness and self.witness._asdict(),
            "versions": self.versions,
        }

    def save(self, folder: PathLike) -> None:
        """Write the run's files into `folder`."""
        if self.witness:
            self.witness.check(self.learner, "This run")
        for name, content in self.learner.files().items():
            write_bytes(content, Path(folder, name))
        write_json(self.manifest(), Path(folder, MANIFEST), indent=None)

    @classmethod
    def load(
        cls,
        folder: PathLike,
        trusted: Sequence[str] = (),
        circuit: Callable[..., Any] | None = None,
        noise_model: Any = None,
    ) -> Self:
        """Read a saved run, and check that it still scores as it did when it was trained.

        Parameters
        ----------
        folder
            Such as `results/runs/yeast/0/hybrid/0`.
        trusted
            Packages, or full names, whose types a `sklearn` model may hold beside scikit-learn's.
        circuit
            The circuit, if it was given as a function and not as `file.py:name`.
        noise_model
            The PennyLane or Qiskit Aer model of its `train_noise`, if that was given as an object.
        """
        path = Path(folder).expanduser() / MANIFEST
        if not path.is_file():
            raise InputError(
                f"{folder} holds no {MANIFEST}. Give a run's folder, such as "
                "results/runs/DATASET/0/hybrid/0."
            )
        manifest = upgraded_run(read_json(path), path)
        task, kind = TASKS[manifest["task"]], manifest["model"]["kind"]
        stored = Stored(manifest["model"], path.parent, trusted, circuit, noise_model)
        learner = learner_for(kind, stored.identity.get("key") == "kernel").load(stored)
        if witness := manifest["witness"] and Witness(**manifest["witness"]):
            witness.check(learner, folder)
        return cls(
            Preprocessor(**manifest["preprocessor"]),
            kind,
            learner,
            task.load_rule(manifest),
            manifest["seed"],
            task,
            tuple(manifest["classes"]),
            witness,
            manifest["versions"],
        )
