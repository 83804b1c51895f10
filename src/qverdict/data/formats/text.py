"""Text files, compressed or not."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from bs4 import UnicodeDammit

from qverdict.data.limits import MAX_LINE_LENGTH
from qverdict.errors import InputError

_HEAD = 1 << 24  # the bytes that decide the encoding, since a stream cannot be held whole
_HIGH_BYTES = bytes(range(128, 256))
# The codecs that leave out a byte-order mark.
_CODECS = {"utf-8": "utf-8-sig", "utf-16le": "utf-16", "utf-16be": "utf-16", "cp1252": "cp1252"}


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
    ".zst": lambda path: pa.input_stream(path, compression="zstd"),
}


def inner_suffix(path: Path) -> str:
    """The extension under that of the compression, if any."""
    return (Path(path.stem) if path.suffix.lower() in _DECOMPRESSORS else path).suffix.lower()


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    @classmethod
    def at(cls, path: Path) -> "TextFile":
        with _open_bytes(path) as stream:
            head = stream.read(_HEAD)
        if len(head) == _HEAD:
            head = head.rstrip(_HIGH_BYTES)  # it may end inside a character
        # In this order: a statistical guess takes UTF-8 with many symbols for Windows text.
        text = UnicodeDammit(head, user_encodings=["utf-8", "cp1252"])
        encoding = text.original_encoding or "utf-8"
        if text.contains_replacement_characters or encoding not in _CODECS:
            raise InputError(f"{path} is not UTF-8, UTF-16 or Windows text. Save it as UTF-8.")
        return cls(path, _CODECS[encoding])

    def open(self) -> IO[str]:
        """The text, with every kind of line end as a newline."""
        return io.TextIOWrapper(_open_bytes(self.path), self.encoding)

    def line(self, stream: IO[str]) -> str:
        """The next line, or "" at the end."""
        line = stream.readline(MAX_LINE_LENGTH + 1)
        if len(line) > MAX_LINE_LENGTH:
            raise InputError(
                f"{self.path} has a line of more than {MAX_LINE_LENGTH:,} characters, the limit."
            )
        return line


def _open_bytes(path: Path) -> IO[bytes]:
    return _DECOMPRESSORS.get(path.suffix.lower(), lambda plain: plain.open("rb"))(path)
