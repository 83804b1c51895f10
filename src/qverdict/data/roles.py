"""The columns that settings name, as their table spells them."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Self

from qverdict.data.formats.raw import RawTable, ReadOptions
from qverdict.data.names import Column, find_column, listed, quoted
from qverdict.data.reading import column_names
from qverdict.errors import InputError, suggestion


@dataclass(frozen=True)
class Roles:
    target: str
    group: str | None
    features: list[str]  # all the rest, before any is left out
    dropped: list[str]
    kept: list[str]
    categorical: list[str]

    @classmethod
    def of(
        cls,
        raw: RawTable,
        options: ReadOptions,
        *,
        target: Column | None = None,
        group: Column | None = None,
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
        # The group is no feature anyway, so listing it under drop is harmless.
        dropped = [found for column in drop if (found := find(column, "drop")) != group]
        target = raw.target if target is None else target
        if target is None and not last_by_default:
            raise InputError(f"{section}.target must name the labels. {suggestion('', names)}")
        last = next((name for name in reversed(numbered) if name not in dropped), -1)
        target = find(last if target is None else target, "target")
        if target in (group, *dropped):
            raise InputError(f"{section}: the target {quoted(target)} is also under group or drop.")
        kept = [find(column, "keep") for column in keep]
        if both := [column for column in kept if column in dropped]:
            raise InputError(f"{section}: {listed(both)} cannot be under both keep and drop.")
        features = [name for name in names if name not in (target, group, *dropped)]
        words = [find(column, "categorical") for column in categorical]
        return cls(target, group, features, dropped, kept, words)
