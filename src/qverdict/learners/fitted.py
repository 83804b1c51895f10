"""A trained run: all that is needed to predict raw rows."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from torch import nn

from qverdict.arrays import Floats, Ints
from qverdict.data import conform
from qverdict.errors import InputError
from qverdict.metrics import Calibrator, sigmoid
from qverdict.models.randomness import seeded
from qverdict.models.saving import load_model, save_model
from qverdict.splits.preprocessing import Preprocessor
from qverdict.storage.files import PathLike, check_format, read_json, write_json
from qverdict.storage.layout import FORMAT_VERSION
from qverdict.training.loop import logits_of

MANIFEST = "run.json"


@dataclass(frozen=True)
class FittedRun:
    preprocessor: Preprocessor
    model: nn.Module
    cut: float
    """The threshold as a logit, where it cannot saturate."""
    calibrator: Calibrator
    """Platt scaling, fitted on validation rows."""
    seed: int
    """Seeds the samples of a model that has shots."""
    classes: tuple[str, str] = ("0", "1")
    """The negative and positive label as the data spelled them."""

    @property
    def threshold(self) -> float:
        """The threshold on raw probabilities."""
        return float(sigmoid(np.float64(self.cut)))

    def logits(self, scaled: Floats) -> Floats:
        """Raw logits of rows that the preprocessor has already transformed."""
        with seeded(self.seed):
            return logits_of(self.model, scaled)

    def decision_function(self, rows: Any) -> Floats:
        """Raw logits of raw rows: a frame, an array or a file's path."""
        fitted = self.preprocessor
        kinds = fitted.numeric, list(fitted.levels)
        table = conform(rows, *kinds, missing=fitted.missing_markers, order=fitted.features)
        return self.logits(fitted.transform(table))

    def predict(self, rows: Any) -> Ints:
        """1 for the positive class, at the threshold chosen on validation rows."""
        return (self.decision_function(rows) > self.cut).astype(np.int64)

    def predict_proba(self, rows: Any, calibrated: bool = True) -> Floats:
        """The probability of the positive class."""
        logits = self.decision_function(rows)
        return sigmoid(self.calibrator(logits) if calibrated else logits)

    def predict_table(self, rows: Any) -> pd.DataFrame:
        """A calibrated probability and a label, in the data's own spelling, for each row."""
        logits = self.decision_function(rows)
        predicted = (logits > self.cut).astype(np.int64)
        return pd.DataFrame(
            {
                "probability": sigmoid(self.calibrator(logits)),
                "predicted": predicted,
                "label": np.array(self.classes)[predicted],
            }
        )

    def save(self, folder: PathLike) -> None:
        manifest = {
            "format_version": FORMAT_VERSION,
            "model": save_model(self.model, Path(folder)),
            "cut": self.cut,
            "calibrator": self.calibrator._asdict(),
            "seed": self.seed,
            "classes": self.classes,
            "preprocessor": asdict(self.preprocessor),
        }
        write_json(manifest, Path(folder) / MANIFEST, indent=None)

    @classmethod
    def load(cls, folder: PathLike, trusted: tuple[str, ...] | list[str] = ()) -> Self:
        """`trusted` names packages beyond scikit-learn whose types a `sklearn` model may hold."""
        path = Path(folder).expanduser() / MANIFEST
        if not path.is_file():
            raise InputError(
                f"{folder} holds no {MANIFEST}. Give a run's folder, such as "
                "results/runs/DATASET/0/hybrid/0."
            )
        manifest = check_format(read_json(path), path)
        return cls(
            Preprocessor(**manifest["preprocessor"]),
            load_model(manifest["model"], path.parent, tuple(trusted)),
            manifest["cut"],
            Calibrator(**manifest["calibrator"]),
            manifest["seed"],
            tuple(manifest["classes"]),
        )
