"""Features that give the target away."""

import numpy as np
import pandas as pd

from qverdict.arrays import Flags, Ints
from qverdict.data.cells import number_text
from qverdict.data.names import quoted, setting
from qverdict.errors import InputError

_FEW_VALUES = 10
_FEWEST_ROWS = 10
_SHARE_OF_POSITIVES = 0.05
# Where positives are common, a handful of rows can all be positive by luck.
_LUCK = 1e-4


def find_leaks(features: pd.DataFrame, labels: Ints) -> dict[str, str]:
    """How each suspect feature reveals the labels, by name."""
    positive = labels == 1
    suspects = [positive]
    if 2 * positive.sum() > len(labels):  # a flag of the rare class leaks, whatever its name
        suspects.append(~positive)
    found = {str(name): _leak(column, suspects) for name, column in features.items()}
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


def separating_columns(features: pd.DataFrame, labels: Ints) -> list[str]:
    """Numeric features on which one threshold splits the classes perfectly."""
    positive = labels == 1
    found = []
    for name, column in features.items():
        if column.dtype == np.float64:
            ones, zeros = column.to_numpy()[positive], column.to_numpy()[~positive]
            if ones.min() > zeros.max() or ones.max() < zeros.min():
                found.append(str(name))
    return found


def _leak(column: pd.Series, classes: list[Flags]) -> str | None:
    for members in classes:
        is_words = column.dtype == "str"
        reason = _leak_by_value(column, members) if is_words else _leak_by_number(column, members)
        if reason := reason or _telling(column.isna().to_numpy(), members, "it is missing"):
            return reason
    return None


def _leak_by_number(column: pd.Series, members: Flags) -> str | None:
    values = column.to_numpy()
    # Each rule needs the other class to hold few values, which its first rows can rule out.
    if len(pd.unique(values[~members][:1_000])) > _FEW_VALUES:
        return None
    return _leak_by_value(column, members)


def _leak_by_value(column: pd.Series, members: Flags) -> str | None:
    codes, values = pd.factorize(column, use_na_sentinel=False)
    sizes = np.bincount(codes)
    hits = np.bincount(codes[members], minlength=len(sizes))
    pure = (hits == 0) | (hits == sizes)
    if len(values) <= min(_FEW_VALUES, len(codes) / _FEWEST_ROWS) and pure.all():
        return "each of its values occurs in one class only"
    if column.dtype == "str" or values.notna().sum() <= 2:
        code = np.where(hits == sizes, sizes, 0).argmax()
        if reason := _telling(codes == code, members, f"it is {_shown(values[code])}"):
            return reason
    commonest = sizes.argmax()
    rest = (codes != commonest) & column.notna().to_numpy()
    return _telling(rest, members, f"it is not {_shown(values[commonest])}")


def _telling(rows: Flags, members: Flags, condition: str) -> str | None:
    count = int(rows.sum())
    enough = count >= max(_FEWEST_ROWS, _SHARE_OF_POSITIVES * members.sum())
    if enough and members[rows].all() and members.mean() ** count < _LUCK:
        return f"all {count:,} rows where {condition} are in one class"
    return None


def _shown(value: str | float) -> str:
    if isinstance(value, str):
        return quoted(value)
    return "missing" if np.isnan(value) else number_text(value)
