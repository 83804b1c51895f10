"""A hybrid with `sweep` stands for one model for each combination of the listed options."""

import math
import re
from collections.abc import Mapping
from itertools import product
from typing import Any

MOST_MEMBERS = 256


def expanded(study: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with each sweep's members spelt out, and with them whatever named the sweep."""
    models = study.get("models")
    if not isinstance(models, Mapping):
        return dict(study)
    written = {name: model for name, model in models.items() if isinstance(model, Mapping)}
    points = {
        name: _points(name, m["sweep"]) for name, m in written.items() if m.get("sweep") is not None
    }
    if not points:
        return dict(study)
    # The endings of each model that a sweep multiplies: the hybrid, and those derived from it.
    endings = {
        name: points.get(name) or points.get(str(m.get("of")), {}) for name, m in written.items()
    }
    spelt: dict[str, Any] = {}
    for name, model in models.items():
        for ending, options in (endings.get(name) or {"": {}}).items():
            if (member := f"{name}{ending}") in spelt or (ending and member in models):
                raise ValueError(
                    f'models: "{member}" is also the name of a sweep\'s member. Rename it.'
                )
            changes = (
                options | {"sweep": None}
                if name in points
                else {"of": f"{ending and model['of']}{ending}"}
            )
            spelt[member] = {**model, **changes} if ending else model
    sweeps = {
        name: {f"{name}{e}": options for e, options in each.items()}
        for name, each in points.items()
    }
    return _renamed(study, endings) | {"models": spelt, "sweeps": sweeps}


def _points(name: str, sweep: Any) -> dict[str, dict[str, Any]]:
    """Each combination, under the ending of its model's name."""
    place = f"models.{name}.sweep"
    listed = isinstance(sweep, Mapping) and all(
        isinstance(v, list | tuple) and v for v in sweep.values()
    )
    if not (listed and sweep) or {"kind", "sweep"} & set(sweep):
        raise ValueError(f"{place}: list the values of options, as in {{n_qubits: [2, 4]}}.")
    if (size := math.prod(map(len, sweep.values()))) > MOST_MEMBERS:
        raise ValueError(
            f"{place}: {size:,} combinations are more than {MOST_MEMBERS}. List fewer."
        )
    points = {
        "".join(re.sub(r"[^\w.+-]+", "_", f"-{value}") for value in values): dict(
            zip(sweep, values, strict=True)
        )
        for values in product(*sweep.values())
    }
    if len(points) < size:
        raise ValueError(f"{place}: a value is listed twice. Remove one.")
    return points


def _renamed(study: Mapping[str, Any], endings: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """`tuning` and `compare`, for each member in place of its sweep."""
    settings, tuning = dict(study), study.get("tuning")
    if isinstance(tuning, Mapping) and isinstance(spaces := tuning.get("search_spaces"), Mapping):
        spaces = {
            f"{name}{e}": space for name, space in spaces.items() for e in endings.get(name) or [""]
        }
        settings["tuning"] = {**tuning, "search_spaces": spaces}
    pairs = study.get("compare")
    if isinstance(pairs, list) and all(isinstance(pair, list | tuple) for pair in pairs):
        settings["compare"] = [
            [f"{name}{ending}" if endings.get(str(name)) else name for name in pair]
            for pair in pairs
            for ending in next(filter(None, (endings.get(str(name)) for name in pair)), {"": {}})
        ]
    return settings
