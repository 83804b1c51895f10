"""How large a table may be. Streams are read in chunks and are held to the column limit only."""

import pandas as pd

from qverdict.errors import InputError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 250_000_000
MAX_CATEGORIES = 1_000
MAX_CLASSES = 100
MAX_ENCODED_WIDTH = 10_000
MAX_LINE_LENGTH = 1_000_000


def check_size(n_rows: int, n_columns: int, source: str) -> None:
    for count, limit, what, mend in (
        (n_columns, MAX_COLUMNS, "columns", "Save fewer columns"),
        (n_rows, MAX_ROWS, "rows", "Use a sample of the rows"),
        (n_rows * n_columns, MAX_CELLS, "cells", "Use a sample of the rows"),
    ):
        if count > limit:
            raise InputError(f"{source} has more than {limit:,} {what}, the limit. {mend}.")


def check_encoded_size(features: pd.DataFrame, source: str, mend: str) -> None:
    """Refuse what would be too large once every category is a column of its own."""
    levels = {name: column.nunique() for name, column in features.items() if column.dtype == "str"}
    if not levels:
        return
    widest = max(levels, key=levels.__getitem__)
    cause = f'column "{widest}" has {levels[widest]:,} categories'
    if levels[widest] > MAX_CATEGORIES:
        raise InputError(
            f"{source}: {cause}, and the limit is {MAX_CATEGORIES:,}.\nMerge them, or {mend}."
        )
    width = features.shape[1] - len(levels) + sum(levels.values())
    if width > MAX_ENCODED_WIDTH or width * len(features) > MAX_CELLS:
        raise InputError(
            f"{source} would be {len(features):,} rows x {width:,} columns once encoded; the "
            f"limits are {MAX_ENCODED_WIDTH:,} columns and {MAX_CELLS:,} cells.\n"
            f"The {cause}: merge them, or {mend}."
        )
