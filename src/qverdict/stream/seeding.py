"""An untrained, seeded model for each run."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from typing import Any

import numpy as np
from river.base import Base

from qverdict.errors import InputError
from qverdict.stream.wrappers import OnlineModel


def check_restartable(name: str, model: Any) -> None:
    if isinstance(model, type):
        raise InputError(f'Model "{name}" is a class. Pass an instance: {model.__name__}().')
    if not (hasattr(model, "predict_one") and hasattr(model, "learn_one")):
        raise InputError(f'Model "{name}" needs predict_one(x) and learn_one(x, y).')
    if not (hasattr(model, "reset") or hasattr(model, "clone")):
        raise InputError(
            f'Model "{name}" has neither reset() nor clone(), so each run would start from what '
            "the last one learned. Give it one of them."
        )


def restarted(model: Any, seed: int) -> OnlineModel:
    # The few `reset` methods inside River react to drift; they do not reseed.
    reset = getattr(model, "reset", None)
    resets = reset is not None and not str(getattr(reset, "__module__", "")).startswith("river.")
    if isinstance(model, Base) and not resets:
        # Seeded parts must differ, or the members of an ensemble would be copies of each other.
        others = (int(np.random.SeedSequence([seed, i]).generate_state(1)[0]) for i in count())
        return _reseeded(model, chain([seed], others))
    if not resets:
        model = model.clone()
    with suppress(AttributeError):  # a model with slots and no use for a seed
        model.seed = seed
    if resets:
        model.reset()
    return model


def _reseeded(part: Any, seeds: Iterator[int]) -> Any:
    """A clone with a new seed wherever one is taken: in pipelines, wrappers and ensembles too."""
    if type(part) in (list, tuple):
        return type(part)(_reseeded(item, seeds) for item in part)
    if not isinstance(part, Base):
        return part
    if steps := getattr(part, "steps", None) or getattr(part, "_transformers", None):
        return part.clone({name: _reseeded(step, seeds) for name, step in steps.items()})
    names = [name for name in part._get_params() if hasattr(part, name)]
    changes: dict[str, Any] = {"seed": next(seeds)} if "seed" in names else {}
    changes |= {name: _reseeded(getattr(part, name), seeds) for name in names if name != "seed"}
    return part.clone(changes)
