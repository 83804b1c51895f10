"""The `tuning` argument of `run_benchmark`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from qverdict.config.protocol import TuningSettings


@dataclass(frozen=True)
class Tuning:
    """`n_trials` settings for each model, drawn from its own space and scored on inner folds."""

    n_trials: int
    search_spaces: Mapping[str, Mapping[str, Sequence[Any]]]
    inner_folds: int = 3

    def __post_init__(self) -> None:
        self.as_dict()

    def as_dict(self) -> dict[str, Any]:
        """The `tuning:` section of the same study."""
        return TuningSettings.checked(vars(self)).model_dump(exclude_none=True)
