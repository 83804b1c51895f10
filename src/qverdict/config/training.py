"""How a network is trained."""

import math
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from qverdict.config.base import Count, OrAuto, Real, Settings

Rate = Annotated[Real, Field(gt=0)]
ProtocolName = Literal["fair", "published"]


class Focal(Settings):
    kind: Literal["focal"]
    alpha: Annotated[Real, Field(gt=0, lt=1)] = 0.25
    gamma: Annotated[Real, Field(ge=0)] = 2.0


class CrossEntropy(Settings):
    kind: Literal["bce"]


class Schedule(NamedTuple):
    """The training settings of one fit, with every `auto` worked out."""

    lr: float
    batch_size: int
    max_epochs: int
    patience: int | None


_PUBLISHED = Schedule(lr=0.01, batch_size=256, max_epochs=100, patience=10)

# What a network needs is a number of steps, and an epoch may hold one of them or hundreds.
_MOST_STEPS, _PATIENT_STEPS = 2000, 200
_LEAST_EPOCHS, _LEAST_PATIENCE = 40, 3
_SPSA_BUDGET = 4  # Its steps are far noisier, and each takes a small share of the circuits.


class Training(Settings):
    protocol: ProtocolName = Field(
        default="fair", description="A set of defaults. published is that of release 0.1."
    )
    lr: OrAuto[Rate] = Field(default="auto", description="Adam's learning rate.")
    max_epochs: OrAuto[Count] = "auto"
    batch_size: OrAuto[Count] = "auto"
    patience: OrAuto[Count | None] = Field(
        default="auto", description="Epochs without a better validation MCC; null runs them all."
    )

    def schedule(self, n_rows: int, optimizer: str = "adam") -> Schedule:
        """The settings for `n_rows` training rows, synthetic ones included."""
        settings = {name: getattr(self, name) for name in Schedule._fields}
        given = {name: value for name, value in settings.items() if value != "auto"}
        if self.protocol == "published":
            return _PUBLISHED._replace(**given)
        batch_size = given.get("batch_size", _batch_size(n_rows))
        steps = max(1, math.ceil(n_rows / batch_size))
        budget = _SPSA_BUDGET if optimizer == "spsa" else 1
        max_epochs = budget * max(_LEAST_EPOCHS, math.ceil(_MOST_STEPS / steps))
        patience = budget * max(_LEAST_PATIENCE, math.ceil(_PATIENT_STEPS / steps))
        return Schedule(_lr(n_rows), batch_size, max_epochs, patience)._replace(**given)


def _lr(n_rows: int) -> float:
    """Lower for few rows: they are soon learnt by heart, and too few validate to show when."""
    return round(0.02 * min(1, max(1 / 4, n_rows / 256)), 3)


def _batch_size(n_rows: int) -> int:
    sizes = {32: 256, 64: 1024, 128: 8192, 256: 32_768, 512: 131_072}
    return next((size for size, most_rows in sizes.items() if n_rows <= most_rows), 1024)
