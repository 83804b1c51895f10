"""Which rows train, validate and test in each fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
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


@dataclass(frozen=True, eq=False)
class Splitter:
    """Stratified folds of one dataset that keep each of `groups` whole."""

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
        """Repeat r has the folds from r x `n_splits` on."""
        seeds = self.seeds(fold)
        tested = _outer_folds(self, seeds.split_seed) == fold % self.n_splits
        return self.with_validation(
            np.flatnonzero(~tested), np.flatnonzero(tested), seeds.inner_seed
        )

    def with_validation(self, part: Ints, test: Ints, seed: int) -> Split:
        """Set validation rows aside from a training part."""
        held = self._assign(part, self.validation_folds, seed) == 0
        return Split(part[~held], part[held], test)

    def with_fewer_rows(self, fold: int, size: int) -> Split:
        """The same test rows, and about `size` of the others. A smaller set is within a larger."""
        split, seed = self.split(fold), self.seeds(fold).inner_seed
        part = split.training_part
        _, first, unit_of = np.unique(self.groups[part], return_index=True, return_inverse=True)
        # Each class is spread evenly along the queue, so that every head of it is stratified.
        rng, places = np.random.default_rng(derive(seed, "size")), np.empty(len(first))
        for label in np.unique(self.labels):
            units = np.flatnonzero(self.labels[part[first]] == label)
            places[units] = (rng.permutation(len(units)) + rng.random()) / max(len(units), 1)
        last = np.sort(places[unit_of])[min(size, len(part)) - 1]
        return self.with_validation(part[places[unit_of] <= last], split.test, seed)

    def sizes_that_fit(self, sizes: Sequence[int]) -> list[int]:
        """Those of `sizes` that a training part can supply."""
        return [size for size in sizes if size <= len(self.labels) * (1 - 1 / self.n_splits)]

    def check_sizes(self, sizes: Sequence[int], n_repeats: int) -> None:
        """Refuse a training size so small that a part of some split would lack a class."""
        for size, fold in product(self.sizes_that_fit(sizes), range(n_repeats * self.n_splits)):
            if fault := self._one_class(self.with_fewer_rows(fold, size)):
                raise InputError(
                    f"train_sizes: {size} is too few for {self.name} (fold {fold} {fault}). "
                    "Start from a larger size."
                )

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


@lru_cache(maxsize=2)  # The folds of a repeat are asked for in turn.
def _outer_folds(splitter: Splitter, seed: int) -> Ints:
    return assign_folds(splitter.labels, splitter.groups, splitter.n_splits, seed)
