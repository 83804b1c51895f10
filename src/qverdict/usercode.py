"""References to a user's code, written `file.py:name`."""

from typing import NamedTuple, Self


class Reference(NamedTuple):
    """A name in a Python file. `file` is empty if the text had no colon."""

    file: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Split `text` at its last colon, since a path may hold others."""
        file, _, name = text.rpartition(":")
        return cls(file, name)

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"
