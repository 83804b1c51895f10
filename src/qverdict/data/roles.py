"""The columns that settings name, as their table spells them."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Self

import pandas as pd

from qverdict.data.formats.raw import RawTable, ReadOptions
from qverdict.data.names import Column, find_column, listed, quoted
from qverdict.data.reading import column_names
from qverdict.errors import InputError, counted, suggestion


@dataclass(frozen=True)
class Roles:
    target: str
    group: str | None
    features: list[str]  # all the rest, before any is left out
    dropped: list[str]
    kept: list[str]
    categorical: list[str]
    time: str | None = None

    @classmethod
    def of(
        cls,
        raw: RawTable,
        options: ReadOptions,
        *,
        target: Column | None = None,
        group: Column | None = None,
        time: Column | None = None,
        drop: Iterable[Column] = (),
        keep: Iterable[Column] = (),
        categorical: Iterable[Column] = (),
        last_by_default: bool = False,
    ) -> Self:
        names, section = column_names(raw, options), options.section or raw.label
        numbered = [name for name in names if name not in raw.unnumbered]

        def find(column: Column, key: str) -> str:
            where = f"{options.named(key)}: {raw.label}" if options.section else raw.label
            return find_column(numbered if isinstance(column, Integral) else names, column, where)

        group = None if group is None else find(group, "group")
        time = None if time is None else find(time, "time")
        # These are no features anyway, so listing them under drop is harmless.
        dropped = [found for c in drop if (found := find(c, "drop")) not in (group, time)]
        target = raw.target if target is None else target
        if target is None and not last_by_default:
            raise InputError(f"{section}.target must name the labels. {suggestion('', names)}")
        last = next((name for name in reversed(numbered) if name not in dropped), -1)
        target = find(last if target is None else target, "target")
        if target in (group, *dropped):
            raise InputError(f"{section}: the target {quoted(target)} is also under group or drop.")
        kept = [find(column, "keep") for column in keep]
        if time in (target, *kept):
            raise InputError(
                f"{section}: the time {quoted(time)} cannot be the target or a feature."
            )
        if both := [column for column in kept if column in dropped]:
            raise InputError(f"{section}: {listed(both)} cannot be under both keep and drop.")
        features = [name for name in names if name not in (target, group, time, *dropped)]
        words = [find(column, "categorical") for column in categorical]
        return cls(target, group, features, dropped, kept, words, time)

    @property
    def special(self) -> list[str]:
        """The columns that are read although they are no features, the target first."""
        return [n for n in dict.fromkeys([self.target, self.group, self.time]) if n is not None]

    def complete_rows(self, table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """The rows that have a label and a time, and notes on the rest."""
        notes = []
        for name, what in ((self.target, "label"), (self.time, "time")):
            if name is not None and (gaps := table[name].isna()).any():
                notes.append(f"Left out {counted(int(gaps.sum()), 'row')} without a {what}.")
                table = table[~gaps]
        return table, notes
