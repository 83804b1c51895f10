"""Text files, compressed or not."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from qverdict.data.formats.header import HEAD_ROWS
from qverdict.data.formats.raw import ReadOptions
from qverdict.data.limits import MAX_LINE_LENGTH
from qverdict.errors import InputError

PIECE_CHARACTERS = 1 << 21
CHARACTERS_PER_COLUMN = 1 << 12
_HEAD_BYTES = 1 << 24  # these decide the encoding, since a stream cannot be held whole
_LINES_PER_CELL = 1_000


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        # Finder adds a hidden twin of every file.
        files = [f for f in archive.infolist() if not f.is_dir() and "__MACOSX" not in f.filename]
        if len(files) != 1 or files[0].flag_bits & 1:
            raise InputError(f"{path} must hold exactly one file, with no password. Unpack it.")
        return archive.open(files[0])


_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
    ".zst": lambda path: io.BufferedReader(pa.input_stream(path, compression="zstd")),
}


class TextFile:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.encoding, self.notes = path, options.encoding or "", []
        setting = options.named("encoding")
        if not options.encoding:
            from bs4 import UnicodeDammit  # slow to import, and other formats do without

            with self._bytes() as stream:
                head, rest = stream.read(_HEAD_BYTES), stream.readline(MAX_LINE_LENGTH)
            head += rest + b"\0" * (len(rest) % 2)  # UTF-16 goes on for a byte after a newline
            # In this order: statistical guesses are often wrong on a table's few words.
            text = UnicodeDammit(head, user_encodings=["utf-8", options.code_page])
            self.encoding = str(text.original_encoding)
            if not self.encoding.startswith("utf"):
                self.notes.append(
                    f"The file is not Unicode, and was read as {self.encoding}. If its letters "
                    f"look wrong, set {setting}, such as cp1251 for Cyrillic."
                )
        self.head = list(islice(self.lines(), HEAD_ROWS))
        if not (first := next(filter(str.strip, self.head), "")):
            raise InputError(f"{path} is empty.")
        if "\0" in first:
            raise InputError(
                f"{path} is not a text table. Use CSV, Parquet, xlsx or ARFF, or set {setting}."
            )

    def lines(self) -> Iterator[str]:
        with io.TextIOWrapper(self._bytes(), self.encoding) as stream:
            yield self._line(stream).removeprefix("\ufeff")
            yield from iter(lambda: self._line(stream), "")

    def pieces(self, skipped: int, width: int, quote: str | None = None) -> Iterator[str]:
        """The text below `skipped` lines, cut neither inside a line nor inside quotes."""
        with io.TextIOWrapper(self._bytes(), self.encoding) as stream:
            for _ in range(skipped):
                stream.readline()
            while text := stream.read(max(PIECE_CHARACTERS, width * CHARACTERS_PER_COLUMN)):
                parts = [text.removeprefix("\ufeff"), self._line(stream)]
                quotes = sum(part.count(quote) for part in parts if quote and quote in part)
                while quote and quotes % 2 and parts[-1] and len(parts) < _LINES_PER_CELL:
                    parts.append(self._line(stream))
                    quotes += parts[-1].count(quote)
                yield "".join(parts)

    def _line(self, stream: IO[str]) -> str:
        line = stream.readline(MAX_LINE_LENGTH + 1)
        if len(line) > MAX_LINE_LENGTH:
            raise InputError(
                f"{self.path} has a line of more than {MAX_LINE_LENGTH:,} characters, the limit."
            )
        return line

    def _bytes(self) -> IO[bytes]:
        return _DECOMPRESSORS.get(self.path.suffix.lower(), lambda path: path.open("rb"))(self.path)
