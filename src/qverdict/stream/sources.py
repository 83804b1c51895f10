"""From whatever a caller names as a stream to a `Stream`."""

from collections.abc import Iterable, Mapping
from copy import copy
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from qverdict.errors import InputError
from qverdict.stream.base import IterableStream, Stream
from qverdict.stream.catalogue import RiverStream, river_datasets, river_name
from qverdict.stream.tabular import TableStream


def as_stream(source: Any) -> Stream:
    """A bundled name, a path, a frame, pairs of `(x, y)`, or a function that makes them."""
    if isinstance(source, Stream):
        return source
    if isinstance(source, str) and source.isidentifier():
        is_file = source not in river_datasets() and Path(source).is_file()
        return TableStream(source) if is_file else RiverStream(source)
    if isinstance(source, str | PathLike | pd.DataFrame):
        return TableStream(source)
    if isinstance(source, type) or not (isinstance(source, Iterable) or callable(source)):
        raise InputError(f"{source!r} is not a stream. Give a name, a path or pairs of (x, y).")
    return IterableStream(source, river_name(source) or "stream")


def named_streams(datasets: Any) -> list[Stream]:
    """Streams with distinct names, since results are told apart by them."""
    if isinstance(datasets, Mapping):
        return [_renamed(as_stream(source), str(name)) for name, source in datasets.items()]
    if not isinstance(datasets, list | tuple):
        raise InputError("datasets must be a list of streams, or map names to streams.")
    streams: dict[str, Stream] = {}
    for stream in map(as_stream, datasets):
        name, number = stream.name, 1
        while name in streams:
            number += 1
            name = f"{stream.name}_{number}"
        streams[name] = _renamed(stream, name)
    return list(streams.values())


def _renamed(stream: Stream, name: str) -> Stream:
    stream = copy(stream)
    stream.name = name
    return stream
