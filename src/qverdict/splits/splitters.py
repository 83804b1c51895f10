"""Which rows train, validate and test in each fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from qverdict.arrays import Flags, Ints
from qverdict.data import Dataset
from qverdict.errors import InputError
from qverdict.splits.groups import assign_folds, linked_rows
from qverdict.splits.seeds import Seeds, derive

FINAL = -1
"""The fold that has no test rows: that of the model which is refitted on everything."""
_BLOCKS = 20


class Split(NamedTuple):
    train: Ints
    validation: Ints
    test: Ints

    @property
    def training_part(self) -> Ints:
        return np.sort(np.concatenate([self.train, self.validation]))


@dataclass(frozen=True, eq=False)
class Splitter:
    """Shuffled folds of one dataset, stratified by `labels`, that keep each of `groups` whole.

    A regression's labels are all 0 here. Repeat r has the folds from r x `n_splits` on.
    """

    name: str
    labels: Ints
    groups: Ints
    random_state: int
    n_splits: int
    validation_folds: int | None
    classes: Sequence[str] = ()

    @staticmethod
    def of(name: str, dataset: Dataset, *, duplicates: str, **settings: int | None) -> "Splitter":
        """The splitter that the dataset calls for."""
        labels: Any = dataset.labels
        if labels.dtype.kind == "f":
            labels = np.zeros(len(labels), np.int64)
        given: dict[str, Any] = {**settings, "classes": dataset.profile.get("classes", ())}
        if dataset.held_out is not None:
            given |= {"n_splits": 1, "held_out": dataset.held_out}
            return FixedTest(name, labels, linked_rows(dataset, duplicates), **given)
        if dataset.times is not None:
            # Alike rows at different times are separate events, and a model would meet them too.
            return TimeOrder(
                name, labels, linked_rows(dataset, "split"), **given, times=dataset.times
            )
        return Splitter(name, labels, linked_rows(dataset, duplicates), **given)

    @property
    def units(self) -> Ints:
        """For each row, the set of rows that intervals treat as one draw."""
        return self.groups

    def seeds(self, fold: int) -> Seeds:
        return Seeds.of_fold(self.random_state, self.name, fold, self.n_splits)

    def split(self, fold: int) -> Split:
        rows = np.arange(len(self.labels))
        part, test = (rows, rows[:0]) if fold == FINAL else self._outer(fold)
        return self.with_validation(part, test, self.seeds(fold).inner_seed)

    def with_validation(self, part: Ints, test: Ints, seed: int) -> Split:
        """Set validation rows aside from a training part, if the study has any."""
        if self.validation_folds is None:
            return Split(part, part[:0], test)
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
        """Those of `sizes` that a training part can supply. Parts may differ by a row."""
        return [size for size in sizes if size <= len(self._outer(0)[0]) + 1]

    def inner_parts(self, part: Ints, n_folds: int, seed: int) -> Iterator[tuple[Ints, Ints]]:
        """Rows to fit on and rows to score on, `n_folds` times over, all within `part`."""
        folds = self._assign(part, n_folds, derive(seed, "tuning"))
        return ((part[folds != inner], part[folds == inner]) for inner in range(n_folds))

    def inner_splits(self, fold: int, part: Ints, n_folds: int) -> Iterator[Split]:
        """The folds that tuning uses, all within an outer fold's training part."""
        seed = self.seeds(fold).inner_seed
        for inner, parts in enumerate(self.inner_parts(part, n_folds, seed)):
            yield self.with_validation(*parts, derive(seed, inner))

    def check(self, n_repeats: int, inner_folds: int | None) -> None:
        """Refuse a design in which any part of any split lacks a class."""
        if (fault := self._fault(n_repeats, inner_folds)) is None:
            return
        sizes, units = np.bincount(self.labels), len(np.unique(self.groups))
        counts = f"{len(self.labels):,} rows"
        if len(sizes) == 2:
            counts = f"{sizes[1]:,} positive and {sizes[0]:,} negative rows"
        elif len(sizes) > 2:
            counts = f"{sizes.min():,} rows of {self._class(sizes.argmin())}"
        if units < len(self.labels):
            counts += f", in {units:,} groups that must stay whole,"
        raise InputError(
            f"{self.name}: {counts} are too few for {self._design} ({fault}). "
            + self._mend(n_repeats, inner_folds)
        )

    def check_sizes(self, sizes: Sequence[int], n_repeats: int) -> None:
        """Refuse a training size so small that a part of some split would lack a class."""
        for size, fold in product(self.sizes_that_fit(sizes), range(n_repeats * self.n_splits)):
            if fault := self._lacking(self.with_fewer_rows(fold, size)):
                raise InputError(
                    f"train_sizes: {size} is too few for {self.name} (fold {fold} {fault}). "
                    "Start from a larger size."
                )

    def units_of_rarer_class(self) -> int:
        return min(
            len(np.unique(self.groups[self.labels == c])) for c in range(self.labels.max() + 1)
        )

    def _outer(self, fold: int) -> tuple[Ints, Ints]:
        """A fold's training part and its test rows."""
        tested = _outer_folds(self, self.seeds(fold).split_seed) == fold % self.n_splits
        return np.flatnonzero(~tested), np.flatnonzero(tested)

    def _assign(self, rows: Ints, n_folds: int, seed: int) -> Ints:
        return assign_folds(self.labels[rows], self.groups[rows], n_folds, seed)

    def _fault(self, n_repeats: int, inner_folds: int | None) -> str | None:
        if max(self.n_splits, self.validation_folds or 0, inner_folds or 0) > len(self.labels):
            return "there are more folds than rows"
        for fold in range(n_repeats * self.n_splits):
            outer = self.split(fold)
            if fault := self._lacking(outer):
                return f"fold {fold} {fault}"
            for inner in (
                self.inner_splits(fold, outer.training_part, inner_folds) if inner_folds else ()
            ):
                if fault := self._lacking(inner):
                    return f"with tuning's inner_folds: {inner_folds}, fold {fold} {fault}"
        return None

    def _lacking(self, split: Split) -> str | None:
        for part, rows in split._asdict().items():
            if part == "validation" and self.validation_folds is None:
                continue
            counts = np.bincount(self.labels[rows], minlength=self.labels.max() + 1)
            if len(counts) == 1 and len(rows) < 2:
                return f"would have {len(rows)} {part} rows"
            if not counts.all():
                found = (
                    f"{counts[1]} positives"
                    if len(counts) == 2
                    else f"none of {self._class(counts.argmin())}"
                )
                return f"would have {found} among its {len(rows)} {part} rows"
        return None

    def _class(self, code: int | np.integer) -> str:
        return f'class "{self.classes[int(code)] if self.classes else code}"'

    @property
    def _design(self) -> str:
        folds = f"n_splits: {self.n_splits} and " * (self.n_splits > 1)
        return f"{folds}validation_folds: {self.validation_folds or 'null'}"

    def _mend(self, n_repeats: int, inner_folds: int | None) -> str:
        most = min(self.units_of_rarer_class(), 10)
        for n_splits in range(min(self.n_splits, most), min(self.n_splits, 2) - 1, -1):
            asked = self.validation_folds
            for validation_folds in range(min(asked, most), 1, -1) if asked else [None]:
                design = replace(self, n_splits=n_splits, validation_folds=validation_folds)
                for inner in dict.fromkeys([inner_folds, inner_folds and 2]):
                    if design._fault(n_repeats, inner) is None:
                        tuning = f", inner_folds: {inner}" if inner != inner_folds else ""
                        return f"Set {design._design.replace(' and', ',')}{tuning}."
        return "No number of folds works: the rarest class needs more distinct rows in each part."


@dataclass(frozen=True, eq=False, kw_only=True)
class FixedTest(Splitter):
    """The rows of a second file are the only test rows. A repeat draws all else anew."""

    held_out: Flags

    def check(self, n_repeats: int, inner_folds: int | None) -> None:
        for code in np.setdiff1d(self.labels, self.labels[self.held_out]):
            raise InputError(
                f"{self.name}: the test file has no row of {self._class(code)}, which so cannot be "
                "scored. Add some, or remove that class from the training file."
            )
        super().check(n_repeats, inner_folds)

    def _outer(self, fold: int) -> tuple[Ints, Ints]:
        return np.flatnonzero(~self.held_out), np.flatnonzero(self.held_out)


@dataclass(frozen=True, eq=False, kw_only=True)
class TimeOrder(Splitter):
    """Time is cut into `n_splits` + 1 periods. A fold tests one, and trains on all before it."""

    times: Ints

    @property
    def units(self) -> Ints:
        """Neighbours in time err alike, so runs of them are one draw, unless groups are named."""
        if len(np.unique(self.groups)) < len(self.groups):
            return self.groups
        a_period = -(-_BLOCKS // self.n_splits)
        return _periods(self.times, (self.n_splits + 1) * a_period)

    def inner_parts(self, part: Ints, n_folds: int, seed: int) -> Iterator[tuple[Ints, Ints]]:
        return (self._before_and_at(part, n_folds, inner) for inner in range(n_folds))

    def _outer(self, fold: int) -> tuple[Ints, Ints]:
        return self._before_and_at(np.arange(len(self.times)), self.n_splits, fold % self.n_splits)

    def _before_and_at(self, rows: Ints, n_folds: int, fold: int) -> tuple[Ints, Ints]:
        periods = _periods(self.times[rows], n_folds + 1)
        before, test = rows[periods <= fold], rows[periods == fold + 1]
        return before[~np.isin(self.groups[before], self.groups[test])], test


def _periods(times: Ints, count: int) -> Ints:
    """Each row's period, of `count` with about as many rows. Rows of one time stay together."""
    return np.sort(times).searchsorted(times) * count // max(len(times), 1)


@lru_cache(maxsize=2)  # The folds of a repeat are asked for in turn.
def _outer_folds(splitter: Splitter, seed: int) -> Ints:
    return assign_folds(splitter.labels, splitter.groups, splitter.n_splits, seed)
