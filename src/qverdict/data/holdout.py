"""A `test` file: read as the training file was, and kept apart from it."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from qverdict.arrays import Flags
from qverdict.data.conforming import NewRows, written_as
from qverdict.data.formats import PathLike, open_file
from qverdict.data.formats.raw import RawTable
from qverdict.data.identity import duplicate_groups
from qverdict.data.labels import Target
from qverdict.data.names import folded, is_headerless, is_unnamed, listed, quoted
from qverdict.data.reading import Parser, column_names
from qverdict.data.roles import Roles
from qverdict.data.screening import names_people
from qverdict.data.spellings import loose
from qverdict.errors import InputError, counted

_SHARED_PEOPLE = 0.05


@dataclass
class Holdout:
    """The test file at `path`, beside the training file that `parser` has read."""

    path: PathLike
    parser: Parser
    roles: Roles

    def __post_init__(self) -> None:
        self.options = self.parser.options
        self.notes: list[str] = []

    def joined(
        self, training: pd.DataFrame, target: Target, unused: pd.DataFrame
    ) -> tuple[pd.DataFrame, Flags]:
        """The `training` rows that the test file lacks, then its rows, and which those are.

        The target's column holds labels. `unused` has the columns that were left out.
        """
        raw = self._open(list(training))
        test = self._read(raw, training, target)
        kept = ~self._in_both(training, test)
        self._check_people(raw, unused[kept])
        table = pd.concat([training[kept], test], ignore_index=True)
        return table, np.arange(len(table)) >= kept.sum()

    def _open(self, needed: list[str]) -> RawTable:
        theirs = self.parser.raw
        known = column_names(theirs, self.options)
        raw = open_file(self.path, self.options.like(theirs.encoding), needed)
        names = column_names(raw, self.options)
        if is_headerless(names) and is_headerless(known[:-1]):
            if len(names) != len(known):
                raise InputError(
                    f"{raw.label} has {counted(len(names), 'column')}, and {theirs.label} has "
                    f"{len(known):,}. Without a header, both need the same columns in one order."
                )
            return replace(raw, names=[*known, *raw.names[len(known) :]])
        here, there = set(map(folded, names)), set(map(folded, known))
        absent = [name for name in needed if folded(name) not in here]
        extra = [n for n in names if not (folded(n) in there or is_unnamed(n) or n in raw.excluded)]
        if absent or extra:
            found = [f"lacks {listed(absent)}"] * bool(absent)
            found += [f"also has {listed(extra)}"] * bool(extra)
            mend = "Give both files the same columns"
            if self.roles.target in absent:
                mend += ", with labels to score against; `qverdict predict` takes rows without"
            elif absent:
                mend += f", or list those that it lacks under {self.options.named('drop')}"
            raise InputError(
                f"{raw.label} has other columns than {theirs.label}: it {' and '.join(found)}.\n"
                f"{mend}."
            )
        self.notes += [f"{raw.label}: {note}" for note in raw.notes]
        return raw

    def _read(self, raw: RawTable, training: pd.DataFrame, target: Target) -> pd.DataFrame:
        roles, markers = self.roles, self.parser.markers
        features = training.drop(columns=roles.special)
        amounts = [] if target.classes else [roles.target]
        numbers = training[[*features.select_dtypes("number"), *amounts]]
        words = features.select_dtypes("str")
        new = NewRows(raw, list(training), options=self.options)
        with warnings.catch_warnings(record=True, action="always") as reported:
            test = new.read(
                largest=numbers.abs().max().to_dict(),
                levels={name: sorted(cells.dropna().unique()) for name, cells in words.items()},
                gaps=features.isna().mean().to_dict() | dict.fromkeys(amounts, 1.0),
                markers=markers,
                read_as=written_as(self.parser, numbers),
                unmarked=[name for name in roles.special if name not in (*amounts, roles.time)],
            )
        self.notes += [str(warning.message) for warning in reported]
        if roles.group is not None:
            known = training[roles.group].dropna().unique().tolist()
            test[roles.group] = new.respelt(test[roles.group], known, False)

        cells, labels = test[roles.target], target.values(test[roles.target])
        where = f"{raw.label}, column {quoted(roles.target)},"
        if unknown := [t for t in cells[np.isnan(labels)].dropna().unique() if t not in markers]:
            raise InputError(
                f"{where} has classes that {self.parser.raw.label} lacks: {listed(unknown)}.\n"
                f"Spell them as there ({listed(target.codes)}), remove their rows, or list them "
                f"under {self.options.named('missing')}."
            )
        test[roles.target] = labels
        test, notes = roles.complete_rows(test)
        self.notes += [f"{raw.label}: {note}" for note in notes]
        if len(present := test[roles.target].unique()) < 2:
            raise InputError(f"{where} needs at least two different labels to score against.")
        if lacking := [name for at, name in enumerate(target.classes) if at not in present]:
            self.notes.append(f"{raw.label} has no rows of {listed(lacking)}.")
        return test

    def _in_both(self, training: pd.DataFrame, test: pd.DataFrame) -> Flags:
        """The training rows that have a test row's features, or its group."""
        roles, n_rows = self.roles, len(training)
        twins = duplicate_groups(pd.concat([training, test]).drop(columns=roles.special))
        shared = np.isin(twins[:n_rows], twins[n_rows:])
        what = "the features of a test row"
        if roles.group is not None:
            groups = test[roles.group].dropna().map(loose)
            shared |= training[roles.group].map(loose, na_action="ignore").isin(groups).to_numpy()
            what += f", or its {quoted(roles.group)}"
        if 2 * shared.sum() > n_rows:
            raise InputError(
                f"{shared.sum():,} of the {n_rows:,} rows of {self.parser.raw.label} have {what} "
                f"in {self.path}, so a model could answer from memory.\nRemove such rows from the "
                f"test file, or remove {self.options.named('test')} to cross-validate."
            )
        if shared.any():
            self.notes.append(f"Left out {counted(int(shared.sum()), 'training row')} with {what}.")
        return shared

    def _check_people(self, raw: RawTable, unused: pd.DataFrame) -> None:
        """Someone with one row in each file shows in neither file alone."""
        here = {folded(name): name for name in raw.names}
        for name in unused:
            if names_people(name) and (found := here.get(folded(name))):
                theirs = unused[name].dropna().astype("str").map(loose)
                ours = Parser(raw, [found], options=self.options, text=[found]).table()[found]
                if ours.map(loose, na_action="ignore").isin(theirs).mean() > _SHARED_PEOPLE:
                    raise InputError(
                        f"{raw.label} and {self.parser.raw.label} share values of {quoted(name)}, "
                        "so a model could recognise those subjects.\nName it as "
                        f"{self.options.named('group')} to leave them out of training, or list it "
                        f"under {self.options.named('drop')} if each file numbers its own."
                    )
