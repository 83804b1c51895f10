"""From a target column to labels of 0 and 1."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from qverdict.arrays import Flags, Ints
from qverdict.data.cells import Markers
from qverdict.data.names import folded, listed, quoted
from qverdict.data.spellings import by_value, class_respeller
from qverdict.errors import InputError

# YAML reads `positive: yes` as true, so these spellings must find one another.
_SYNONYMS = ({"1", "true", "t", "yes", "y", "on"}, {"0", "false", "f", "no", "n", "off"})


class Labels(NamedTuple):
    values: Ints  # of the labelled rows only
    labelled: Flags
    positive: str
    negatives: list[str]


def binary_labels(
    target: pd.Series, positive: object, markers: Markers, where: str, setting: str
) -> Labels:
    """The `positive` class, by default the rarer of two, against the rest."""
    target = class_respeller(target)(target)
    spellings = target.value_counts().to_dict()
    # `missing: [0]` is meant for the features if it would leave a single class.
    unmarked = [text for text in spellings if text not in markers]
    classes = {text: by_value(text) for text in (unmarked if len(unmarked) > 1 else spellings)}
    counts = Counter({name: spellings[text] for text, name in classes.items()})
    if len(counts) < 2:
        found = f"only one class, {listed(counts)}" if counts else "no labels"
        raise InputError(f"{where} has {found}. The target needs two classes.")
    if positive is not None:
        chosen = _find_class(positive, counts, where, setting)
    elif len(counts) == 2:
        # On a tie the later one wins, which is 1, "yes", "true" or "positive".
        chosen = min(sorted(counts, key=folded, reverse=True), key=counts.__getitem__)
    else:
        raise InputError(
            f"{where} has {len(counts):,} classes, not two: {_tally(counts)}.\n"
            f"Set {setting} to test one class against the rest, or choose another target."
        )
    labelled = target.isin(list(classes)).to_numpy()
    positives = target.isin([text for text, name in classes.items() if name == chosen])
    values = positives.to_numpy(np.int64)[labelled]
    return Labels(values, labelled, chosen, sorted(counts.keys() - {chosen}))


def _find_class(positive: object, counts: Counter[str], where: str, setting: str) -> str:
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
        f"{where} has no class {quoted(positive)}. Set {setting} to one of {_tally(counts)}."
    )


def _tally(counts: Counter[str], most: int = 6) -> str:
    shown = ", ".join(f"{quoted(name)} ({count:,})" for name, count in counts.most_common(most))
    return shown + (", ..." if len(counts) > most else "")
