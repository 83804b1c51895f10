"""Which settings each model tries, with equal budgets for a hybrid, its control and its twins."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from pydantic import Field, field_validator

from qverdict.config.base import Count, Settings
from qverdict.config.models import Control, Derived, Kernel, Kind, Separable, Space, underivable
from qverdict.config.protocol import Folds
from qverdict.config.recipe import GAMMAS, TUNABLE, Recipe
from qverdict.config.training import Training
from qverdict.errors import InputError, counted, suggestion

_PENALTIES = [0.1, 1, 10, 100]
_KERNEL_INPUTS = ("encoder", "n_qubits")
_KERNEL_OPTIONS = Kernel.model_fields.keys() - {"params"}  # The rest belong to the machine.


@dataclass(frozen=True)
class Search:
    """One model's tuning: `n_trials` distinct points of `space`, scored on inner folds."""

    space: Space
    n_trials: int
    inner_folds: int
    alters_architecture: bool = False
    """Whether it chooses something that the model's control and twins must then share."""

    @property
    def is_exhaustive(self) -> bool:
        """Whether every point is tried."""
        return self.n_trials == _size(self.space)


class TuningSettings(Settings):
    n_trials: Count = 4
    inner_folds: Folds = 3
    search_spaces: dict[str, dict[str, list[Any]]] = Field(
        default_factory=dict, description="For each model, the values of each setting to try."
    )

    def search(self, name: str, models: Mapping[str, Kind], training: Training) -> Search | None:
        """How the model of this name is tuned. A built-in space leaves what the study has set."""
        model, space, n_trials = models[name], self.search_spaces.get(name), self.n_trials
        given = {key for key in TUNABLE if getattr(training, key) != "auto"}
        given = given if model.trained_by_gradient else set(getattr(model, "params", ()))
        built_in = {key: values for key, values in model.space.items() if key not in given}
        if space is None and isinstance(model, Derived):
            if (hybrids := self.search(model.of, models, training)) is None:
                return None
            # It takes the architecture that its hybrid chose, and as many trials of training.
            space = {key: values for key, values in hybrids.space.items() if key in TUNABLE}
            n_trials = hybrids.n_trials
            if _size(space) < n_trials or not space:
                space = built_in | space
        elif space is None and (training.protocol != "published" or not self.search_spaces):
            space = built_in
        return self._over(space, n_trials, not set(space or ()) <= set(TUNABLE))

    def kernel_search(self, name: str, models: Mapping[str, Any], asked: bool) -> Search | None:
        """The same for a kernel, or a model derived from one. Unless a study has `asked` for so
        many trials, a bandwidth that it leaves open is tuned over the whole built-in grid."""
        model, own = models[name], self.search_spaces.get(name)
        of = getattr(model, "of", name)
        kernel, named = models[of], self.search_spaces.get(of)
        grid = _kernel_space(kernel, named, entangling=not isinstance(model, Separable))
        grid = grid if asked or kernel.input_scale == "auto" else {}
        space = grid if model is kernel or own is None else own
        n_trials = self.n_trials if asked else _size(space)
        if isinstance(model, Control):
            machine = {key: values for key, values in grid.items() if key not in _KERNEL_OPTIONS}
            n_kernels = _size(grid) // _size(machine)
            # Whoever narrowed the kernel's choice has done the trials that would have found it.
            n_gammas = max(n_kernels, len(kernel.bandwidths()))
            n_trials = math.ceil(min(n_trials, _size(grid)) * n_gammas / n_kernels)
            space = own or {"gamma_factor": _gamma_factors(n_gammas), **machine}
        return self._over(space, n_trials, any(key in space for key in _KERNEL_INPUTS))

    def _over(self, space: Space | None, n_trials: int, shared: bool) -> Search | None:
        if not space:
            return None
        return Search(space, min(n_trials, _size(space)), self.inner_folds, shared)

    def check(
        self,
        models: Mapping[str, Kind],
        recipe: Callable[[str], Recipe],
        search: Callable[[str], Search | None],
    ) -> None:
        """Refuse a space that its model cannot take, and any unequal budget."""
        for name, space in self.search_spaces.items():
            # An option can depend on another, so each value is tried with the others' first.
            first = {key: values[0] for key, values in space.items()}
            place = f"tuning.search_spaces.{name}"
            if name not in models:
                raise InputError(f'{place}: "{name}" is not a model. {suggestion(name, models)}')
            free = _free_to_differ(recipe(name))
            for key in space:
                if key == "kind" or (isinstance(models[name], Derived) and key not in free):
                    raise InputError(f'{place}: "{key}" cannot be tuned. {suggestion(key, free)}')
            for key, values in space.items():
                try:
                    tried = [recipe(name).changed(first | {key: value}) for value in values]
                    for each in tried:
                        _check_derived(name, each.options, models)
                except InputError as error:
                    raise InputError(f"{place}: {error}") from None
                if key in TUNABLE and recipe(name).training:
                    # YAML reads 1e-3 as text, which must not count as a trial beside 0.001.
                    values[:] = dict.fromkeys(getattr(each.training, key) for each in tried)
        for name, model in models.items():
            if isinstance(model, Derived):
                may_have_more = isinstance(model, Control) and recipe(name).is_kernel
                _check_equal({model.of: search(model.of), name: search(name)}, may_have_more)

    @field_validator("search_spaces")
    @classmethod
    def _distinct_values(cls, spaces: dict[str, dict[str, list[Any]]]) -> dict[str, Any]:
        distinct = {}
        for name, space in spaces.items():
            if not (space and all(space.values())):
                raise ValueError(
                    f"{name}'s search space is empty. List values, as in {{lr: [0.003, 0.01]}}."
                )
            distinct[name] = {
                key: [value for at, value in enumerate(values) if value not in values[:at]]
                for key, values in space.items()
            }
        return distinct

    @field_validator("search_spaces", mode="before")
    @classmethod
    def _without_unset_settings(cls, spaces: Any) -> Any:
        """Format 1 records list every setting, with null for those that were not searched."""
        if not isinstance(spaces, Mapping):
            return spaces
        return {
            name: {k: v for k, v in space.items() if v is not None}
            if isinstance(space, Mapping)
            else space
            for name, space in spaces.items()
        }


def search_of(
    name: str, models: Mapping[str, Kind], training: Training, tuning: TuningSettings | None
) -> Search | None:
    """How a study with this `tuning`, or none, tunes the model of this name."""
    if isinstance(models[getattr(models[name], "of", name)], Kernel):
        return (tuning or TuningSettings()).kernel_search(name, models, tuning is not None)
    return tuning.search(name, models, training) if tuning else None


def _kernel_space(kernel: Kernel, named: Space | None, entangling: bool) -> Space:
    """A named space gains the bandwidth if that is open. The built-in one has all that is open."""
    scales, projected = _bandwidths(kernel, named or {}, entangling), kernel.kernel == "projected"
    # The projected kernel has a second width, so half as many of the first will do.
    space = (
        {"input_scale": scales[::2] if projected else scales}
        if kernel.input_scale == "auto"
        else {}
    )
    if named is not None:
        return {**space, **named}
    if projected and kernel.gamma_factor == "auto":
        space["gamma_factor"] = [0.1, 1, 10]
    return space if "C" in kernel.params else space | {"C": _PENALTIES}


def _bandwidths(kernel: Kernel, named: Space, entangling: bool) -> list[float]:
    """From the least that any map and depth in the space calls for, to the greatest."""
    axes = {key: named[key] for key in ("feature_map", "n_layers") if key in named}
    variants = (kernel.changed(dict(zip(axes, at, strict=True))) for at in product(*axes.values()))
    lists = sorted(each.bandwidths(entangling) for each in variants)
    pairs, last = zip(lists[0], lists[-1], strict=True), len(lists[0]) - 1
    return [
        float(f"{low * (high / low) ** (at / last):.3g}") for at, (low, high) in enumerate(pairs)
    ]


def _gamma_factors(count: int) -> list[float]:
    """Evenly spaced in the logarithm, from 0.003 to 30 times scikit-learn's default."""
    powers = (4 * at / (count - 1) - 2.5 for at in range(count))
    return [float(f"{10**power:.4g}") for power in powers]


def _free_to_differ(recipe: Recipe) -> tuple[str, ...]:
    """What a derived model may search by itself."""
    if not recipe.is_kernel:
        return TUNABLE
    widths = GAMMAS if recipe.kind == "control" else ("input_scale", "gamma_factor", "n_layers")
    return "C", "epsilon", *widths


def _size(space: Space) -> int:
    return math.prod(map(len, space.values()))


def _check_derived(name: str, tried: Kind, models: Mapping[str, Kind]) -> None:
    for other, model in models.items():
        if isinstance(model, Derived) and model.of == name and (why := underivable(model, tried)):
            raise InputError(
                f"{other} cannot follow it there: {why}. Remove that value, or {other}."
            )


def _check_equal(searches: Mapping[str, Search | None], second_may_have_more: bool) -> None:
    trials = {name: search.n_trials if search else 0 for name, search in searches.items()}
    first, second = trials.values()
    if second < first or (second > first and not second_may_have_more):
        given = " and ".join(f'"{name}" {counted(n, "trial")}' for name, n in trials.items())
        raise InputError(
            f"tuning.search_spaces: this would give {given}, which is no fair comparison. Give "
            "both spaces at least n_trials points, or give a space to the hybrid alone: its "
            "control and twins then inherit it."
        )
