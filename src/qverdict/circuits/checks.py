"""Checks on the settings that every layer takes."""

from collections.abc import Collection
from numbers import Integral

from qverdict.errors import InputError, suggestion


def check_choice(setting: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f'{setting} cannot be "{value}". {suggestion(value, choices)}')


def check_count(setting: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{setting} must be a whole number of at least 1, not {value!r}.")
