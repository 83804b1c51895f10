"""From a study's description of a dataset, or from arrays, to the checked table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from qverdict.arrays import Ints
from qverdict.data.catalogue import open_bundled, open_generated
from qverdict.data.cells import Markers
from qverdict.data.conforming import written_as
from qverdict.data.dataset import Dataset, describe
from qverdict.data.features import (
    group_codes,
    screen_columns,
    screen_leaks,
    subject_refusal,
    usable_features,
)
from qverdict.data.formats import PathLike, open_file
from qverdict.data.formats.raw import RawTable, ReadOptions
from qverdict.data.formats.typed import open_frame
from qverdict.data.holdout import Holdout
from qverdict.data.labels import (
    Labels,
    Target,
    check_task,
    class_target,
    is_continuous,
    numeric_target,
    target_notes,
)
from qverdict.data.memory import (
    as_column,
    as_frame,
    check_complete,
    given_labels,
    has_names,
    named_index,
)
from qverdict.data.names import Column, quoted
from qverdict.data.openml import open_openml
from qverdict.data.reading import Parser
from qverdict.data.roles import Roles
from qverdict.data.screening import Screen, declared_unusable
from qverdict.data.times import ordered_times
from qverdict.errors import InputError, counted


def load_dataset(
    name: str,
    *,
    bundled: str | None = None,
    path: PathLike | None = None,
    openml: int | str | None = None,
    generated: Mapping[str, Any] | None = None,
    arrays: bool = False,
    target: Column | None = None,
    task: str | None = None,
    positive: object = None,
    drop: Iterable[Column] = (),
    keep: Iterable[Column] = (),
    categorical: Iterable[Column] = (),
    missing: Iterable[object] = (),
    group: Column | None = None,
    test: PathLike | None = None,
    time: Column | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
) -> Dataset:
    """Read and check one dataset. Columns are given by name or by position.

    Parameters
    ----------
    name
        Its key in the study, for messages.
    bundled, path, openml, generated
        Exactly one of: a bundled set's name, a file, an OpenML set's number or name, or all the
        settings of a synthetic family.
    arrays
        Marks a dataset that `run_study` was handed in memory, which cannot be loaded again.
    target
        The column of labels, unless the source names one.
    task
        `binary`, `multiclass` or `regression`, for when the target leaves it open.
    positive
        The positive class, against all the rest. By default, the rarer of two.
    drop
        Columns to leave unread.
    keep
        Columns to use as written, although they look like dates, identifiers or leaks.
    categorical
        Columns whose numbers are codes.
    missing
        More spellings of missing.
    group
        A column whose rows stay on one side of every split.
    test
        A second file, whose rows are the only test rows. They follow those of the first.
    time
        A column of dates or numbers: test rows are later than the rows that train their model.
    encoding, separator, decimal
        How a text file is written, for when the guess is wrong or the file is ambiguous.
    """
    options = ReadOptions(encoding, separator, decimal, f"datasets.{name}")
    drop, keep, categorical = list(drop), list(keep), list(categorical)
    if arrays:
        raise InputError(f"{options.section} was given to run_study as arrays. Pass them again.")
    if [bundled, path, openml, generated].count(None) != 3:
        raise InputError(
            f"{options.section} needs exactly one of bundled, path, openml and generated."
        )
    if path is not None:
        raw = open_file(path, options, [target, group, time, *drop, *keep, *categorical])
    elif openml is not None:
        raw = open_openml(openml, options)
    elif generated is not None:
        raw = open_generated(generated)
    else:
        raw = open_bundled(str(bundled), options.section)
    roles = Roles.of(
        raw,
        options,
        target=target,
        group=group,
        time=time,
        drop=drop,
        keep=keep,
        categorical=categorical,
    )
    if target is None and positive is None and task in (None, raw.task):
        task, positive = raw.task, raw.positive
    return _checked(raw, options, roles, task, positive, missing, test, bundled)


def load_arrays(
    name: str,
    X: Any,
    y: Any,
    *,
    target: Column | None = None,
    task: str | None = None,
    positive: object = None,
    missing: Iterable[object] = (),
    test: PathLike | None = None,
    decimal: str | None = None,
    **columns: Any,
) -> Dataset:
    """The dataset that `load_dataset` would give for a file of these rows.

    Parameters
    ----------
    name
        Its key in the study, for messages.
    X
        The features, as a frame or a 2-D array.
    y
        A label for each row, in any spelling.
    target
        What to call the labels. By default, their own name or "y".
    task, positive, missing, test, decimal, **columns
        As for `load_dataset`: the columns are `drop`, `keep`, `categorical`, `group` and `time`.
    """
    options = ReadOptions(decimal=decimal, section=f"datasets.{name}")
    frame = as_frame(X, f"{name}: X").rename(columns=str)
    labels = as_column(y, len(frame), f"{name}: y")
    target = str(target or getattr(y, "name", None) or "y")
    index = named_index(frame)
    while target in frame or target in index:
        target += "_"
    table = frame.copy(deep=False)
    for column in index:
        table[column] = index[column].array
    table[target] = labels
    raw = replace(
        open_frame(table, name),
        unnumbered=[*index, target],
        excluded=dict.fromkeys(index, "the index of the frame"),
        target=target,
    )
    dataset = _checked(
        raw, options, Roles.of(raw, options, **columns), task, positive, missing, test
    )
    dataset.profile.update({"source": "arrays", "columns": list(frame)})
    return dataset


def from_arrays(
    X: Any,
    y: Any,
    name: str = "data",
    *,
    groups: Any = None,
    gaps: bool = False,
    task: str = "binary",
    classes: Sequence[object] | None = None,
) -> Dataset:
    """A dataset of exactly these rows. A frame loses its dates, row numbers and identifiers.

    Parameters
    ----------
    X
        The features. An array, whose columns have no names, is taken whole.
    y
        For each row, the code of its class, from 0, or for regression a number.
    name
        What messages call the dataset.
    groups
        A value per row, such as a patient's number, equal for rows that no split may part.
    gaps
        Whether `X` may have missing cells.
    task
        `binary`, `multiclass` or `regression`.
    classes
        What each code stands for. By default, itself.
    """
    label = f"{name}: X"
    frame = as_frame(X, label)
    if frame.empty:
        raise InputError(f"{label} is empty: its shape is {frame.shape}.")
    labels = given_labels(y, len(frame), task, classes, f"{name}: y")
    if groups is not None:
        groups = group_codes(pd.Series(as_column(groups, len(frame), f"{name}: groups")))
    elif len((index := named_index(frame)).columns):
        groups = _subjects_in(index, labels, label)
    raw = open_frame(frame, label)
    if not gaps:
        check_complete(frame, label)
    parser = Parser(raw, raw.names)
    features, left_out = parser.table(), {}
    if has_names(X):
        screen = Screen(features, groups)
        if subjects := screen.subjects(labels, []):
            mend = "Pass it as the groups of a study, or remove it; if it is a fair predictor, "
            raise subject_refusal(label, subjects, f"{mend}rename or encode it.")
        left_out = screen.unusable([]) | declared_unusable(parser, [])
    features, notes = usable_features(features, left_out, parser, [], "remove the column")
    return describe(
        features,
        labels,
        groups,
        columns=raw.names,
        read_as=written_as(parser, features.columns, renamed=True),
        dropped_columns=left_out,
        notes=notes,
    )


def _subjects_in(index: pd.DataFrame, labels: Labels, label: str) -> Ints | None:
    """The groups of a frame's index, if it names subjects."""
    table = Parser(open_frame(index, label), list(index)).table()
    # Each row is a unit of its own, since those that share their index need not be copies.
    found = Screen(table, np.arange(len(table))).subjects(labels, [])
    return group_codes(table[found[0]]) if found else None


def _checked(
    raw: RawTable,
    options: ReadOptions,
    roles: Roles,
    task: str | None,
    positive: object,
    missing: Iterable[object],
    test: PathLike | None,
    bundled: str | None = None,
) -> Dataset:
    named, missing = options.named, list(missing)
    parser, table, target = _read(raw, options, roles, task, positive, Markers.of(missing))
    n_rows = len(table)
    table[roles.target] = target.values(table[roles.target])
    table, notes = roles.complete_rows(table)
    if table.empty:
        raise InputError(f"{raw.label} has no row with both a label and a time.")
    labels = target.labels(table[roles.target].to_numpy())
    notes = [*raw.notes, *notes, *target_notes(target, labels, task, named("task"))]

    # All of this is settled before the test file is opened.
    stands = bool(bundled) or raw.synthetic
    group, left_out = screen_columns(table, labels, parser, roles, stands)
    mend = f"list the column under {named('drop')}"
    features, remarks = usable_features(table[roles.features], left_out, parser, roles.kept, mend)
    notes += remarks + screen_leaks(features, labels, parser, roles, stands)
    if group != roles.group:
        notes.append(f"Rows that share their {quoted(group)} stay on one side of every split.")
        roles = replace(roles, group=group)
        table[group] = table[group].astype("str")

    special, held_out = table[roles.special], None
    if test is not None:
        holdout, training = Holdout(test, parser, roles), pd.concat([features, special], axis=1)
        unused = table[[name for name in left_out if name != group]]
        table, held_out = holdout.joined(training, target, unused)
        features, special, notes = table[features.columns], table, notes + holdout.notes
    if group is not None and (loose := int(special[group].isna().sum())):
        notes.append(f"{counted(loose, 'row')} without a group will each count as a group.")
    files = raw.label if test is None else f"{raw.label} with {test}"
    return describe(
        features,
        target.labels(special[roles.target].to_numpy()),
        None if group is None else group_codes(special[group]),
        held_out,
        None
        if roles.time is None
        else ordered_times(special[roles.time], held_out, files, options),
        source=f"bundled {bundled}" if bundled else raw.label,
        credit=raw.credit,
        synthetic=raw.synthetic,
        target=roles.target,
        group=group,
        test=None if test is None else str(test),
        time=roles.time,
        missing_markers=[str(marker) for marker in missing],
        read_as=written_as(parser, features.columns, renamed=True),
        dropped_columns=dict.fromkeys(roles.dropped, "listed under drop") | left_out,
        dropped_rows=n_rows - int(len(features) if held_out is None else (~held_out).sum()),
        notes=notes,
    )


def _read(
    raw: RawTable,
    options: ReadOptions,
    roles: Roles,
    task: str | None,
    positive: object,
    markers: Markers,
) -> tuple[Parser, pd.DataFrame, Target]:
    check_task(task, positive, options.section)
    where, amounts = f"{raw.label}, column {quoted(roles.target)},", task == "regression"
    special = roles.special
    parser = Parser(
        raw,
        [*roles.features, *special],
        markers,
        options,
        [*roles.categorical, *special[amounts:]],
        [name for name in special[amounts:] if name != roles.time],
        numeric={roles.target: ""} if amounts else {},
    )
    table = parser.table()
    cells = table[roles.target]
    if amounts:
        return parser, table, numeric_target(cells, where)
    if task is None and positive is None:
        if roles.target in (*raw.nominal, *roles.categorical):
            task = "multiclass"
        elif is_continuous(cells):
            return _read(raw, options, roles, "regression", None, markers)
    return parser, table, class_target(cells, task, positive, markers, where, options.section)
