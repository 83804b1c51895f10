"""How a network is trained."""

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

    def schedule(self, n_rows: int) -> Schedule:
        """The settings for `n_rows` training rows, synthetic ones included."""
        given = {name: getattr(self, name) for name in Schedule._fields}
        return _PUBLISHED._replace(**{k: v for k, v in given.items() if v != "auto"})
