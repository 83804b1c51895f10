"""When two texts are one category, class or group."""

import re
from collections.abc import Callable

import pandas as pd

from qverdict.data.cells import ASCII_FORMS, TRUTH, as_number, number_text
from qverdict.data.names import folded


def plain(text: str) -> str:
    """The same for "Lyon", "LYON" and "Lyon.", and for 2 and 2.0, but not for 1 and 01."""
    return re.sub(
        r"^([-+]?\d+)[.,]00?$|(?<=[^\W\d])\.$", r"\1", folded(text.translate(ASCII_FORMS))
    )


def by_value(text: str) -> str:
    """The same for all ways to write one number."""
    number = None if text.lower() in TRUTH else as_number(text)
    return text if number is None or abs(number) >= 2**53 else number_text(number)


def loose(text: str) -> str:
    return folded(by_value(text))


class Respeller:
    """Gives texts that share a key one spelling: the commonest in the first chunk to hold any."""

    def __init__(self, key: Callable[[str], str] = plain) -> None:
        self.key = key
        self.chosen: dict[str, str] = {}

    def __call__(self, column: pd.Series) -> pd.Series:
        counts = column.value_counts(sort=False).to_dict()
        ranked = sorted(counts, key=lambda text: (-counts[text], text))
        spelt = {text: self.chosen.setdefault(self.key(text), text) for text in ranked}
        return column if list(spelt.values()) == ranked else column.map(spelt).astype("str")


def class_respeller(target: pd.Series) -> Respeller:
    """Ignores letter case, unless it is all that tells the classes, or some letters, apart."""
    classes = set(map(loose, target.dropna().unique()))
    caseless = len(classes) == 2 or (len(classes) > 2 and max(map(len, classes)) > 1)
    return Respeller(loose if caseless else by_value)
