"""From a column of dates or numbers to the order of its rows."""

import re
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from qverdict.arrays import Flags, Ints
from qverdict.data.cells import read_number
from qverdict.data.formats.raw import ReadOptions
from qverdict.data.names import quoted
from qverdict.errors import InputError, counted

_YEAR = r"((?:1[89]|2[01])\d\d)"
# Spellings that pandas misreads or does not know, and what each becomes.
_REWRITES = {
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ": "",
    r"([ t]\d\d?)\.(\d\d)\.(\d\d)$": r"\1:\2:\3",
    rf"^(\d\d?)[-/.]{_YEAR}$": r"\2-\1-01",
    rf"^(q[1-4])[-/ ]?{_YEAR}$": r"\2\1",
    rf"^{_YEAR}[-/ ](q[1-4])$": r"\1\2",
    r"^([a-z]{3,9})-(\d\d)$": r"1-\1-\2",  # a spreadsheet's Jan-24
}
_THREE_NUMBERS = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b"
_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST = r"\3-\2-\1", r"\3-\1-\2", r"\1-\2-\3"
_DAY_AND_MONTH = r"(0?[1-9]|[12]\d|3[01])(0[1-9]|[12]\d|3[01])"
_NAMES_A_YEAR = r"\d{4}|\d\d?[-/. ]*[a-z]{3,9}[-/., ]*\d\d|[a-z]{3,9}\.? \d\d?,? \d\d(?: |$)"


def ordered_times(
    cells: pd.Series, held_out: Flags | None, files: str, options: ReadOptions
) -> Ints:
    """The ranks of the times, among which every held-out row must come after the rest."""
    where = f"{files}, column {quoted(cells.name)},"
    ranks = time_ranks(cells, where)
    if held_out is not None:
        last = ranks[~held_out].argmax()
        if (early := held_out & (ranks <= ranks[last])).any():
            raise InputError(
                f"{where} has {counted(int(early.sum()), 'test row')} no later than the last "
                f"training row: {quoted(cells.iloc[early.argmax()])} against "
                f"{quoted(cells.iloc[last])}.\nDivide the files at one time, or remove "
                f"{options.named('time')}."
            )
    return ranks


def time_ranks(cells: pd.Series, where: str) -> Ints:
    """The rank of each cell, from 0. Every way to read the whole column must give that order."""
    positions, texts = pd.factorize(cells)
    readings = list(_readings(pd.Series(texts).str.lower()))
    orders = [pd.factorize(times, sort=True)[0] for times in readings if times.notna().all()]
    mend = "Write the column's dates as 2024-01-31, or give numbers."
    if not orders:
        unread = min(readings, key=lambda times: times.isna().sum()).isna().argmax()
        raise InputError(
            f"{where} has {quoted(texts[unread])}, which is no time like the rest.\n{mend}"
        )
    for other in orders[1:]:
        if (differs := other != orders[0]).any():
            raise InputError(
                f"{where} is ambiguous: {quoted(texts[differs.argmax()])} can be read in two ways, "
                f"which put the rows in different orders.\n{mend}"
            )
    if not orders[0].any():
        raise InputError(f"{where} has only one time, so no row is later than another.")
    return orders[0][positions].astype(np.int64)


def _readings(texts: pd.Series) -> Iterator[pd.Series]:
    if texts.str.fullmatch(_DAY_AND_MONTH + _YEAR).all():  # 31012024, not an amount
        texts = texts.str.replace(r"^(\d\d?)(\d\d)(\d{4})$", r"\1/\2/\3", regex=True)
    elif not texts.str.fullmatch(rf"(0[1-9]|1[0-2]|[1-9])\.{_YEAR}").all():  # nor is 01.2024
        if texts.str.fullmatch(r"-?\d{1,19}").all():  # exactly, even in nanoseconds
            yield pd.to_numeric(texts)
            return
        if any(read_number(text, mark) for text in texts[:1] for mark in ".,"):
            yield from (_numbers(texts, mark) for mark in ".,")
            return
    if texts.str.fullmatch(r"\d{4}-w\d\d").all():  # weeks
        yield texts
        return
    for spelling, usual in _REWRITES.items():
        texts = texts.str.replace(spelling, usual, regex=True)
    if not texts.str.match(_THREE_NUMBERS).any():
        yield _dates(texts)
        return
    day_first, month_first, year_first = (
        _dates(texts.str.replace(_THREE_NUMBERS, order, regex=True))
        for order in (_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST)
    )
    yield from (day_first, month_first)
    # 24-01-31 is rare, so it needs evidence: days taken for years spread over decades.
    spans = [np.ptp(dates) for dates in (day_first, month_first) if dates.notna().all()]
    if not texts.str.match(r"0?1\D").all() and all(np.ptp(year_first) < span for span in spans):
        yield year_first


def _numbers(texts: pd.Series, mark: str) -> pd.Series:
    """Those in the first one's unit. No time is written with points between its thousands alone."""
    numbers = [
        None if mark == "," and "," not in t and "." in t else read_number(t, mark) for t in texts
    ]
    unit = numbers[0].unit if numbers[0] else ""
    return pd.Series([n.value if n and n.unit == unit else np.nan for n in numbers])


def _dates(texts: pd.Series) -> pd.Series:
    """In UTC, with NaT for what is no date. Numbers alone stand for year, month and day."""
    texts = texts.str.replace(r"^([7-9]\d|69)(-\d\d?-\d)", r"19\1\2", regex=True)
    texts = texts.str.replace(r"^(\d\d-\d\d?-\d)", r"20\1", regex=True).str.upper()
    dates = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    # The lenient parser would swap an impossible month with the day, and invent a missing year.
    impossible = texts.str.match(r"\d{4}[-/.](1[3-9]|[2-9]\d)\b|\d\d?-\d\d?-\d")
    rest = dates.isna() & ~impossible & texts.str.contains(_NAMES_A_YEAR, flags=re.I)
    if rest.any():
        with warnings.catch_warnings(action="ignore"):
            lenient = pd.to_datetime(texts[rest], format="mixed", errors="coerce", utc=True)
        dates[rest] = lenient.dt.as_unit("us")
    return dates.dt.tz_localize(None)
