"""One fold, ready for any model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from qverdict.arrays import Floats, Ints
from qverdict.config.protocol import Preparation
from qverdict.data import Dataset
from qverdict.splits.oversampling import shortfalls_of, with_synthetic_rows
from qverdict.splits.preprocessing import Preprocessor
from qverdict.splits.seeds import Seeds, derive
from qverdict.splits.splitters import FINAL, Split, Splitter


class Rows(NamedTuple):
    inputs: Floats
    labels: np.ndarray
    rows: Ints
    """Positions in the dataset. Synthetic rows have none, and come last."""
    columns: Sequence[str] = ()
    """The names of the inputs."""
    refold: "Refold | None" = None
    """Of training rows: inner folds of the real ones, each scaled and oversampled anew."""

    @property
    def n_synthetic(self) -> int:
        return len(self.labels) - len(self.rows)


Refold = Callable[[int], Iterator[tuple[Rows, Rows]]]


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
    features, labels = dataset.features, cast(np.ndarray, dataset.labels)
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
        prepared(split.train, oversample and labels.dtype.kind != "f"),
        prepared(split.validation),
        prepared(split.test),
        preprocessor,
        seeds,
    )


def prepared_fold(
    dataset: Dataset, splitter: Splitter, split: Split, seeds: Seeds, preparation: Preparation
) -> Fold:
    """As `prepare_fold`, with training rows that can be split again."""
    fold = prepare_fold(dataset, split, seeds, **preparation.model_dump())
    return with_refold(fold, dataset, splitter, preparation)


def most_training_rows(splitter: Splitter, preparation: Preparation) -> int:
    """Those of the final model, which has more than any fold, with the synthetic ones."""
    labels = splitter.labels[splitter.split(FINAL).train]
    synthetic = shortfalls_of(labels, preparation.smote_kwargs.sampling_strategy).sum()
    return len(labels) + int(synthetic) * preparation.oversample


def with_refold(fold: Fold, dataset: Dataset, splitter: Splitter, preparation: Preparation) -> Fold:
    refold = partial(_inner_folds, dataset, splitter, preparation, fold.train.rows, fold.seeds)
    return replace(fold, train=fold.train._replace(refold=refold))


def _inner_folds(
    dataset: Dataset,
    splitter: Splitter,
    preparation: Preparation,
    rows: Ints,
    seeds: Seeds,
    count: int,
) -> Iterator[tuple[Rows, Rows]]:
    for inner, (train, test) in enumerate(splitter.inner_parts(rows, count, seeds.inner_seed)):
        own_seeds = replace(seeds, smote_seed=derive(seeds.smote_seed, inner))
        fold = prepare_fold(
            dataset, Split(train, rows[:0], test), own_seeds, **preparation.model_dump()
        )
        yield fold.train, fold.test
