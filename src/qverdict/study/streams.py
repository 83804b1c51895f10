"""The `streams:` section of a study."""

from qverdict.study.base import Settings


class Streams(Settings):
    pass
