"""From a study's description of a dataset to the checked table."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from qverdict.arrays import Ints
from qverdict.data.catalogue import Origin, open_bundled, open_openml
from qverdict.data.cells import Markers
from qverdict.data.dataset import Dataset, describe
from qverdict.data.labels import Labels, binary_labels
from qverdict.data.leaks import find_leaks, leak_refusal, separating_columns
from qverdict.data.limits import check_encoded_size
from qverdict.data.names import Column, find_column, listed, quoted
from qverdict.data.reading import Parser, PathLike, column_names, open_path
from qverdict.data.screening import left_out_notes, possible_dates, unusable_columns
from qverdict.errors import InputError, counted, suggestion


def load_dataset(
    name: str,
    *,
    bundled: str | None = None,
    path: PathLike | None = None,
    openml: int | str | None = None,
    target: Column | None = None,
    positive: object = None,
    drop: Iterable[Column] = (),
    keep: Iterable[Column] = (),
    categorical: Iterable[Column] = (),
    missing: Iterable[object] = (),
    group: Column | None = None,
) -> Dataset:
    """Read and check one dataset. `name` is its key in the study, for messages."""
    section, drop, keep, missing = f"datasets.{name}", list(drop), list(keep), list(missing)
    categorical = list(categorical)
    origin = _open(section, bundled, path, openml, [target, group, *drop, *keep, *categorical])
    source, markers = origin.source, Markers.of(missing)
    names = column_names(source)
    roles = _Roles(origin, names, section, target, group, drop, keep)
    wanted = [column for column in names if column not in roles.dropped]
    words = [find_column(names, c, f"{section}.categorical: {source.label}") for c in categorical]
    table = Parser(source, wanted, markers, section, text=words, verbatim=roles.special).table()

    if positive is None and target is None:
        positive = origin.positive
    where = f"{source.label}, column {quoted(roles.target)},"
    labels = binary_labels(table[roles.target], positive, markers, where, f"{section}.positive")
    if not labels.labelled.all():
        table = table[labels.labelled]
    groups = None if roles.group is None else _group_codes(table[roles.group])

    features = table.drop(columns=roles.special)
    left_out = {str(c): "empty" for c, cells in features.items() if cells.isna().all()}
    left_out |= unusable_columns(features, roles.kept)
    features = features.drop(columns=list(left_out))
    if features.empty:
        mend = f" Left out: {listed(left_out)}; see {section}.keep." if left_out else ""
        raise InputError(f"{source.label} has no feature columns.{mend}")
    check_encoded_size(features, source.label, f"list the column under {section}.drop")

    suspects = features.drop(columns=roles.kept, errors="ignore")
    leaks = find_leaks(suspects, labels.values)
    if leaks and bundled is None:  # the published benchmarks stand as they are
        raise leak_refusal(leaks, source.label, roles.target, section)

    notes = [*source.notes, *_label_notes(labels), *left_out_notes(left_out)]
    if telling := dict.fromkeys([*leaks, *separating_columns(suspects, labels.values)]):
        notes.append(f"{listed(telling)} alone can tell the class of many rows.")
    if dates := possible_dates(suspects):
        notes.append(f"If {listed(dates)} holds spreadsheet dates, list it under {section}.drop.")
    if roles.group is not None and (loose := int(table[roles.group].isna().sum())):
        notes.append(f"{counted(loose, 'row')} without a group will each count as a group.")
    return describe(
        features,
        labels.values,
        groups,
        source=f"bundled {bundled}" if bundled else source.label,
        credit=origin.credit,
        target=roles.target,
        group=roles.group,
        positive_label=labels.positive,
        negative_label=labels.negatives[0] if len(labels.negatives) == 1 else "the rest",
        missing_markers=[str(marker) for marker in missing],
        dropped_columns=dict.fromkeys(roles.dropped, "listed under drop") | left_out,
        dropped_rows=int((~labels.labelled).sum()),
        notes=notes,
    )


def _open(
    section: str,
    bundled: str | None,
    path: PathLike | None,
    openml: int | str | None,
    mentioned: list[Column | None],
) -> Origin:
    if bundled is not None and path is None and openml is None:
        return open_bundled(bundled, section)
    if path is not None and bundled is None and openml is None:
        return Origin(open_path(path, mentioned))
    if openml is not None and bundled is None and path is None:
        return open_openml(openml, section)
    raise InputError(f"{section} needs exactly one of bundled, path and openml.")


class _Roles:
    """The columns that the settings name, as the table spells them."""

    def __init__(
        self,
        origin: Origin,
        names: list[str],
        section: str,
        target: Column | None,
        group: Column | None,
        drop: list[Column],
        keep: list[Column],
    ) -> None:
        def find(column: Any, key: str) -> str:
            return find_column(names, column, f"{section}.{key}: {origin.source.label}")

        if target is None and origin.target is None:
            raise InputError(f"{section}.target must name the labels. {suggestion('', names)}")
        self.target = find(origin.target if target is None else target, "target")
        self.group = None if group is None else find(group, "group")
        self.special = [self.target] if self.group is None else [self.target, self.group]
        self.kept = [find(column, "keep") for column in keep]
        # The group is no feature anyway, so listing it under drop is harmless.
        self.dropped = [found for column in drop if (found := find(column, "drop")) != self.group]
        if self.target in (self.group, *self.dropped):
            raise InputError(
                f"{section}: the target {quoted(self.target)} is also under group or drop."
            )
        if both := [column for column in self.kept if column in self.dropped]:
            raise InputError(f"{section}: {listed(both)} cannot be under both keep and drop.")


def _group_codes(column: pd.Series) -> Ints:
    """Codes by first appearance. Each row without a group gets one of its own."""
    codes, values = pd.factorize(column.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True))
    codes = np.where(codes < 0, len(values) + np.arange(len(codes)), codes)
    return pd.factorize(codes)[0].astype(np.int64)


def _label_notes(labels: Labels) -> list[str]:
    notes = []
    if unlabelled := int((~labels.labelled).sum()):
        notes.append(f"Left out {counted(unlabelled, 'row')} without a label.")
    if len(labels.negatives) > 1:
        notes.append(
            f"The class {quoted(labels.positive)} is set against {listed(labels.negatives)}."
        )
    return notes
