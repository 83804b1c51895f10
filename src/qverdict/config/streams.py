"""The `streams:` section of a study."""

from collections.abc import Collection, Iterable, Sequence
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import Field, field_validator, model_validator

from qverdict.config.base import Count, Listed, Name, Real, Settings, Whole, refuse_case_clash
from qverdict.config.models import (
    Control,
    Derived,
    Frozen,
    HybridOptions,
    Separable,
    circuit_file_of,
    with_controls,
)
from qverdict.config.training import ProtocolName
from qverdict.errors import InputError, suggestion

Natural = Annotated[Whole, Field(ge=0)]

BASELINE = "no_change"
# Spelt out, since a dry run must not import River.
BUNDLED = {
    "classification": ["bananas", "image_segments", "phishing", "shuttle"],
    "regression": [
        "airline_passengers",
        "chick_weights",
        "sp500_stocks",
        "trump_approval",
        "water_flow",
    ],
}
# The default comes first. Errors in the target's units are left out: no margin would suit them.
VERDICT_METRICS = {
    "classification": ("mcc", "accuracy", "f1", "precision", "recall", "kappa", "kappa_temporal"),
    "regression": ("r2",),
}


def verdict_metric(task: str, metric: str | None = None) -> str:
    choices = VERDICT_METRICS[task]
    if metric is not None and metric not in choices:
        raise InputError(f'metric "{metric}" is not for {task}. {suggestion(metric, choices)}')
    return metric or choices[0]


def check_pairs(pairs: Iterable[Sequence[str]], models: Collection[str]) -> None:
    for pair in pairs:
        if isinstance(pair, str) or len(pair) != 2 or pair[0] == pair[1]:
            raise InputError(f"compare takes pairs of two different models, not {pair!r}.")
        for name in pair:
            if name not in models:
                raise InputError(f'compare: "{name}" is not a model. {suggestion(name, models)}')


def check_encoder(encoder: str) -> str:
    if encoder != "linear":
        raise InputError(
            f'"{encoder}" needs all features in advance, and a stream may add one at any time. '
            "Remove encoder."
        )
    return encoder


class StreamSource(Settings):
    bundled: str | None = None
    path: str | None = None
    target: int | str | None = Field(default=None, description="A column's name, or its position.")
    drop: Annotated[list[int | str], Listed] = Field(default_factory=list)
    keep: Annotated[list[int | str], Listed] = Field(default_factory=list)
    categorical: Annotated[list[int | str], Listed] = Field(default_factory=list)
    missing: Annotated[list[int | float | str], Listed] = Field(default_factory=list)
    encoding: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.bundled is None) == (self.path is None):
            raise ValueError("give exactly one of bundled and path.")
        if self.path is not None and self.target is None:
            raise ValueError("name the column to predict, as in target: y.")
        stray = self.model_dump(exclude={"bundled"}, exclude_defaults=True)
        if self.path is None and stray:
            raise ValueError(f"only a path takes {' or '.join(stray)}. Remove that.")
        return self


class OnlineHybrid(HybridOptions):
    kind: Literal["serial", "parallel"]
    lr: Annotated[Real, Field(gt=0)] = Field(0.01, description="Its control and twins share it.")

    _check_encoder = field_validator("encoder")(check_encoder)


class River(Settings):
    kind: Literal["river"]
    estimator: str = Field(description="An import path.")
    params: dict[str, Any] = Field(default_factory=dict)
    scale: bool = Field(False, description="Put River's StandardScaler before it.")


class Persistence(Settings):
    kind: Literal["no_change"]


StreamModel = Annotated[
    OnlineHybrid | Control | Separable | Frozen | River | Persistence, Field(discriminator="kind")
]


class StreamRecipe(TypedDict):
    """All that building a model takes, with no names in it."""

    kind: str
    options: dict[str, Any]  # keyword arguments; for a control or twin, those of its hybrid


class Evaluation(Settings):
    """The evaluator's arguments."""

    task: Literal["classification", "regression"] = "classification"
    window_size: Count = 1000
    max_samples: Count | None = None
    normalize: bool = False
    normalize_target: bool | None = None
    sample_runtime_every: Count = 100
    delay: Natural = 0
    keep_predictions: bool = False


def _default_models() -> dict[str, Any]:
    return {"hybrid": {"kind": "serial"}, "control": {"kind": "control", "of": "hybrid"}}


class Streams(Evaluation):
    datasets: Annotated[dict[Name, StreamSource], Field(min_length=1)] | None = None
    models: dict[Name, StreamModel] = Field(default_factory=_default_models, validate_default=True)
    n_runs: Count | None = None
    seeds: Annotated[list[Natural], Field(min_length=1)] | None = None
    metric: str | None = Field(None, description="What verdicts rest on: mcc, or r2 for amounts.")
    compare: list[tuple[Name, Name]] | None = Field(None, description="[model, against] pairs.")
    verbose: bool = Field(True, description="Write a line for each window to the job's log.")

    @property
    def sources(self) -> dict[str, StreamSource]:
        return self.datasets or {name: StreamSource(bundled=name) for name in BUNDLED[self.task]}

    @property
    def run_seeds(self) -> list[int]:
        return self.seeds or list(range(self.n_runs or 1))

    @property
    def files(self) -> list[str]:
        """The user's tables and circuits."""
        paths = [source.path for source in self.sources.values()]
        return list(filter(None, [*paths, *map(self.circuit_file, self.models)]))

    @property
    def networks(self) -> list[str]:
        """The hybrids, with their controls and twins."""
        return [n for n, model in self.models.items() if isinstance(model, OnlineHybrid | Derived)]

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Those of `compare`, or each hybrid against its own control and twins and every rival."""
        if self.compare is not None:
            return self.compare
        hybrids = [name for name, model in self.models.items() if isinstance(model, OnlineHybrid)]
        return [
            (hybrid, name)
            for hybrid in hybrids
            for name, model in self.models.items()
            if name not in hybrids and getattr(model, "of", hybrid) == hybrid
        ]

    def recipe(self, name: str, protocol: ProtocolName = "fair") -> StreamRecipe:
        model = self.models[name]
        if name not in self.networks:
            return StreamRecipe(
                kind=model.kind, options=model.model_dump(mode="json", exclude={"kind"})
            )
        hybrid = self.models[model.of] if isinstance(model, Derived) else model
        options = hybrid.model_dump() | {"protocol": protocol}
        return StreamRecipe(kind=model.kind, options=options)

    def circuit_file(self, name: str) -> str | None:
        return circuit_file_of(self.models, name)

    @field_validator("models")
    @classmethod
    def _add_controls_and_baseline(cls, models: dict[str, Any]) -> dict[str, Any]:
        complete = with_controls(models)
        if not any(isinstance(model, Persistence) for model in models.values()):
            if BASELINE in models:
                raise ValueError(f"{BASELINE} is the name of the baseline. Rename this model.")
            complete[BASELINE] = Persistence(kind="no_change")
        return complete

    @model_validator(mode="after")
    def _check(self) -> Self:
        refuse_case_clash(self.sources)
        refuse_case_clash(self.models)
        if self.normalize_target and self.task == "classification":
            raise ValueError("normalize_target is for regression, not classification. Remove it.")
        verdict_metric(self.task, self.metric)
        check_pairs(self.compare or [], self.models)
        seeds = self.run_seeds
        if self.n_runs not in (None, len(seeds)):
            raise ValueError(
                f"seeds has {len(seeds)} values but n_runs is {self.n_runs}. Make them agree."
            )
        if len(set(seeds)) < len(seeds):
            raise ValueError("seeds has a value twice, which would count one run twice. Change it.")
        return self
