"""Which of a table's columns become features, and what the user is told of the rest."""

import numpy as np
import pandas as pd

from qverdict.arrays import Ints
from qverdict.data.labels import Labels
from qverdict.data.leaks import find_leaks, leak_refusal, separating_columns
from qverdict.data.limits import check_encoded_size
from qverdict.data.names import listed, quoted
from qverdict.data.reading import Parser
from qverdict.data.roles import Roles
from qverdict.data.screening import (
    Screen,
    declared_unusable,
    left_out_notes,
    possible_dates,
    seldom_filled,
)
from qverdict.data.spellings import Respeller
from qverdict.errors import InputError


def screen_columns(
    table: pd.DataFrame, labels: Labels, parser: Parser, roles: Roles, published: bool
) -> tuple[str | None, dict[str, str]]:
    """The column of groups, and why each column that is no feature is left out."""
    features, named, group = table[roles.features], parser.options.named, roles.group
    groups = None if group is None else group_codes(table[group])
    declared = {n: why for n, why in declared_unusable(parser, roles.kept).items() if n in features}
    screen = Screen(features, groups)
    subjects = [] if published else screen.subjects(labels, roles.kept)
    if group is None and len(known := [name for name in subjects if name in declared]) == 1:
        # It is no feature anyway, so nothing is lost by grouping unasked.
        group, groups = known[0], group_codes(table[known[0]])
        screen = Screen(features, groups)
        subjects = screen.subjects(labels, roles.kept)
    if subjects := [name for name in subjects if name not in declared]:
        raise subject_refusal(
            parser.raw.label,
            subjects,
            f"Name it as {named('group')} to keep those rows together, or list it under "
            f"{named('drop')}, or under {named('keep')} if it is a fair predictor.",
        )
    if group is not None:
        _check_groups(table[group], parser.raw.label)
    empty = dict.fromkeys(features.columns[features.isna().all()], "empty")
    return group, empty | screen.unusable(roles.kept) | declared


def _check_groups(column: pd.Series, label: str) -> None:
    if seldom_filled(column.notna().to_numpy()) and column.dropna().is_unique:
        raise InputError(
            f"{label}, column {quoted(column.name)}: it has many empty cells and no value twice, "
            "so it keeps no rows together.\nName the group in each of its rows."
        )


def subject_refusal(label: str, subjects: list[str], mend: str) -> InputError:
    return InputError(
        f"{label}: {listed(subjects)} seems to name subjects, such as patients, that have several "
        f"rows each. A model could recognise them in its test rows.\n{mend}"
    )


def usable_features(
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


def screen_leaks(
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


def group_codes(column: pd.Series) -> Ints:
    """Codes by first appearance. Each row without a group gets one of its own."""
    codes, values = pd.factorize(Respeller()(column) if column.dtype == "str" else column)
    codes = np.where(codes < 0, len(values) + np.arange(len(codes)), codes)
    return pd.factorize(codes)[0].astype(np.int64)
