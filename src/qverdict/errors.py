"""The one error that users are meant to read, and phrases for messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in the user's data or settings. Its message is shown with no traceback."""


def suggestion(word: object, choices: Iterable[object], most: int = 12) -> str:
    """A sentence that offers the nearest of `choices`, or lists them when none is near."""
    names = {str(choice).casefold(): str(choice) for choice in choices}
    if nearest := get_close_matches(str(word).casefold(), names, n=1):
        return f'Did you mean "{names[nearest[0]]}"?'
    listed = ", ".join(list(names.values())[:most])
    return f"Choose from: {listed}{', ...' if len(names) > most else '.'}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
