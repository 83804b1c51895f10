"""From a study's description of a dataset, or from arrays, to the checked table."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from qverdict.arrays import Flags, Ints
from qverdict.data.catalogue import open_bundled
from qverdict.data.cells import Markers
from qverdict.data.conforming import written_as
from qverdict.data.dataset import Dataset, describe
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
)
from qverdict.data.leaks import find_leaks, leak_refusal, separating_columns
from qverdict.data.limits import MAX_CLASSES, check_encoded_size
from qverdict.data.memory import as_column, as_frame, check_complete, given_labels, has_names
from qverdict.data.names import Column, listed, quoted
from qverdict.data.openml import open_openml
from qverdict.data.reading import Parser
from qverdict.data.roles import Roles
from qverdict.data.screening import Screen, declared_unusable, left_out_notes, possible_dates
from qverdict.data.spellings import Respeller
from qverdict.data.times import time_ranks
from qverdict.errors import InputError, counted


def load_dataset(
    name: str,
    *,
    bundled: str | None = None,
    path: PathLike | None = None,
    openml: int | str | None = None,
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
    bundled, path, openml
        Exactly one of: a bundled set's name, a file, or an OpenML set's number or name.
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
    if [bundled, path, openml].count(None) != 2:
        raise InputError(f"{options.section} needs exactly one of bundled, path and openml.")
    if path is not None:
        raw = open_file(path, options, [target, group, time, *drop, *keep, *categorical])
    elif openml is not None:
        raw = open_openml(openml, options)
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
    while target in frame:
        target += "_"
    table = frame.copy(deep=False)
    table[target] = labels
    raw = replace(open_frame(table, name), unnumbered=[target], target=target)
    dataset = _checked(
        raw, options, Roles.of(raw, options, **columns), task, positive, missing, test
    )
    return replace(dataset, profile=dataset.profile | {"source": "arrays", "columns": list(frame)})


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
        groups = _group_codes(pd.Series(as_column(groups, len(frame), f"{name}: groups")))
    raw = open_frame(frame, label)
    if not gaps:
        check_complete(frame, label)
    parser = Parser(raw, raw.names)
    features, left_out = parser.table(), {}
    if has_names(X):
        screen = Screen(features, groups)
        if subjects := screen.subjects(labels, []):
            mend = "Pass it as the groups of a study, or remove it; if it is a fair predictor, "
            raise _subject_refusal(label, subjects, f"{mend}rename or encode it.")
        left_out = screen.unusable([]) | declared_unusable(parser, [])
    features, notes = _usable(features, left_out, parser, [], "remove the column")
    return describe(
        features,
        labels,
        groups,
        columns=raw.names,
        read_as=written_as(parser, features.columns, renamed=True),
        dropped_columns=left_out,
        notes=notes,
    )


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
    notes = [*raw.notes, *notes, *_target_notes(target, labels, task, named("task"))]

    # All of this is settled before the test file is opened.
    group, left_out = _screened(table, labels, parser, roles, bool(bundled))
    mend = f"list the column under {named('drop')}"
    features, remarks = _usable(table[roles.features], left_out, parser, roles.kept, mend)
    notes += remarks + _leak_notes(features, labels, parser, roles, bool(bundled))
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
        None if group is None else _group_codes(special[group]),
        held_out,
        None if roles.time is None else _times(special[roles.time], held_out, files, options),
        source=f"bundled {bundled}" if bundled else raw.label,
        credit=raw.credit,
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


def _screened(
    table: pd.DataFrame, labels: Labels, parser: Parser, roles: Roles, published: bool
) -> tuple[str | None, dict[str, str]]:
    """The column of groups, and why each column that is no feature is left out."""
    features, named, group = table[roles.features], parser.options.named, roles.group
    groups = None if group is None else _group_codes(table[group])
    declared = {n: why for n, why in declared_unusable(parser, roles.kept).items() if n in features}
    screen = Screen(features, groups)
    subjects = [] if published else screen.subjects(labels, roles.kept)
    if group is None and len(known := [name for name in subjects if name in declared]) == 1:
        # It is no feature anyway, so nothing is lost by grouping unasked.
        group, groups = known[0], _group_codes(table[known[0]])
        screen = Screen(features, groups)
        subjects = screen.subjects(labels, roles.kept)
    if subjects := [name for name in subjects if name not in declared]:
        raise _subject_refusal(
            parser.raw.label,
            subjects,
            f"Name it as {named('group')} to keep those rows together, or list it under "
            f"{named('drop')}, or under {named('keep')} if it is a fair predictor.",
        )
    empty = dict.fromkeys(features.columns[features.isna().all()], "empty")
    return group, empty | screen.unusable(roles.kept) | declared


def _leak_notes(
    features: pd.DataFrame, labels: Labels, parser: Parser, roles: Roles, published: bool
) -> list[str]:
    """Refuse features that give the target away, and remark on those that might."""
    suspects, options = features.drop(columns=roles.kept, errors="ignore"), parser.options
    leaks, notes = find_leaks(suspects, labels.values), []
    if leaks and not published:  # benchmarks stand as they are
        raise leak_refusal(leaks, parser.raw.label, roles.target, options.section)
    if telling := dict.fromkeys([*leaks, *separating_columns(suspects, labels.values)]):
        what = "class" if labels.classes else "target"
        notes.append(f"{listed(telling)} alone can tell the {what} of many rows.")
    if dates := possible_dates(suspects):
        drop = options.named("drop")
        notes.append(f"If {listed(dates)} holds spreadsheet dates, list it under {drop}.")
    return notes


def _times(cells: pd.Series, held_out: Flags | None, files: str, options: ReadOptions) -> Ints:
    where = f"{files}, column {quoted(cells.name)},"
    ranks = time_ranks(cells, where)
    if held_out is not None:
        last = ranks[~held_out].argmax()
        if (early := held_out & (ranks <= ranks[last])).any():
            raise InputError(
                f"{where} has {counted(int(early.sum()), 'test row')} no later than the last "
                f"training row: {quoted(cells.iloc[early.argmax()])} against "
                f"{quoted(cells.iloc[last])}.\nDivide the files at one time, or remove "
                f"{options.named('time')}."
            )
    return ranks


def _subject_refusal(label: str, subjects: list[str], mend: str) -> InputError:
    return InputError(
        f"{label}: {listed(subjects)} seems to name subjects, such as patients, that have several "
        f"rows each. A model could recognise them in its test rows.\n{mend}"
    )


def _usable(
    features: pd.DataFrame, left_out: dict[str, str], parser: Parser, kept: list[str], mend: str
) -> tuple[pd.DataFrame, list[str]]:
    """The features that remain, with one spelling for each category, and the notes on both."""
    features, notes = features.drop(columns=list(left_out)), left_out_notes(left_out)
    label, keep = parser.raw.label, parser.options.section and parser.options.named("keep")
    if features.empty:
        why = f" Left out: {listed(left_out)}{keep and f'; see {keep}'}." if left_out else ""
        raise InputError(f"{label} has no feature columns.{why}")
    merged = []
    for name, column in features.select_dtypes("str").items():
        as_written = name in kept or name in parser.raw.nominal
        if not as_written and (respelt := Respeller()(column)) is not column:
            features[name] = respelt
            merged.append(name)
    if merged:
        undo = keep and f" To tell them apart, list it under {keep}."
        notes.append(f"In {listed(merged)}, spellings such as Lyon and LYON are one.{undo}")
    check_encoded_size(features, label, mend)
    return features, notes


def _group_codes(column: pd.Series) -> Ints:
    """Codes by first appearance. Each row without a group gets one of its own."""
    codes, values = pd.factorize(Respeller()(column) if column.dtype == "str" else column)
    codes = np.where(codes < 0, len(values) + np.arange(len(codes)), codes)
    return pd.factorize(codes)[0].astype(np.int64)


def _target_notes(target: Target, labels: Labels, task: str | None, setting: str) -> list[str]:
    if len(target.codes) > len(target.classes):
        rest = [name for name, code in target.codes.items() if not code]
        return [f"The class {quoted(target.classes[1])} is set against {listed(rest)}."]
    if task is None and target.task == "multiclass":
        return [f"The classes are {listed(target.classes, 10)}."]
    whole = task is None and not target.classes and not (labels.values % 1).any()
    if whole and len(pd.unique(labels.values)) <= MAX_CLASSES:
        return [f"The target is read as an amount. If it names classes, set {setting}."]
    return []
