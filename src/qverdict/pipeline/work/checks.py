"""Everything that can be known of a study without training it."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
import torch

from qverdict.circuits.noise import Noise, check_noisy_size
from qverdict.compare.plan import plan_dataset, plan_text
from qverdict.config.models import Space, Surrogate
from qverdict.config.protocol import Splitting
from qverdict.config.recipe import TUNABLE, Recipe
from qverdict.config.settings import Study
from qverdict.data import Dataset, load_dataset
from qverdict.errors import InputError
from qverdict.hardware import DeviceNoise
from qverdict.learners import Description, learner_of
from qverdict.learners.kernels import KernelMachine
from qverdict.learners.networks import Network
from qverdict.learners.tuning import draw
from qverdict.pipeline.execution import Outputs
from qverdict.pipeline.jobs import Place
from qverdict.pipeline.work.fallback import fallback_notes
from qverdict.pipeline.work.prepare import splitter_of
from qverdict.pipeline.work.table_checks import Checked, checked_tables
from qverdict.storage.tables import whole_counts

_MOST_PREVIEWS = 32


def check_study(
    study: Study, load: Callable[[str], Dataset], passed: Sequence[Checked] = ()
) -> list[str]:
    """Raise on the first fault in any dataset or model; else, notes for the user."""
    notes, tables, tried = [], [], set[tuple[str, str, int]]()
    for checked in checked_tables(study, load, passed):
        notes += _notes(checked)
        tables.append(checked)
        for model in study.models:
            # Only an encoder that is not trained cares how wide the table is.
            fixed = getattr(study.recipe(model).options, "encoder", "linear") != "linear"
            fixed = fixed or "encoder" in _searched(study, model)
            case = model, checked.profile["task"], fixed and checked.width
            if case not in tried or study.recipe(model).is_kernel:  # A kernel has a limit on rows.
                tried.add(case)
                _check_model(study, model, checked)
    notes += fallback_notes(study, tables)
    if study.streams:
        from qverdict.stream.study import check_streams  # Other studies need not load River.

        notes += check_streams(study.streams, study.protocol)
    return notes


def plan(at: Place, study: Study, n_jobs: dict[str, int]) -> Outputs:
    @lru_cache(maxsize=1)
    def load(name: str) -> Dataset:
        return load_dataset(name, **study.datasets[name].model_dump())

    plans, notes, tables = {}, [], []
    for checked in checked_tables(study, load):
        tables.append(checked)
        splitter = splitter_of(checked.name, load(checked.name), study.section(Splitting))
        sizes = plan_dataset(splitter, checked.profile, study)
        notes += _notes(checked)
        plans[sizes] = {model: _check_model(study, model, checked) for model in study.models}
    rows = [
        {"dataset": sizes.dataset, "model": model} | sizes._asdict() | described._asdict()
        for sizes, models in plans.items()
        for model, described in models.items()
    ]
    notes += fallback_notes(study, tables)
    text = plan_text(plans, Counter(n_jobs), study) + "".join(f"{note}\n" for note in notes)
    return {
        "plan": whole_counts(pd.DataFrame(rows, columns=None if rows else ["dataset"])),
        "plan_text": text,
    }


def _notes(checked: Checked) -> list[str]:
    return [f"{checked.name}: {note}" for note in checked.profile["notes"]]


def _check_model(study: Study, name: str, checked: Checked) -> Description:
    """Try the model with the options that tuning may give it, and describe the first of them."""
    recipe, space = study.recipe(name).on(checked.profile), _searched(study, name)
    first = {key: values[0] for key, values in space.items()}
    singly = [first | {key: value} for key, values in space.items() for value in values[1:]]
    try:
        for changes in [*singly, *draw(space, _MOST_PREVIEWS, 0)] if len(space) > 1 else singly:
            _preview(study, name, recipe.changed(changes), checked)
        return _preview(study, name, recipe.changed(first), checked)
    except InputError as error:
        raise InputError(
            f"models.{name}{f' on {checked.name}' * (len(study.datasets) > 1)}: {error}"
        ) from None


def _searched(study: Study, name: str) -> Space:
    """The options in the space that the study names for a model, without its training settings."""
    space = study.tuning.search_spaces.get(name, {}) if study.tuning else {}
    if study.tuning and isinstance(model := study.models[name], Surrogate):
        # Each circuit that its model may choose must have frequencies.
        space = study.tuning.search_spaces.get(model.of, {}) | space
    training = TUNABLE if study.recipe(name).training else ()
    return {key: values for key, values in space.items() if key not in training}


def _preview_kernel(study: Study, recipe: Recipe, checked: Checked) -> Description:
    model = KernelMachine.untrained(recipe, checked.width)
    model.check_rows(checked.most_rows)
    noises: dict[str, Noise | DeviceNoise] = {
        f"noise_models.{name}": each.device for name, each in study.noise_models.items()
    }
    if study.noise_levels:
        noises["noise_levels"] = Noise(0.01)
    for setting, noise in noises.items() if model.circuits else ():
        try:
            model.scores_on(np.zeros((1, checked.width), np.float32), noise=noise)
        except InputError as error:
            raise InputError(f"under {setting}: {error}") from None
    return model.describe()


def _preview(study: Study, name: str, recipe: Recipe, checked: Checked) -> Description:
    learner, width = learner_of(recipe), checked.width
    if learner is KernelMachine:
        return _preview_kernel(study, recipe, checked)
    if not (issubclass(learner, Network) and name in study.controls):
        return learner.preview(recipe, width)
    model = learner.untrained(recipe, width)
    if (study.noise_levels or study.shots or study.noise_models) and not model.circuits:
        raise InputError(
            "noise_levels and shots need a QuantumLayer or TorchLayer of qverdict.circuits, and so "
            "do noise_models."
        )
    for layer in model.circuits if study.noise_levels else ():
        check_noisy_size(layer.tape(torch.full((2, layer.n_inputs), 0.5).cumsum(0) / 2))
    for device, noise in study.noise_models.items():
        try:
            model.scores_on(np.zeros((1, model.width), np.float32), noise=noise.device)
        except InputError as error:
            raise InputError(f"under noise_models.{device}: {error}") from None
    for fixed in ("init_seed", "seed") if study.n_seeds > 1 else ():
        if model.identity()["config"].get(fixed) is not None:
            raise InputError(
                f"a fixed {fixed} makes all n_seeds runs alike. Leave {fixed} as None."
            )
    return model.describe()
