"""Features that give the target away."""

import numpy as np
import pandas as pd

from qverdict.arrays import Flags, Floats, Ints
from qverdict.data.cells import number_text
from qverdict.data.names import quoted, setting
from qverdict.errors import InputError

_FEW_VALUES = 10
_FEWEST_ROWS = 10
_SHARE_OF_POSITIVES = 0.05
# Where positives are common, a handful of rows can all be positive by luck.
_LUCK = 1e-4
_SAMPLE = 1_000
_MOST_TERMS = 200


def find_leaks(features: pd.DataFrame, labels: Ints | Floats) -> dict[str, str]:
    """How each suspect feature reveals the labels, which are class codes or else amounts."""
    if labels.dtype.kind == "f":
        return _leaks_of_amounts(features, np.asarray(labels, np.float64))
    counts = np.bincount(labels)
    # A sure sign of the commonest class is often honest. One of a rarer class seldom is.
    suspect = [code == 1 or n < counts.max() for code, n in enumerate(counts)]
    if len(counts) > 2:
        suspect = list((counts < counts.max()) | ((counts == counts.max()).sum() > 1))
    classes = [labels == code for code in np.flatnonzero(suspect)[::-1]]
    others: list[Ints] = [np.flatnonzero(~members)[:_SAMPLE] for members in classes]
    few = max(_FEW_VALUES, len(counts))
    found = {str(name): _leak(column, classes, others, few) for name, column in features.items()}
    return {name: reason for name, reason in found.items() if reason}


def leak_refusal(leaks: dict[str, str], label: str, target: str, section: str) -> InputError:
    shown = list(leaks.items())[:10]
    lines = [f"  {quoted(name)}: {reason}" for name, reason in shown]
    lines += [f"  and {len(leaks) - len(shown):,} more"] if len(leaks) > len(shown) else []
    return InputError(
        f"{label}: the target {quoted(target)} is given away by\n" + "\n".join(lines) + "\n"
        f"List each under {setting(section, 'drop')}, "
        f"or under {setting(section, 'keep')} if it is a fair predictor."
    )


def separating_columns(features: pd.DataFrame, labels: Ints | Floats) -> list[str]:
    """Numeric features on which thresholds split all classes, or that nearly equal the amount."""
    numbers = features.select_dtypes("number")
    if labels.dtype.kind == "f":
        rows = _spread(len(labels))
        with np.errstate(all="ignore"):
            alike = (
                numbers.iloc[rows]
                .rank()
                .corrwith(pd.Series(labels[rows], numbers.index[rows]).rank())
            )
        return list(alike.index[alike.abs() > 0.99]) if len(rows) >= 2 * _FEWEST_ROWS else []
    order = labels.argsort(kind="stable")
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    return [
        str(name) for name, column in numbers.items() if _apart(column.to_numpy()[order], starts)
    ]


def _apart(values: Floats, starts: Ints) -> bool:
    """Whether the runs of `values` that begin at `starts` cover ranges that do not meet."""
    low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    return bool((np.sort(high)[:-1] < np.sort(low)[1:]).all() and not np.isnan(low).any())


def _spread(n_rows: int) -> Ints:
    return np.linspace(0, n_rows - 1, min(n_rows, _SAMPLE)).astype(np.int64)


def _leaks_of_amounts(features: pd.DataFrame, amounts: Floats) -> dict[str, str]:
    if features.shape[1] == 1:  # a curve to fit, which may well rise throughout
        return {}
    rows = _spread(len(amounts))
    sample, found = features.iloc[rows], {}
    for name, column in features.items():
        # Most columns fail on a sample, which spares sorting them whole.
        if _follows(sample[name], amounts[rows]) and _follows(column, amounts):
            found[str(name)] = "it is the target in other units, rounded or in bands"
    terms = _terms(sample.drop(columns=list(found)).select_dtypes("number"), amounts[rows])
    return found | dict.fromkeys(terms, "the target is a sum or difference of such columns")


def _follows(column: pd.Series, amounts: Floats) -> bool:
    """Whether each value has its own range of the amounts, and numbers have them in order."""
    codes, values = pd.factorize(column, sort=True)
    order = np.lexsort((amounts, codes))[(codes < 0).sum() :]
    if len(values) < 2 or len(order) < 2 * _FEWEST_ROWS:
        return False
    codes, amounts = codes[order], amounts[order]
    sizes = np.bincount(codes)
    if len(codes) - sizes.max() < _FEWEST_ROWS:
        return False
    starts = sizes.cumsum() - sizes
    low, high = amounts[starts], amounts[starts + sizes - 1]
    if column.dtype == "str":
        return len(values) * _FEWEST_ROWS <= len(codes) and _apart(amounts, starts)
    varies = len(codes) - np.unique(amounts, return_counts=True)[1].max() >= _FEWEST_ROWS
    return bool(varies and ((high[:-1] <= low[1:]).all() or (low[:-1] >= high[1:]).all()))


def _terms(numbers: pd.DataFrame, amounts: Floats) -> list[str]:
    """The columns that add up to the amounts, as casual and registered riders do to all riders."""
    numbers = numbers.loc[:, numbers.notna().mean() > 0.9]
    whole = numbers.notna().all(axis="columns").to_numpy()
    matrix, amounts = numbers.to_numpy()[whole], amounts[whole]
    if not 2 <= matrix.shape[1] <= min(_MOST_TERMS, len(matrix) - _FEWEST_ROWS):
        return []
    signs = np.linalg.lstsq(matrix, amounts)[0].round()
    exact = np.abs(matrix @ signs - amounts).max() < 1e-3 * np.ptp(amounts)
    return list(numbers.columns[signs != 0]) if exact and np.abs(signs).max() == 1 else []


def _leak(column: pd.Series, classes: list[Flags], others: list[Ints], few: int) -> str | None:
    gaps = column.isna().to_numpy()
    for members, rest in zip(classes, others, strict=True):
        # Each rule needs the other classes to hold few numbers, which a sample can rule out.
        possible = column.dtype == "str" or len(pd.unique(column.to_numpy()[rest])) <= few
        reason = _leak_by_value(column, members, few) if possible else None
        if reason := reason or _telling(gaps, members, "it is missing"):
            return reason
    return None


def _leak_by_value(column: pd.Series, members: Flags, few: int) -> str | None:
    codes, values = pd.factorize(column, use_na_sentinel=False)
    sizes = np.bincount(codes)
    hits = np.bincount(codes[members], minlength=len(sizes))
    pure = (hits == 0) | (hits == sizes)
    if len(values) <= min(few, len(codes) / _FEWEST_ROWS) and pure.all():
        return "each of its values occurs in one class only, or never in that class"
    if column.dtype == "str" or values.notna().sum() <= 2:
        code = np.where(hits == sizes, sizes, 0).argmax()
        if reason := _telling(codes == code, members, f"it is {_shown(values[code])}"):
            return reason
    commonest = sizes.argmax()
    rest = (codes != commonest) & column.notna().to_numpy()
    return _telling(rest, members, f"it is not {_shown(values[commonest])}")


def _telling(rows: Flags, members: Flags, condition: str) -> str | None:
    count = np.count_nonzero(rows)
    enough = count >= _FEWEST_ROWS and count >= _SHARE_OF_POSITIVES * members.sum()
    if enough and members[rows].all() and members.mean() ** count < _LUCK:
        return f"all {count:,} rows where {condition} are in one class"
    return None


def _shown(value: str | float) -> str:
    if isinstance(value, str):
        return quoted(value)
    return "missing" if np.isnan(value) else number_text(value)
