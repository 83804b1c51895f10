"""River's datasets by name. Those outside its package download on first use."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from itertools import chain
from typing import Any

from qverdict.data.cells import read_number
from qverdict.errors import InputError, suggestion
from qverdict.stream.base import IterableStream, serves
from qverdict.stream.scaling import Instance


class RiverStream(IterableStream):
    """One of River's datasets, with dates as seconds since 1970 so that any model can read it."""

    source: Any

    def __init__(self, name: str) -> None:
        if name not in river_datasets():
            raise InputError(f'Unknown stream "{name}". {suggestion(name, river_datasets())}')
        super().__init__(river_datasets()[name](), name)

    def __iter__(self) -> Iterator[Instance]:
        self._fetch()
        instances = iter(self.source)
        first = next(instances)
        dates = [name for name, value in first[0].items() if isinstance(value, datetime)]
        instances = chain([first], instances)
        # River leaves every feature of `insects` as text. Elsewhere, digits as text are codes.
        if all(isinstance(v, str) and read_number(v, ".") for v in first[0].values()):
            return (({name: float(text) for name, text in x.items()}, y) for x, y in instances)
        if not dates:
            return instances
        return ((x | {name: seconds(x[name]) for name in dates}, y) for x, y in instances)

    def check_all(self, task: str, max_samples: int | None = None) -> None:
        self.check(task)
        self._fetch()

    def _fetch(self) -> None:
        if getattr(self.source, "is_downloaded", True):
            return
        try:
            self.source.download()
        except OSError as error:
            raise InputError(
                f'Stream "{self.name}" could not be downloaded from {self.source.url}: {error}. '
                f"Connect, or put the file at {self.source.path}."
            ) from error


def bundled_streams(task: str) -> list[str]:
    """The streams of `task` that come inside River's package.

    Parameters
    ----------
    task
        "classification" or "regression".
    """
    local = {name: cls for name, cls in river_datasets().items() if not hasattr(cls, "download")}
    return [name for name, cls in local.items() if serves(cls().task, task)]


@cache
def river_datasets() -> dict[str, Any]:
    """`ImageSegments` as `image_segments`, and so on."""
    from river import datasets  # half a second that other kinds of stream need not pay

    classes = {name: getattr(datasets, name) for name in datasets.__all__}
    named = {_snake_case(name): cls for name, cls in classes.items() if isinstance(cls, type)}
    return dict(sorted((named | {"electricity": datasets.Elec2}).items()))


def river_name(dataset: Any) -> str | None:
    """The name to show for an instance of one of River's datasets."""
    kind = type(dataset)
    return _snake_case(kind.__name__) if kind.__module__.startswith("river.datasets") else None


def seconds(moment: datetime) -> float:
    # A date with no zone must not depend on where the machine stands.
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z][a-z])", "_", name).lower()
