"""Moved to `qverdict.stream.tabular`."""

from qverdict.stream.tabular import TableStream

__all__ = ["TableStream"]
