"""What the evaluator needs of a source of instances."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from qverdict.errors import InputError
from qverdict.stream.scaling import Instance, scale_instances


class Stream:
    """Named instances, read from the start for each run."""

    name: str
    notes: Sequence[str] = ()  # what reading has left out

    def __iter__(self) -> Iterator[Instance]:
        raise NotImplementedError

    def check(self, task: str) -> None:
        """Raise `InputError` if a quick look shows that the stream cannot serve `task`."""

    def check_all(self, task: str, max_samples: int | None = None) -> None:
        """The same, after as much fetching and reading as a run would need."""
        self.check(task)

    def instances(self, task: str, normalize: bool) -> Iterator[Instance]:
        self.check(task)
        return scale_instances(self) if normalize else iter(self)

    def repeatable(self, max_samples: int | None) -> Stream:
        """The same stream, in a form that can be read more than once."""
        return self


@dataclass
class IterableStream(Stream):
    """Pairs of `(x, y)`, or a function that makes them."""

    source: Iterable[Instance] | Callable[[], Iterable[Instance]]
    name: str = "stream"

    def __iter__(self) -> Iterator[Instance]:
        return iter(self.source if isinstance(self.source, Iterable) else self.source())

    def check(self, task: str) -> None:
        declared = getattr(self.source, "task", None)  # River's datasets say what they are for
        if isinstance(declared, str) and not serves(declared, task):
            raise InputError(
                f'Stream "{self.name}" is for {declared.lower()}, not {task}. '
                "Change the task or the stream."
            )

    def repeatable(self, max_samples: int | None) -> Stream:
        if not isinstance(self.source, Iterator):
            return self
        return replace(
            self,
            source=[
                (x.copy() if isinstance(x, dict) else x, y)
                for x, y in islice(self.source, max_samples)
            ],
        )


def serves(river_task: str, task: str) -> bool:
    return river_task.lower().endswith(task) and "output" not in river_task
