"""The families of synthetic tables, and their parameters."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from qverdict.config.base import Real, Settings, Whole
from qverdict.errors import suggestion

Size = Annotated[Whole, Field(ge=1, le=100)]
Scale = Annotated[Real, Field(gt=0, le=100)]


class Family(Settings):
    n_rows: Annotated[Whole, Field(ge=20, le=1_000_000)] = 300
    n_features: Size = 4
    seed: Annotated[Whole, Field(ge=0)] = Field(default=0, description="Of the rule and the rows.")


class CircuitLabels(Family):
    """Normal features, a qubit each, labelled by the default circuit with random weights."""

    family: Literal["circuit"]
    n_features: Annotated[Whole, Field(ge=2, le=12)] = 8
    n_layers: Size = 1
    input_scale: Scale = Field(default=0.7, description="Radians for each unit of a feature.")


class LinearlySeparable(Family):
    """Uniform features, labelled by the sign of their mean."""

    family: Literal["linearly_separable"]
    margin: Annotated[Real, Field(ge=0)] = Field(
        default=0.02, description="No row's mean is this close to 0."
    )

    @model_validator(mode="after")
    def _check_margin(self) -> Self:
        # 1.5 standard deviations of the mean, beyond which about an eighth of all rows lie.
        if self.margin > (widest := round(1.5 / (3 * self.n_features) ** 0.5, 2)):
            raise ValueError(f"hardly a row lies outside that margin. Keep it at most {widest}.")
        return self


class HiddenManifold(Family):
    """Features and labels that are two random networks' views of a few latent values."""

    family: Literal["hidden_manifold"]
    n_latent: Size = 6


class TwoCurves(Family):
    """Points near a random Fourier curve, or near its shifted copy."""

    family: Literal["two_curves"]
    degree: Size = 5
    offset: Scale = 0.1


_FAMILIES = ("circuit", "linearly_separable", "hidden_manifold", "two_curves")


def _known(given: Any) -> Any:
    if isinstance(given, Family):
        return given
    if not isinstance(given, Mapping) or "family" not in given:
        raise ValueError("name a family, as in {family: circuit}.")
    if (family := given["family"]) not in _FAMILIES:
        raise ValueError(f'"{family}" is not a family. {suggestion(family, _FAMILIES)}')
    return given


Generated = Annotated[
    CircuitLabels | LinearlySeparable | HiddenManifold | TwoCurves,
    Field(discriminator="family"),
    BeforeValidator(_known),
]
