"""Atomic writers. The Snakefile imports this module, so it loads no numerical library."""

# A Path costs more than writing a small file does.
# ruff: noqa: PTH103, PTH105, PTH108, PTH111, PTH112, PTH118, PTH122, PTH123

from __future__ import annotations

import hashlib
import json
import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qverdict.errors import InputError
from qverdict.storage.layout import FORMAT_VERSION

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]

# What a spreadsheet would evaluate; numbers, and lists of them such as `fold_mcc`, are harmless.
_FORMULA = re.compile(r"(?!-[\d.][\d.;e+-]*$)[=+\-@\t\r]")
_AS_THEY_ARE = {str, int, bool, type(None)}
_TEXT = ("dataset", "model", "against", "framework", "constraint", "error", "fold_mcc", "sweep")


@contextmanager
def atomic(path: PathLike) -> Iterator[str]:
    """Yield a scratch path that takes the place of `path` only once it is whole."""
    folder, name = os.path.split(target := os.path.expanduser(path))
    if folder and not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    # A fixed name lets the next attempt overwrite what a killed one left behind.
    scratch = os.path.join(folder, ".{}.partial{}".format(*os.path.splitext(name)))
    try:
        yield scratch
        os.replace(scratch, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(scratch)
        raise


def write_bytes(content: bytes, path: PathLike) -> None:
    with atomic(path) as scratch, open(scratch, "wb") as file:
        file.write(content)


def write_text(text: str, path: PathLike) -> None:
    write_bytes(text.encode(), path)


def write_json(value: Any, path: PathLike, indent: int | None = 1) -> None:
    """Strict JSON: NaN and infinities become null."""
    write_text(json.dumps(plain(value), indent=indent, allow_nan=False) + "\n", path)


def read_json(path: PathLike) -> Any:
    with open(path, "rb") as file:
        return json.loads(file.read())


def check_format(stored: dict[str, Any], path: PathLike) -> dict[str, Any]:
    """Refuse what a later release wrote, rather than misread it."""
    if (version := stored.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format_version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Check the path, or upgrade qverdict."
        )
    return stored


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """A full-precision CSV whose text cells stay text in a spreadsheet."""
    safe = table.rename(columns=_as_text)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(_as_text)
    with atomic(path) as scratch:
        safe.to_csv(scratch, index=False, lineterminator="\n")


def read_table(path: PathLike) -> pd.DataFrame:
    """The inverse of `write_table`. "NA" and "007" are names."""
    import pandas as pd

    # In `confusion.csv`, classes are names too.
    text = [*_TEXT, *(("label", "predicted") if Path(path).stem == "confusion" else ())]
    text += ["qubits"] * (Path(path).stem == "diagnostics")
    table = pd.read_csv(path, dtype=dict.fromkeys(text, str), keep_default_na=False, na_values=[""])
    for column in table.columns.intersection(text):
        table[column] = table[column].str.replace(r"^'([=+\-@\t\r])", r"\1", regex=True)
    return table


def plain(value: Any) -> Any:
    """`value` in the types that JSON has."""
    if type(value) in _AS_THEY_ARE:
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        kinds = set(map(type, value))  # A record's indices are millions of numbers.
        fine = kinds <= _AS_THEY_ARE or (kinds == {float} and math.isfinite(sum(value)))
        return list(value if fine else map(plain, value))
    if hasattr(value, "tolist"):
        return value.tolist() if value.dtype.kind in "iub" else plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def file_digest(path: str) -> str:
    """The SHA-256 of a file's bytes, or of the names and digests of all the files in a folder."""
    if (folder := Path(path).expanduser()).is_dir():
        files = sorted(file for file in folder.rglob("*") if file.is_file())
        listing = [(file.relative_to(folder).as_posix(), file_digest(str(file))) for file in files]
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
    try:
        with Path(path).expanduser().open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror}). Check the path; a relative one starts "
            f"at {Path.cwd()}."
        ) from None
