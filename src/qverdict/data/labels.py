"""From a target column to its task, and to class codes or numbers."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from qverdict.arrays import Floats, Ints
from qverdict.data.cells import Markers, as_number, read_number
from qverdict.data.limits import MAX_CLASSES
from qverdict.data.names import folded, listed, quoted, setting
from qverdict.data.spellings import by_value, class_respeller, plain
from qverdict.errors import InputError

TASKS = ("binary", "multiclass", "regression")

# YAML reads `positive: yes` as true, so these spellings must find one another.
_SYNONYMS = ({"1", "true", "t", "yes", "y", "on"}, {"0", "false", "f", "no", "n", "off"})
# So many values could be grades or codes: with fractions among them, and without.
_FEW_FRACTIONS, _FEW_WHOLE = 10, 20
_SAMPLE = 1_000


class Labels(NamedTuple):
    task: str
    values: Ints | Floats
    classes: list[str]


class Target(NamedTuple):
    """What the cells of a target column stand for."""

    task: str
    classes: list[str]
    codes: dict[str, int]  # by each class's own text; "the rest" has several

    def values(self, cells: pd.Series) -> Floats:
        """The label of each cell, or NaN."""
        if self.task != "regression":
            positions, texts = pd.factorize(cells)
            return np.array([*map(self._code, texts), np.nan], float)[positions]
        return cells.to_numpy(np.float64)

    def _code(self, text: str) -> int | None:
        if (name := by_value(text)) in self.codes:
            return self.codes[name]
        for key in (folded, plain):
            if (
                len(alike := [at for known, at in self.codes.items() if key(known) == key(name)])
                == 1
            ):
                return alike[0]
        return None

    def labels(self, values: Floats) -> Labels:
        return Labels(self.task, values.astype(np.int64) if self.classes else values, self.classes)


def check_task(task: str | None, positive: object, section: str) -> None:
    if task not in (None, *TASKS):
        raise InputError(f"{setting(section, 'task')} must be one of {listed(TASKS)}.")
    if positive is not None and task not in (None, "binary"):
        raise InputError(
            f"{setting(section, 'positive')} makes the task binary, but "
            f"{setting(section, 'task')} is {task}. Remove one of them."
        )


def is_continuous(cells: pd.Series) -> bool:
    """Whether a column of text plainly holds measurements, though a few cells may be words."""
    texts = cells.dropna().unique()[:_SAMPLE].tolist()
    numbers = {n.value for text in texts if (n := read_number(text, ".") or read_number(text, ","))}
    if 2 * len(numbers) <= len(set(map(by_value, texts))):
        return False
    if any(number % 1 for number in numbers):
        return len(numbers) > _FEW_FRACTIONS
    numbered = min(numbers) in (0, 1) and max(numbers) - min(numbers) + 1 == len(numbers)
    return len(numbers) > (MAX_CLASSES if numbered else _FEW_WHOLE)


def numeric_target(cells: pd.Series, where: str) -> Target:
    if not cells.min() < cells.max():
        found = "only one value" if cells.notna().any() else "no labels"
        raise InputError(f"{where} has {found}, so there is nothing to predict.")
    return Target("regression", [], {})


def class_target(
    cells: pd.Series, task: str | None, positive: object, markers: Markers, where: str, section: str
) -> Target:
    """Every class, or else the `positive` one, by default the rarer of two, against the rest."""
    spellings = class_respeller(cells)(cells).value_counts().to_dict()
    # `missing: [0]` is meant for the features if it would leave a single class.
    unmarked = [text for text in spellings if text not in markers]
    labelled = unmarked if len(unmarked) > 1 else spellings
    counts = Counter({by_value(t): spellings[t] for t in labelled})
    # 1.0 is shown as 1, but 007 and 5% are names as they stand.
    shown = {by_value(text): text for text in labelled if re.search(r"^0\d|[%$€£¥₹]", text)}
    set_task, set_positive = setting(section, "task"), setting(section, "positive")
    if len(counts) < 2:
        found = f"only one class, {listed(counts)}" if counts else "no labels"
        raise InputError(f"{where} has {found}. The target needs two classes.")
    if positive is not None or len(counts) == 2:
        if positive is None:  # On a tie the later one wins, which is 1, "yes" or "true".
            chosen = min(sorted(counts, key=folded, reverse=True), key=counts.__getitem__)
        else:
            chosen = _find_class(positive, counts, where, set_positive)
        negative = min(counts.keys() - {chosen}) if len(counts) == 2 else "the rest"
        codes = {name: int(name == chosen) for name in sorted(counts)}
        return Target("binary", [shown.get(name, name) for name in (negative, chosen)], codes)
    one = f"{set_positive} to test one class against the rest"
    if task == "binary" or len(counts) > MAX_CLASSES:
        most = "not two" if task == "binary" else f"and the limit is {MAX_CLASSES}"
        raise InputError(
            f"{where} has {len(counts):,} classes, {most}: {_tally(counts)}.\n"
            f"Set {one}, or choose another target."
        )
    numbers = {name: number for name in counts if (number := as_number(name)) is not None}
    if task is None and 2 * len(numbers) > len(counts):
        raise InputError(
            f"{where} has {len(counts)} values, which could be classes or amounts: "
            f"{_tally(counts)}.\nSet {set_task} to multiclass or regression, or {one}."
        )
    classes = sorted(counts, key=lambda name: (numbers.get(name, np.inf), folded(name), name))
    codes = {name: code for code, name in enumerate(classes)}
    return Target("multiclass", [shown.get(name, name) for name in classes], codes)


def target_notes(target: Target, labels: Labels, task: str | None, key: str) -> list[str]:
    if len(target.codes) > len(target.classes):
        rest = [name for name, code in target.codes.items() if not code]
        return [f"The class {quoted(target.classes[1])} is set against {listed(rest)}."]
    if task is None and target.task == "multiclass":
        return [f"The classes are {listed(target.classes, 10)}."]
    whole = task is None and not target.classes and not (labels.values % 1).any()
    if whole and len(pd.unique(labels.values)) <= MAX_CLASSES:
        return [f"The target is read as an amount. If it names classes, set {key}."]
    return []


def _find_class(positive: object, counts: Counter[str], where: str, key: str) -> str:
    wanted = by_value(str(positive).strip())
    alike = next((words for words in _SYNONYMS if folded(wanted) in words), set())
    for found in (
        [name for name in counts if name == wanted],
        [name for name in counts if folded(name) == folded(wanted)],
        [name for name in counts if folded(name) in alike],
    ):
        if len(found) == 1:
            return found[0]
    raise InputError(
        f"{where} has no class {quoted(positive)}. Set {key} to one of {_tally(counts)}."
    )


def _tally(counts: Counter[str], most: int = 6) -> str:
    shown = ", ".join(f"{quoted(name)} ({count:,})" for name, count in counts.most_common(most))
    return shown + (", ..." if len(counts) > most else "")
