"""The checked table that a study starts from."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self, TypedDict, Unpack

import numpy as np
import pandas as pd

from qverdict.arrays import Flags, Floats, Ints
from qverdict.data.identity import duplicate_groups, fingerprint
from qverdict.data.labels import Labels
from qverdict.data.names import listed
from qverdict.errors import counted

# Result files put these beside the features.
RESERVED = ("label", "row", "synthetic", "group")


class ReadAs(TypedDict):
    """What was assumed of a file, and of its numeric columns by name."""

    encoding: str | None
    separator: str | None
    decimals: dict[str, str]
    units: dict[str, str]


class Origin(TypedDict, total=False):
    """Where a table came from, and what reading it left out."""

    source: str
    credit: str | None
    synthetic: bool
    columns: list[str]  # of a table in memory, before any was left out
    target: str
    group: str | None
    test: str | None
    time: str | None
    missing_markers: list[str]
    read_as: ReadAs | None
    dropped_columns: dict[str, str]
    dropped_rows: int
    notes: list[str]


class Profile(Origin, total=False):
    """What `profile.json` holds. An estimator's rows have only the task and classes."""

    task: str
    classes: list[str]
    class_counts: list[int]
    n_samples: int
    n_features: int
    n_positives: int | None
    n_duplicates: int
    n_groups: int | None
    n_held_out: int | None
    sha256: str
    positive_label: str | None
    negative_label: str | None
    categorical: list[str]
    renamed_columns: dict[str, str]
    imputed: dict[str, int]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features as float64 or text, neither imputed nor encoded, with their labels.

    Parameters
    ----------
    features
        A row for each label, with NaN for missing cells.
    labels
        Positions in `profile["classes"]`, so 1 for a positive class. For regression, float64.
    groups
        A code per row, equal for rows that no split may part, or None.
    profile
        Counts, fingerprint, origin, how the table was read and what was left out, as JSON types.
    held_out
        Whether each row comes from the `test` file, or None.
    times
        The rank of each row's `time`, from 0 and equal for ties, or None.
    """

    features: pd.DataFrame
    labels: Ints | Floats
    groups: Ints | None
    profile: Profile
    held_out: Flags | None = None
    times: Ints | None = None

    def to_frame(self) -> pd.DataFrame:
        """The features, then `label`, then any of `group`, `held_out` and `time`."""
        every = {"group": self.groups, "held_out": self.held_out, "time": self.times}
        extra = {
            _free_name(name, self.features.columns): values
            for name, values in ({"label": self.labels} | every).items()
            if values is not None
        }
        return pd.concat([self.features, pd.DataFrame(extra)], axis="columns")

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, profile: Profile) -> Self:
        """The inverse of `to_frame`."""
        # By position, since a feature may be called "time" too.
        first = list(frame).index("label")
        extra = {name.rstrip("_"): frame[name].to_numpy() for name in frame.columns[first:]}
        features = frame.iloc[:, :first].reset_index(drop=True)
        held_out, times = extra.get("held_out"), extra.get("time")
        return cls(features, extra["label"], extra.get("group"), profile, held_out, times)


def describe(
    features: pd.DataFrame,
    labels: Labels,
    groups: Ints | None = None,
    held_out: Flags | None = None,
    times: Ints | None = None,
    **facts: Unpack[Origin],
) -> Dataset:
    """A dataset with its profile: the counts taken here, and the `facts` of its origin."""
    renamed = free_names(features.columns)
    features = features.rename(columns=renamed).reset_index(drop=True)
    gaps = features.isna().sum().to_dict()
    imputed = {name: count for name, count in gaps.items() if count}
    notes = [*facts.pop("notes", ())]
    notes += [f'The feature "{old}" is called "{new}" here.' for old, new in renamed.items()]
    if imputed:
        cells = counted(sum(imputed.values()), "missing cell")
        notes.append(f"{cells} in {listed(imputed)} will be imputed within each fold.")
    binary = labels.task == "binary"
    profile: Profile = {
        "task": labels.task,
        "classes": labels.classes,
        "class_counts": [int((labels.values == at).sum()) for at in range(len(labels.classes))],
        "n_samples": len(features),
        "n_features": features.shape[1],
        "n_positives": int(labels.values.sum()) if binary else None,
        "n_duplicates": len(features) - 1 - int(duplicate_groups(features).max()),
        "n_groups": None if groups is None else int(groups.max()) + 1,
        "n_held_out": None if held_out is None else int(held_out.sum()),
        "sha256": fingerprint(features, labels.values, held_out=held_out, times=times),
        "source": "arrays",
        "credit": None,
        "synthetic": False,
        "target": "y",
        "group": None,
        "test": None,
        "time": None,
        "positive_label": labels.classes[1] if binary else None,
        "negative_label": labels.classes[0] if binary else None,
        "missing_markers": [],
        "categorical": [name for name, kind in features.dtypes.items() if kind != np.float64],
        "renamed_columns": renamed,
        "read_as": None,
        "dropped_columns": {},
        "dropped_rows": 0,
        "imputed": imputed,
        "notes": notes,
    }
    profile.update(facts)
    return Dataset(features, labels.values, groups, profile, held_out, times)


def free_names(columns: Collection[str]) -> dict[str, str]:
    """New names for the reserved ones among `columns`."""
    return {name: _free_name(name, columns) for name in RESERVED if name in columns}


def _free_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
