"""Columns that are not features: dates, row numbers, identifiers and the names of subjects.

No rule here depends on the order of rows or columns.
"""

import re
from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from qverdict.arrays import Flags, Floats, Ints
from qverdict.data.identity import duplicate_groups
from qverdict.data.labels import Labels
from qverdict.data.names import is_unnamed, listed
from qverdict.data.reading import Parser

DATE, ROW_NUMBER, IDENTIFIER = "a date or time", "a row number", "an identifier"

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = "|".join(
    [
        r"(1[89]|2[01])\d\d[-/.]\d\d?([-/.]\d\d?)?",
        r"\d\d?[-/.]\d\d?[-/.](\d\d){1,2}",
        rf"\d\d?\.?[- /]?{_MONTH}[- /,]*(\d\d){{1,2}}",
        rf"{_MONTH}[- ](\d\d?,? )?(\d\d){{1,2}}",
    ]
)
_TIME = r"(\d\d?:\d\d(:\d\d([.,]\d+)?)?|\d\d\.\d\d\.\d\d) ?([ap]m)? ?(z|utc|gmt|[-+]\d\d:?(\d\d)?)?"
_DATE = rf"(([a-z]{{3,9}},? )?({_DAY})(,?[ t]{_TIME})?|{_TIME})"

# These match names in snake case.
_DATE_NAME = re.compile(r"(?!(?!valid|effective).+_to_date)(.*_)?(date|datetime|timestamp)(_.*)?")
_INDEX_NAME = re.compile(r"index|idx|level_0|(row|record|serial|s|sl|sr)_?(no|num|number)|row")
_WHO = (
    "(patient|subject|u?subj|participant|person|customer|client|user|employee|student|speaker"
    "|donor)"
)
_WHOSE_ID = re.compile(rf"(.*_)?{_WHO}_?id")
_ID_NAME = re.compile(
    rf"(.*_)?(id|uuid|guid|mrn)|id_[a-z]+|{_WHO}|"
    rf"(.*_)?({_WHO}|account|member|case|sample|pat|pt|animal|study)"
    r"(_?(id|no|nr|nbr|num|number|code|key|name))+"
)

_FEW = 10
_MANY = 50
_FEWEST_NUMBERED = 32  # More than the hours of a day, or the days of a month.
# A few records entered twice do not make an identifier a feature.
_DISTINCT_SHARE = 0.95
_CHANCE_REPEATS = 30
# An honest category, such as a district, often explains three quarters of an amount.
_AGREEMENT, _AGREEMENT_OF_AMOUNTS = 0.75, 0.9
# Spreadsheets number their days: these fall in 1927, and in 2000 and 2035.
_EARLIEST_SERIAL = 10_000
_RECENT_SERIALS = (36_526, 49_310)


def unusable_columns(table: pd.DataFrame, keep: Collection[str] = ()) -> dict[str, str]:
    """Why each date, row number and identifier should be left out, by name.

    Models would learn the order of the file from them, or memorise single rows.

    Parameters
    ----------
    table
        Columns of float64 and `str`, as `read_table` gives.
    keep
        Columns not to judge.
    """
    return Screen(table).unusable(keep)


def declared_unusable(parser: Parser, keep: Collection[str]) -> dict[str, str]:
    """What the file's own metadata, or the reading of it, showed to be no feature."""
    reasons = dict.fromkeys(parser.serials, IDENTIFIER) | parser.raw.excluded
    return {name: reasons[name] for name in parser.wanted if name in reasons and name not in keep}


def left_out_notes(reasons: dict[str, str]) -> list[str]:
    """A sentence for each reason, naming its columns."""
    return [
        f"Left out {listed(name for name in reasons if reasons[name] == reason)}: {reason}."
        for reason in dict.fromkeys(reasons.values())
    ]


def names_people(heading: str) -> bool:
    called = _snake_case(heading)
    return bool(_ID_NAME.fullmatch(called) and re.search(f"{_WHO}|mrn", called))


def seldom_filled(filled: Flags) -> bool:
    return bool(filled.mean() <= 2 / 3)


def possible_dates(features: pd.DataFrame) -> list[str]:
    """Numeric columns that could be a spreadsheet's day numbers, or could be amounts."""
    return [
        str(name)
        for name, column in features.items()
        if column.dtype == np.float64
        and column.min() >= _RECENT_SERIALS[0]
        and column.max() <= _RECENT_SERIALS[1]
        and not (column.dropna() % 1).any()
    ]


class Screen:
    """Judges a table's columns. Rows of one group, or else identical rows, count as one unit."""

    def __init__(self, table: pd.DataFrame, groups: Ints | None = None) -> None:
        self.table, self.groups = table, groups
        # Only words and whole numbers can name anything.
        self.coded = {
            str(n): pd.factorize(cells) for n, cells in table.items() if _is_discrete(cells)
        }
        self.dates = [str(name) for name in table if self._is_date(str(name))]
        self.coded = {name: coded for name, coded in self.coded.items() if name not in self.dates}

    def unusable(self, keep: Collection[str]) -> dict[str, str]:
        reasons = dict.fromkeys(self.dates, DATE)
        reasons |= {name: reason for name in self.coded if (reason := self._reason(name))}
        return {name: reasons[name] for name in self.table if name in reasons and name not in keep}

    def subjects(self, labels: Labels, keep: Collection[str]) -> list[str]:
        """The columns whose values each name someone with several rows, which a split may part."""
        return [name for name in self.coded if name not in keep and self._is_subject(name, labels)]

    @cached_property
    def _units(self) -> Ints:
        return duplicate_groups(self.table) if self.groups is None else self.groups

    def _is_date(self, name: str) -> bool:
        if name not in self.coded or (values := self.coded[name][1]).dtype != "str":
            named = _DATE_NAME.fullmatch(_snake_case(name))
            return bool(named and pd.to_numeric(self.table[name]).min() >= _EARLIEST_SERIAL)
        if len(values) > _MANY * _MANY:  # Arrow is quick to match, but slow to compile
            return bool(values.str.fullmatch(_DATE, case=False).mean() >= 0.8)
        return sum(bool(re.fullmatch(_DATE, v, re.I)) for v in values.tolist()) >= 0.8 * len(values)

    def _reason(self, name: str) -> str | None:
        codes, values = self.coded[name]
        words, n_filled = values.dtype == "str", int((codes >= 0).sum())
        varied = len(values) >= min(_FEW, n_filled)
        if varied and not words and is_unnamed(name):
            return ROW_NUMBER
        # The index of joined frames starts again with each, so it may repeat.
        index = not words and _INDEX_NAME.fullmatch(_snake_case(name))
        if index and len(values) >= min(n_filled, max(2 * _FEW, n_filled / _FEW)):
            return ROW_NUMBER
        if self._is_called_id(name):
            return (IDENTIFIER if words else ROW_NUMBER) if self._is_unique(name) else None
        if len(values) < _FEW:
            return None
        if words:
            seldom_repeated = len(values) >= _MANY and 2 * len(values) > len(codes)
            return IDENTIFIER if seldom_repeated or self._is_unique_by_itself(name) else None
        # A dose of 5, 10, 15 is evenly spaced too, and may well be one for each subject.
        by_row = self.groups is None or len(values) >= _DISTINCT_SHARE * n_filled
        counts = n_filled >= _DISTINCT_SHARE * len(codes) and _is_count(values.to_numpy(), by_row)
        return ROW_NUMBER if counts and self._is_unique_by_itself(name) else None

    def _is_called_id(self, name: str) -> bool:
        """By its name, unless its values are as few as a category's."""
        (codes, values), called = self.coded[name], _snake_case(name)
        fewest = 2 if _WHOSE_ID.fullmatch(called) else min(_FEW, len(codes))
        blank = is_unnamed(name) and values.dtype == "str"
        return len(values) >= fewest and bool(blank or _ID_NAME.fullmatch(called))

    def _is_unique(self, name: str) -> bool:
        """Whether nearly every value belongs to one unit."""
        codes, values = self.coded[name]
        filled = codes >= 0
        if len(values) >= _DISTINCT_SHARE * filled.sum():
            return True
        pairs = pd.unique(self._units[filled] * len(values) + codes[filled])
        return len(values) >= _DISTINCT_SHARE * len(pairs)

    def _is_unique_by_itself(self, name: str) -> bool:
        """Likewise, and not merely because the other columns are too few to tell rows apart."""
        codes, values = self.coded[name]
        n_filled = int((codes >= 0).sum())
        if self.groups is not None or len(values) >= _DISTINCT_SHARE * n_filled:
            return self._is_unique(name)
        return (
            len(values) * _FEW >= n_filled
            and self._is_unique(name)
            and duplicate_groups(self.table.drop(columns=name)).max() + 1 >= 0.9 * len(values)
        )

    def _is_subject(self, name: str, labels: Labels) -> bool:
        codes, values = self.coded[name]
        if self._is_called_id(name):
            # Someone may be named only in the first of their rows.
            sparse = self.groups is None and names_people(name) and seldom_filled(codes >= 0)
            return sparse or not self._is_unique(name)
        few = len(values) <= max(_FEW, len(labels.classes))
        if few or not _fixes_the_label(codes, values, labels):
            return False
        rows = pd.DataFrame({"unit": self._units, "code": codes, "label": labels.values})
        once = ~rows.duplicated().to_numpy()
        return _fixes_the_label(codes[once], values, labels._replace(values=labels.values[once]))


def _fixes_the_label(codes: Ints, values: pd.Index, labels: Labels) -> bool:
    """Whether rows that share a value share their label, in a way that no measurement explains."""
    filled, amounts = codes >= 0, labels.task == "regression"
    codes = codes[filled]
    sizes = np.bincount(codes, minlength=len(values))
    shared = sizes > 1
    if len(n := sizes[shared]) <= _FEW:
        return False
    by_chance = within = between = steps = 0.0
    order = values.argsort()
    for outcome in _outcomes(labels.values[filled], len(labels.classes)):
        means, squares = (np.bincount(codes, x, len(values)) / sizes for x in (outcome, outcome**2))
        by_chance += n @ squares[shared] - (n @ means[shared]) ** 2 / n.sum()
        within += float((n * n / (n - 1)) @ (squares - means**2)[shared])
        between += means.var()
        steps += np.mean(np.diff(means[order]) ** 2)
    agreement = _AGREEMENT_OF_AMOUNTS if amounts else _AGREEMENT
    if by_chance < _FEW or within > (1 - agreement) * by_chance:
        return False
    # A designed experiment also measures each setting equally often.
    if values.dtype == "str" or (np.ptp(sizes) == 0 and not amounts):
        return True
    # Neighbouring values of a measurement have like labels. Those of a patient's number do not,
    # unless one class was numbered after the other.
    return bool(steps > between or (not amounts and _is_numbering(values, sizes)))


def _is_numbering(values: pd.Index, sizes: Ints) -> bool:
    """From 1, or 1001, with hardly a gap, and with no more rows in the middle than at the ends."""
    low, middle, high = (part.mean() for part in np.array_split(sizes[values.argsort()], 3))
    flat = max(low, middle, high) < 1.5 * min(low, middle, high)
    whole = len(values) >= max(_FEWEST_NUMBERED, 0.8 * (np.ptp(values) + 1))
    return bool(flat and whole and values.min() % 100 <= 1)


def _outcomes(labels: Ints | Floats, n_classes: int) -> Iterator[Floats]:
    """A flag for each class, of which two need only one, or amounts with a fair flag's spread."""
    if not n_classes:
        centred = labels - labels.mean()
        yield centred / (2 * centred.std() or 1.0)
    for code in range(n_classes == 2, n_classes):
        yield (labels == code).astype(np.float64)


def _is_count(values: np.ndarray, any_step: bool) -> bool:
    """Evenly spaced, or so close together that as many measurements would often coincide."""
    steps, span = np.diff(np.sort(values)), np.ptp(values)
    dense = len(values) * _FEW >= span and len(values) ** 2 >= 2 * span * _CHANCE_REPEATS
    dense |= len(values) >= max(_FEWEST_NUMBERED, 0.9 * span)
    return bool(dense or (np.ptp(steps) == 0 and (any_step or steps[0] == 1)))


def _is_discrete(column: pd.Series) -> bool:
    if column.dtype == "str":
        return bool(column.notna().any())
    values = column.to_numpy()
    if (values[:100] % 1 > 0).any():  # spares most measurements a full pass
        return False
    return not (values > np.floor(values)).any() and not np.isnan(values).all()


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).strip("_").lower()
