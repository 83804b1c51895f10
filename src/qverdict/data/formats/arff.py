"""Weka's ARFF and KEEL's dialect of it: declared columns above comma-separated rows.

SciPy's reader refuses string attributes and cannot stream, so the rows go through ours.
"""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from qverdict.data.formats.delimited import Dialect, split, text_blocks
from qverdict.data.formats.layout import data_rows
from qverdict.data.formats.source import Block, Source
from qverdict.data.formats.text import TextFile
from qverdict.errors import InputError

_ATTRIBUTE = re.compile(r"""@attribute\s+(?:(['"])(.+?)(?<!\\)\1|([^\s{]+))\s*(.*)""", re.I)
_COMMENT = re.compile(r"^[ \t]*%.*", re.MULTILINE)
_DOUBLE_QUOTED = re.compile(r'(^|[,{])\s*"')


def open_arff(path: Path) -> Source:
    file = TextFile.at(path)
    attributes, start = _declarations(file)
    names = [name for name, _ in attributes]
    with file.open() as stream:
        lines = islice(iter(lambda: file.line(stream), ""), start, start + 100)
        head = _COMMENT.sub("", "".join(lines)).strip()
    if head.startswith("{"):
        raise InputError(f"{path} is sparse ARFF. Save it as dense ARFF or as CSV.")
    double = any(map(_DOUBLE_QUOTED.search, [*head.splitlines(), *dict(attributes).values()]))
    dialect = Dialect("," if "," in head else "\t", '"' if double else "'", "\\")

    def blocks() -> Iterator[Block]:
        with file.open() as stream:
            for _ in range(start):
                stream.readline()
            texts = (_COMMENT.sub("", t) for t in text_blocks(file, stream, dialect, len(names)))
            yield from data_rows(split(texts, dialect, names, start + 1, str(path)), [])

    nominal = frozenset(name for name, kind in attributes if kind.startswith("{"))
    return Source(str(path), names, blocks, nominal=nominal)


def _declarations(file: TextFile) -> tuple[list[tuple[str, str]], int]:
    """Each attribute's name and type, and the number of lines above the data."""
    attributes = []
    with file.open() as stream:
        for count, line in enumerate(iter(lambda: file.line(stream), ""), start=1):
            if match := _ATTRIBUTE.match(line.strip()):
                attributes.append(((match[2] or match[3]).replace("\\'", "'"), match[4]))
            elif attributes and line.strip().lower().startswith("@data"):
                return attributes, count
    raise InputError(f"{file.path} is truncated or is not ARFF: it lacks @attribute or @data.")
