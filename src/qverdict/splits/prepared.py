"""One fold, ready for any model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qverdict.arrays import Floats, Ints
from qverdict.data import Dataset
from qverdict.splits.oversampling import with_synthetic_rows
from qverdict.splits.preprocessing import Preprocessor
from qverdict.splits.seeds import Seeds
from qverdict.splits.splitters import Split


class Rows(NamedTuple):
    inputs: Floats
    labels: Ints
    rows: Ints
    """Positions in the dataset. Synthetic rows have none, and come last."""
    columns: Sequence[str] = ()
    """The names of the inputs."""

    @property
    def n_synthetic(self) -> int:
        return len(self.labels) - len(self.rows)


@dataclass(frozen=True)
class Fold:
    train: Rows
    validation: Rows
    test: Rows
    preprocessor: Preprocessor
    seeds: Seeds


def prepare_fold(
    dataset: Dataset,
    split: Split,
    seeds: Seeds,
    *,
    scaling: str,
    oversample: bool,
    smote_kwargs: dict[str, Any],
) -> Fold:
    features, labels = dataset.features, dataset.labels
    preprocessor = Preprocessor.fit(features.iloc[split.training_part], scaling, dataset.profile)

    def prepared(rows: Ints, synthesise: bool = False) -> Rows:
        encoded, classes = preprocessor.encode(features.iloc[rows]), labels[rows]
        if synthesise:
            encoded, classes = with_synthetic_rows(
                encoded, classes, len(preprocessor.numeric), seeds.smote_seed, **smote_kwargs
            )
        inputs = np.ascontiguousarray(preprocessor.one_hot(encoded))
        return Rows(inputs, classes, rows, preprocessor.columns)

    return Fold(
        prepared(split.train, oversample),
        prepared(split.validation),
        prepared(split.test),
        preprocessor,
        seeds,
    )
