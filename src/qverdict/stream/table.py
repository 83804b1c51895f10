"""The former name of `format_ranking`, which the pipeline still uses."""

from qverdict.stream.ranking import format_ranking as format_table

__all__ = ["format_table"]
