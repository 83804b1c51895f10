"""The checked table that a study starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from qverdict.arrays import Ints
from qverdict.data.identity import duplicate_groups, fingerprint
from qverdict.data.names import listed
from qverdict.errors import counted

# Result files put these beside the features.
RESERVED = ("label", "row", "synthetic", "group")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features as float64 or text, neither imputed nor encoded, with labels of 0 and 1.

    Parameters
    ----------
    features
        A row for each label, with NaN for missing cells.
    labels
        1 for the positive class.
    groups
        A code per row, equal for rows that no split may part, or None.
    profile
        Counts, fingerprint, origin, how the table was read and what was left out, as JSON types.
    """

    features: pd.DataFrame
    labels: Ints
    groups: Ints | None
    profile: dict[str, Any]

    def to_frame(self) -> pd.DataFrame:
        """The features, then `label`, then `group` if there are groups."""
        groups = {} if self.groups is None else {"group": self.groups}
        extra = pd.DataFrame({"label": self.labels, **groups})
        return pd.concat([self.features, extra], axis="columns")

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, profile: dict[str, Any]) -> Self:
        """The inverse of `to_frame`."""
        features = frame.drop(columns=["label", "group"], errors="ignore").reset_index(drop=True)
        groups = frame["group"].to_numpy(np.int64) if "group" in frame else None
        return cls(features, frame["label"].to_numpy(np.int64), groups, profile)


def describe(
    features: pd.DataFrame, labels: Ints, groups: Ints | None = None, **facts: Any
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
    profile = {
        "n_samples": len(features),
        "n_features": features.shape[1],
        "n_positives": int(labels.sum()),
        "n_duplicates": len(features) - 1 - int(duplicate_groups(features).max()),
        "n_groups": None if groups is None else int(groups.max()) + 1,
        "sha256": fingerprint(features, labels),
        "source": "arrays",
        "credit": None,
        "target": "y",
        "group": None,
        "positive_label": "1",
        "negative_label": "0",
        "missing_markers": [],
        "categorical": [name for name, kind in features.dtypes.items() if kind != np.float64],
        "renamed_columns": renamed,
        "read_as": None,
        "dropped_columns": {},
        "dropped_rows": 0,
        "imputed": imputed,
        "notes": notes,
    }
    return Dataset(features, labels, groups, profile | facts)


def free_names(columns: Sequence[str]) -> dict[str, str]:
    """New names for the reserved ones among `columns`: underscores are added until one is free."""
    renamed = {}
    for name in RESERVED:
        if name in columns:
            renamed[name] = name
            while renamed[name] in columns:
                renamed[name] += "_"
    return renamed
