"""All that fitting one model takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from qverdict.config.base import Function, Settings
from qverdict.config.models import Kernel, Kind
from qverdict.config.training import CrossEntropy, Focal, Training

if TYPE_CHECKING:
    from qverdict.data.dataset import Profile

TUNABLE = ("lr", "batch_size", "max_epochs", "patience")
"""The training settings that tuning may search, beside a model's own options."""
GAMMAS = ("gamma", "gamma_factor")
"""The width of a kernel's control: outright, or in units of scikit-learn's `scale`."""


class OwnLoss(Settings):
    """From Python only: `build()` returns a fresh torch loss."""

    kind: Literal["module"]
    build: Function


Loss = Annotated[Focal | CrossEntropy | SkipJsonSchema[OwnLoss], Field(discriminator="kind")]


@dataclass(frozen=True)
class Recipe:
    """A learner's parameters.

    Parameters
    ----------
    kind
        The name of its kind.
    options
        Its options or, for a control or twin, those of its hybrid.
    training, loss
        How it is trained, if by gradient.
    task, classes
        What it predicts, and the labels as the data spelled them.
    own
        A derived model's own options.
    """

    kind: str
    options: Kind
    training: Training | None = None
    loss: Loss | None = None
    task: str = "binary"
    classes: tuple[str, ...] = ("0", "1")
    own: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_kernel(self) -> bool:
        """Whether it is a kernel model, or derived from one."""
        return isinstance(self.options, Kernel)

    @property
    def n_outputs(self) -> int:
        """How many scores it gives a row."""
        return len(self.classes) if self.task == "multiclass" else 1

    def on(self, profile: "Profile") -> Self:
        """A copy for the target of the dataset with this profile."""
        return replace(self, task=profile["task"], classes=tuple(profile["classes"]))

    def changed(self, settings: Mapping[str, Any]) -> Self:
        """A copy with these training settings and options, as a trial of tuning sets them."""
        recipe, options = self, dict(settings)
        if self.training:
            schedule = {name: options.pop(name) for name in TUNABLE if name in options}
            recipe = replace(self, training=Training.checked(dict(self.training) | schedule))
        if self.is_kernel and self.kind == "control":
            gammas = {name: options.pop(name) for name in GAMMAS if name in options}
            recipe = replace(self, own={**self.own, **gammas})
        return replace(recipe, options=self.options.changed(options)) if options else recipe
