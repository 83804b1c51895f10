"""Which rows train, validate and test in each fold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from qverdict.arrays import Ints
from qverdict.data import Dataset
from qverdict.errors import InputError
from qverdict.splits.groups import assign_folds, linked_rows
from qverdict.splits.seeds import Seeds, derive


class Split(NamedTuple):
    train: Ints
    validation: Ints
    test: Ints

    @property
    def training_part(self) -> Ints:
        return np.sort(np.concatenate([self.train, self.validation]))


@dataclass(frozen=True)
class Splitter:
    name: str
    labels: Ints
    groups: Ints
    random_state: int
    n_splits: int
    validation_folds: int

    @classmethod
    def of(cls, name: str, dataset: Dataset, *, duplicates: str, **settings: int) -> Self:
        return cls(name, dataset.labels, linked_rows(dataset, duplicates), **settings)

    def seeds(self, fold: int) -> Seeds:
        return Seeds.of_fold(self.random_state, self.name, fold, self.n_splits)

    def split(self, fold: int) -> Split:
        seeds = self.seeds(fold)
        folds = assign_folds(self.labels, self.groups, self.n_splits, seeds.split_seed)
        tested = folds == fold % self.n_splits
        return self.with_validation(
            np.flatnonzero(~tested), np.flatnonzero(tested), seeds.inner_seed
        )

    def with_validation(self, part: Ints, test: Ints, seed: int) -> Split:
        """Set validation rows aside from a training part."""
        held = self._assign(part, self.validation_folds, seed) == 0
        return Split(part[~held], part[held], test)

    def inner_splits(self, fold: int, part: Ints, n_folds: int) -> Iterator[Split]:
        """The folds that tuning uses, all within an outer fold's training part."""
        seed = self.seeds(fold).inner_seed
        folds = self._assign(part, n_folds, derive(seed, "tuning"))
        for inner in range(n_folds):
            tested = folds == inner
            yield self.with_validation(part[~tested], part[tested], derive(seed, inner))

    def check(self, n_repeats: int, inner_folds: int | None) -> None:
        """Refuse a design in which any part of any split lacks a class."""
        if (fault := self._fault(n_repeats, inner_folds)) is None:
            return
        positives, units = int(self.labels.sum()), len(np.unique(self.groups))
        counts = f"{positives:,} positive and {len(self.labels) - positives:,} negative rows"
        if units < len(self.labels):
            counts += f", in {units:,} groups that must stay whole,"
        raise InputError(
            f"{self.name}: {counts} are too few for n_splits: {self.n_splits} and "
            f"validation_folds: {self.validation_folds} ({fault}). "
            + self._mend(n_repeats, inner_folds)
        )

    def _assign(self, rows: Ints, n_folds: int, seed: int) -> Ints:
        return assign_folds(self.labels[rows], self.groups[rows], n_folds, seed)

    def units_of_rarer_class(self) -> int:
        return min(len(np.unique(self.groups[self.labels == label])) for label in (0, 1))

    def _fault(self, n_repeats: int, inner_folds: int | None) -> str | None:
        if max(self.n_splits, self.validation_folds, inner_folds or 0) > len(self.labels):
            return "there are more folds than rows"
        for fold in range(n_repeats * self.n_splits):
            outer = self.split(fold)
            if fault := self._one_class(outer):
                return f"fold {fold} {fault}"
            for inner in (
                self.inner_splits(fold, outer.training_part, inner_folds) if inner_folds else ()
            ):
                if fault := self._one_class(inner):
                    return f"with tuning's inner_folds: {inner_folds}, fold {fold} {fault}"
        return None

    def _one_class(self, split: Split) -> str | None:
        for part, rows in split._asdict().items():
            positives = int(self.labels[rows].sum())
            if positives in (0, len(rows)):
                return f"would have {positives} positives among its {len(rows)} {part} rows"
        return None

    def _mend(self, n_repeats: int, inner_folds: int | None) -> str:
        most = min(self.units_of_rarer_class(), 10)
        for n_splits in range(min(self.n_splits, most), 1, -1):
            for validation_folds in range(min(self.validation_folds, most), 1, -1):
                design = replace(self, n_splits=n_splits, validation_folds=validation_folds)
                for inner in dict.fromkeys([inner_folds, inner_folds and 2]):
                    if design._fault(n_repeats, inner) is None:
                        tuning = f", inner_folds: {inner}" if inner != inner_folds else ""
                        folds = f"n_splits: {n_splits}, validation_folds: {validation_folds}"
                        return f"Set {folds}{tuning}."
        return "No number of folds works: the rarer class needs more distinct rows."
