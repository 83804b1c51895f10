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
    members = {f"{n}_control": {e: f"{n}{e}_control" for e in each} for n, each in points.items()}
    members |= {name: {e: f"{name}{e}" for e in each} for name, each in endings.items()}
    return _renamed(study, members) | {"models": spelt, "sweeps": sweeps}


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


def _renamed(study: Mapping[str, Any], members: Mapping[str, Mapping[str, str]]) -> dict[str, Any]:
    """`tuning` and `compare`, for each of the `members`, by their endings, in place of a sweep."""

    def spelt(name: Any) -> Mapping[str, Any]:
        return members.get(str(name)) or {"": name}

    settings, tuning = dict(study), study.get("tuning")
    if isinstance(tuning, Mapping) and isinstance(spaces := tuning.get("search_spaces"), Mapping):
        spaces = {each: space for name, space in spaces.items() for each in spelt(name).values()}
        settings["tuning"] = {**tuning, "search_spaces": spaces}
    pairs = study.get("compare")
    if isinstance(pairs, list) and all(isinstance(p, list | tuple) and len(p) == 2 for p in pairs):
        # Like members meet each other. Where the two sides differ, all meet all.
        settings["compare"] = [
            [ours[a], theirs[b]]
            for ours, theirs in (map(spelt, pair) for pair in pairs)
            for a, b in product(ours, theirs)
            if a == b or ours.keys() != theirs.keys()
        ]
    return settings
