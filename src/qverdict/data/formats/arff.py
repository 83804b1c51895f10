"""Weka's ARFF and KEEL's dialect of it. SciPy's reader refuses strings and cannot stream."""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qverdict.data.formats.raw import Block, RawTable
from qverdict.data.formats.text import TextFile
from qverdict.errors import InputError, counted

_QUOTE_OR_COMMENT = re.compile(r"""(['"])(?<![^\s,{].)((?:\\.|(?!\1).)*+)\1|%.*""")
_ATTRIBUTE = re.compile(r"@attribute\s+([^\s{]+)\s*(\{|[a-z]*)", re.IGNORECASE)
_WEIGHT = re.compile(r"[, \t]\{[^{}, \n]*\}[ \t]*$", re.MULTILINE)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Inside quotes these are plain text. Unicode's noncharacters stand in for them until rows are cut.
_HIDDEN = {mark: chr(0xFDD0 + at) for at, mark in enumerate(" \t\n\r,{}?")}
_HIDE = str.maketrans(_HIDDEN)
_SHOW = {ord(stand_in): mark for mark, stand_in in _HIDDEN.items()}


def is_arff(file: TextFile) -> bool:
    first = next((line for line in file.head if line.strip()[:1] not in "%"), "")
    return ".arff" in map(str.lower, file.path.suffixes) or first.lstrip().lower().startswith(
        "@relation"
    )


def open_arff(file: TextFile) -> RawTable:
    kinds, roles, start = _declarations(file)
    label, names, notes = str(file.path), [name for name, _ in kinds], list(file.notes)
    if any(kind == "relational" for _, kind in kinds):
        raise InputError(f"{label} is multi-instance ARFF. Flatten it to one value a cell.")
    weighted = "The weights of rows are ignored."

    def blocks(_: object) -> Iterator[Block]:
        row = start + 1
        for piece in file.pieces(start, len(names)):
            text = _unquoted(piece)
            if "{" in text:
                text, n_weights = _WEIGHT.subn("", text)
                notes.extend([weighted] if n_weights and weighted not in notes else [])
                text = re.sub(r"(?m)^[ \t]*\{(.*)\}", lambda at: _dense(at[1], zeros, label), text)
            if len((block := _block(text, len(names), row, label)).rows):
                yield block
            row += piece.count("\n")

    # What a sparse row leaves out is 0, or else the first of the declared categories.
    zeros = [kind[1:] if kind.startswith("{") else "0" for _, kind in kinds]
    excluded = {name: "a date or time" for name, kind in kinds if kind == "date"}
    outputs = roles.get("@output", [])
    if "@input" in roles:
        unused = set(names) - {*roles["@input"], *outputs}
        excluded |= {name: "not among the file's inputs" for name in names if name in unused}
    return RawTable(
        label,
        names,
        blocks,
        nominal={name for name, kind in kinds if kind[:1] == "{" or kind in ("string", "date")},
        numeric={name for name, kind in kinds if kind in ("numeric", "real", "integer")},
        excluded=excluded,
        target=outputs[0] if len(outputs) == 1 else None,
        encoding=file.encoding,
        notes=notes,
    )


def _declarations(file: TextFile) -> tuple[list[tuple[str, str]], dict[str, list[str]], int]:
    """Names with their types, KEEL's inputs and outputs, and the count of lines above the data."""
    kinds, roles = [], {}
    for count, written in enumerate(file.lines(), start=1):
        line = _unquoted(written).strip()
        if match := _ATTRIBUTE.match(line):
            first = re.findall(r"[^\s,}]+", line[match.end() :])[:1] if match[2] == "{" else []
            kinds.append((match[1].translate(_SHOW), "".join([match[2].lower(), *first])))
        elif match := re.match(r"(@input|@output)s?\s", line, re.IGNORECASE):
            listed = re.findall(r"[^\s,]+", line[match.end() :])
            roles[match[1].lower()] = [name.translate(_SHOW) for name in listed]
        elif kinds and line.lower().startswith("@data"):
            return kinds, roles, count
    raise InputError(f"{file.path} is truncated or is not ARFF: it lacks @attribute or @data.")


def _unquoted(text: str) -> str:
    """Without comments, and with each quoted value as one plain word."""
    if not any(mark in text for mark in "'\"%"):
        return text
    return _QUOTE_OR_COMMENT.sub(lambda match: "" if match[2] is None else _word(match[2]), text)


@lru_cache(maxsize=1 << 12)
def _word(inside: str) -> str:
    plain = re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), inside)
    return (plain or " ").translate(_HIDE)


def _dense(sparse: str, zeros: list[str], label: str) -> str:
    cells, words = zeros.copy(), sparse.replace(",", " ").split()
    try:
        for position, value in zip(words[::2], words[1::2], strict=True):
            cells[int(position)] = value
    except (ValueError, IndexError):
        raise InputError(
            f"{label}: a sparse row does not fit the attributes: {words[:6]}"
        ) from None
    return ",".join(cells)


def _block(text: str, width: int, row: int, label: str) -> Block:
    lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text]), "\n").flatten())
    filled = np.flatnonzero(pc.binary_length(lines).to_numpy())
    lines = lines.take(filled)
    records = pc.split_pattern(lines, ",")
    if (regular := pc.equal(pc.list_value_length(records), width)).false_count:
        # To Weka, any run of commas and spaces is one separator.
        spaced = pc.ascii_trim(pc.replace_substring_regex(lines, r"[\s,]+", ","), ",")
        records = pc.split_pattern(pc.if_else(regular, lines, spaced), ",")
    sizes = pc.list_value_length(records).to_numpy()
    for at in np.flatnonzero(sizes != width)[:1]:
        raise InputError(
            f"{label}, row {row + filled[at]:,} has {counted(int(sizes[at]), 'value')}, but there "
            f"are {counted(width, 'attribute')}.\nIs the file truncated? Fix the row or remove it."
        )
    cells = pc.ascii_trim_whitespace(records.flatten())
    cells = pc.if_else(pc.is_in(cells, pa.array(["", "?", "<null>"])), None, cells)
    if not text.isascii():
        words = cells.dictionary_encode()
        shown = [word.translate(_SHOW) for word in words.dictionary.to_pylist()]
        cells = pa.array(shown, pa.string()).take(words.indices)
    starts = np.arange(0, len(cells), width)
    return Block([cells.take(starts + at) for at in range(width)], row + filled)
