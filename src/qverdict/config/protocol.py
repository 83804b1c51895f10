"""Settings of the protocol, in one class per stage so that each job gets only its own."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from qverdict.config.base import Count, Real, Settings, Whole
from qverdict.config.training import Rate, Training
from qverdict.errors import InputError, suggestion

TUNABLE = ("lr", "batch_size", "max_epochs", "patience")
MAX_DEPOLARIZING = 0.75

Folds = Annotated[Whole, Field(ge=2)]
Share = Annotated[Real, Field(ge=0, le=1)]


class Splitting(Settings):
    random_state: Annotated[Whole, Field(ge=0)] = Field(
        default=0, description="The root of every seed."
    )
    n_splits: Folds = Field(default=5, description="Outer folds.")
    validation_folds: Folds = Field(
        default=5, description="Validation rows are one part in this many of the training part."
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
    scaling: Literal["standard", "quantile"] = Field(
        default="standard", description="quantile suits heavy tails."
    )
    oversample: bool = Field(default=True, description="SMOTE on the training rows.")
    smote_kwargs: Smote = Field(default_factory=Smote)


class SearchSpace(Settings):
    lr: list[Rate] | None = None
    batch_size: list[Count] | None = None
    max_epochs: list[Count] | None = None
    patience: list[Count | None] | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _check(cls, given: object, validate: Any) -> Self:
        for key in given if isinstance(given, dict) else ():
            if key not in TUNABLE:
                raise ValueError(f'"{key}" cannot be tuned. {suggestion(key, TUNABLE)}')
        space = validate(given)
        if not space.choices or not all(space.choices.values()):
            raise ValueError("the search space is empty. List values, as in {lr: [0.003, 0.01]}.")
        return space

    @property
    def choices(self) -> dict[str, list[float | None]]:
        return self.model_dump(exclude_none=True)


class TuningSettings(Settings):
    n_trials: Count = 4
    inner_folds: Folds = 3
    search_spaces: Annotated[dict[str, SearchSpace], Field(min_length=1)]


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


class Protocol(Splitting, Preparation, Training, NoiseSweep):
    """What a study and `run_benchmark` have in common."""

    n_repeats: Count = Field(default=1, description="How often the folds are drawn anew.")
    n_seeds: Count = Field(default=1, description="Initialisations per fold.")
    tuning: TuningSettings | None = None
    alpha: Annotated[Real, Field(gt=0, lt=0.5)] = 0.05
    equivalence_margin: Annotated[Real, Field(gt=0, le=1)] = Field(
        default=0.05, description="Models closer than this in MCC count as equivalent."
    )

    @property
    def folds(self) -> range:
        return range(self.n_repeats * self.n_splits)

    def search(self, model: str) -> dict[str, Any] | None:
        """The arguments that tune `model`, or None if it is not tuned."""
        if self.tuning is None or model not in self.tuning.search_spaces:
            return None
        return {
            "space": self.tuning.search_spaces[model].choices,
            "n_trials": self.tuning.n_trials,
            "inner_folds": self.tuning.inner_folds,
        }

    def check_tuning(self, tunable: list[str], controls: dict[str, str]) -> None:
        """`controls` maps each hybrid to its control."""
        tuned = self.tuning.search_spaces if self.tuning else {}
        for name in tuned:
            if name not in tunable:
                raise InputError(
                    f'tuning.search_spaces: "{name}" is not a model trained by gradient. '
                    + suggestion(name, tunable)
                )
        for hybrid, control in controls.items():
            if (hybrid in tuned) != (control in tuned):
                raise InputError(
                    f'tuning.search_spaces: "{hybrid}" and "{control}" are tuned both or neither, '
                    "so that their budgets are equal. Give each a search space."
                )
