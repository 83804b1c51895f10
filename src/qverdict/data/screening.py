"""Columns that are not features: dates, row numbers and identifiers."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from qverdict.data.names import is_unnamed, listed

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
_DATE = re.compile(rf"([a-z]{{3,9}},? )?({_DAY})(,?[ t]{_TIME})?|{_TIME}", re.IGNORECASE)
_DATE_NAME = re.compile(r"(.*[\W_])?(?i:date|datetime|timestamp)([\W_].*)?|.*[a-z]Date")
_ID_NAME = re.compile(r"(?i:index|idx|row|(.*[\W_])?id)|.*[a-z]I[Dd]")

_FEWEST_ROWS = 10
# A few records entered twice do not make an identifier a feature.
_DISTINCT_SHARE = 0.95
# Spreadsheets number their days: these fall in 1927, and in 2000 and 2035.
_EARLIEST_SERIAL = 10_000
_RECENT_SERIALS = (36_526, 49_310)


def unusable_columns(table: pd.DataFrame, keep: Collection[str] = ()) -> dict[str, str]:
    """Why each date, row number and identifier should be left out, by name, bar those to `keep`.

    Models would learn the order of the file from them, or memorise single rows.
    """
    reasons = {}
    for name, column in table.items():
        if name not in keep and column.notna().any():
            judge = _reason_for_words if column.dtype == "str" else _reason_for_numbers
            if reason := judge(str(name), column):
                reasons[str(name)] = reason
    return reasons


def left_out_notes(reasons: dict[str, str]) -> list[str]:
    """A sentence for each reason, naming its columns."""
    return [
        f"Left out {listed(name for name in reasons if reasons[name] == reason)}: {reason}."
        for reason in dict.fromkeys(reasons.values())
    ]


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


def _reason_for_words(name: str, column: pd.Series) -> str | None:
    values = column.dropna().unique()
    sample = values[:200]
    if sum(_DATE.fullmatch(value) is not None for value in sample) >= 0.8 * len(sample):
        return "a date or time"
    enough = column.count() >= _FEWEST_ROWS or _ID_NAME.fullmatch(name) or is_unnamed(name)
    if enough and len(values) >= _DISTINCT_SHARE * column.count():
        return "an identifier"
    return None


def _reason_for_numbers(name: str, column: pd.Series) -> str | None:
    if _DATE_NAME.fullmatch(name) and column.min() >= _EARLIEST_SERIAL:
        return "a date or time"
    if (column.iloc[:100] % 1 > 0).any():  # spares most measurements a full pass
        return None
    values = column.dropna().to_numpy()
    if (values % 1).any() or len(values) < _DISTINCT_SHARE * len(column):
        return None
    steps = np.diff(values)
    # The index of frames that were joined starts again with each of them.
    if is_unnamed(name) and np.count_nonzero(steps == 1) > len(steps) / 2:
        return "a row number"
    distinct = len(pd.unique(values))
    if distinct < _DISTINCT_SHARE * len(values):
        return None
    if _ID_NAME.fullmatch(name) or is_unnamed(name):
        return "a row number"
    ordered = (steps >= 0).all() or (steps <= 0).all()
    gapless = np.ptp(values) == distinct - 1
    return "a row number" if len(values) >= _FEWEST_ROWS and (ordered or gapless) else None
