"""Keep the cost of choosing the next local job from growing with the study."""

from typing import Any


def schedule_lightly(scheduler: Any) -> None:
    pass
