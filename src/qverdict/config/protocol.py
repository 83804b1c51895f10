"""Settings of the protocol, in one class per stage so that each job gets only its own."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from qverdict.config.base import Count, Real, Settings, Whole

MAX_DEPOLARIZING = 0.75

Folds = Annotated[Whole, Field(ge=2)]
MetricName = Literal[
    "mcc", "roc_auc", "average_precision", "accuracy", "balanced_accuracy", "f1", "r2"
]
Share = Annotated[Real, Field(ge=0, le=1)]


class Splitting(Settings):
    random_state: Annotated[Whole, Field(ge=0)] = Field(
        default=0, description="The root of every seed."
    )
    n_splits: Folds = Field(default=5, description="Outer folds.")
    validation_folds: Folds | None = Field(
        default=5,
        description="Validation rows are one part in this many of the training part; null is none.",
    )
    duplicates: Literal["group", "split"] = Field(
        default="group", description="Whether identical rows stay on one side of a split."
    )


class Smote(Settings):
    k_neighbors: Count = 5
    sampling_strategy: Annotated[Real, Field(gt=0, le=1)] = Field(
        default=1.0, description="Minority rows per majority row, after oversampling."
    )

    @field_validator("sampling_strategy", mode="before")
    @classmethod
    def _balanced_by_name(cls, value: object) -> object:
        return 1.0 if value in ("auto", "minority", "not majority", "all") else value


class Preparation(Settings):
    scaling: Literal["standard", "quantile", "minmax", "none"] = Field(
        default="standard", description="quantile suits heavy tails."
    )
    oversample: bool = Field(default=True, description="SMOTE on the training rows.")
    smote_kwargs: Smote = Field(default_factory=Smote)


class NoiseSweep(Settings):
    noise_levels: list[Share] = Field(default_factory=list)
    noise_position: Literal["all", "end"] = Field(
        default="all", description="After every gate, or once per qubit at the end."
    )
    noise_channel: Literal[
        "depolarizing", "amplitude_damping", "phase_damping", "bit_flip", "phase_flip"
    ] = "depolarizing"

    @field_validator("noise_levels")
    @classmethod
    def _ascending(cls, levels: list[float]) -> list[float]:
        return sorted(set(levels))

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        highest = max(self.noise_levels, default=0)
        if self.noise_channel == "depolarizing" and highest > MAX_DEPOLARIZING:
            raise ValueError(
                f"noise_levels: {highest} is past {MAX_DEPOLARIZING}, where depolarizing noise "
                "has already erased the state. Lower it."
            )
        return self


class Inference(Settings):
    """How scores become verdicts."""

    metric: MetricName | None = Field(
        default=None, description="What verdicts and tuning rest on: mcc, or r2 for regression."
    )
    alpha: Annotated[Real, Field(gt=0, lt=0.5)] = 0.05
    equivalence_margin: Annotated[Real, Field(gt=0, le=1)] = Field(
        default=0.05, description="The smallest difference in the metric that matters."
    )
