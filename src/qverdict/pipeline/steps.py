"""Every step of a study, declared once: what it is given, what it reads and what it makes.

Both runners follow these declarations. Planning reads them too, so nothing heavy is imported.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from qverdict.config.diagnosed import circuits_of, first_with_each_circuit, kernels_of
from qverdict.config.models import Derived, Sklearn
from qverdict.config.protocol import NoiseSweep, Preparation, Splitting
from qverdict.config.streams import Evaluation
from qverdict.report.names import CURVE_FOLDS
from qverdict.storage.versions import FITTING, PREPARING, READING, STREAMING

if TYPE_CHECKING:
    from qverdict.pipeline.jobs import Job, Jobs


class Input(NamedTuple):
    """An output of one job, or the same output of a list of jobs."""

    made_by: Job | list[Job]
    artifact: str


class Needs(NamedTuple):
    """One job of a step.

    Parameters
    ----------
    settings, inputs
        The keyword arguments of the step's function.
    outputs
        The artifacts that the function returns, named as in `storage.Layout`.
    files
        The user's data that it reads.
    code
        The user's code that it runs, as `file.py:name` or an import path.
    """

    settings: Mapping[str, Any]
    inputs: Mapping[str, Input]
    outputs: Sequence[str]
    files: Sequence[str] = ()
    code: Sequence[str] = ()


@dataclass(frozen=True)
class Step:
    """`sources` and `libraries` shape its numbers, beyond those of the steps before it."""

    name: str
    module: str
    needs: Callable[..., Needs]
    sources: Sequence[str]
    libraries: Sequence[str]

    @property
    def function(self) -> str:
        return f"qverdict.pipeline.work.{self.module}:{self.name}"


STEPS: dict[str, Step] = {}
# These work from whatever has finished, so that one failed job does not withhold the rest.
AGGREGATES = ["streams", "summary", "sweeps", "collect", "report"]

_FITTING = ["circuits", "kernels", "models", "metrics", "tasks", "training", "learners"]
_FITTING += ["config/training.py", "config/models.py", "hardware.py"]
_COMPARING = ["compare", "tasks", "stats", "training/diagnosis.py"]
_CHECKING = ["compare", "stats", "data", "generated.py", "splits", *_FITTING]
_DRAWN = ("curves", "confusion", "residuals", "sweep")
_FOLD = ("train_rows", "validation_rows", "test_rows", "preprocessor", "seeds")


def step(module: str, sources: Sequence[str] = (), libraries: Sequence[str] = ()) -> Any:
    """Declare the step whose function has the same name in `work/{module}.py`."""

    def declare(needs: Callable[..., Needs]) -> None:
        own = [*sources, f"pipeline/work/{module}.py"]
        STEPS[needs.__name__] = Step(needs.__name__, module, needs, own, libraries)

    return declare


@step("prepare", ["data", "generated.py", "circuits/ansatz.py", "pipeline/artifacts.py"], READING)
def dataset(jobs: Jobs, dataset: str) -> Needs:
    source = jobs.study.datasets[dataset]
    return Needs({"source": source}, {}, ["dataset"], files=_given(source.path, source.test))


@step("prepare", ["splits"], PREPARING)
def split(jobs: Jobs, dataset: str, fold: int) -> Needs:
    inputs = _from(jobs("dataset", dataset), "dataset")
    return Needs({"splitting": jobs.section(Splitting)}, inputs, ["indices"])


@step("prepare")
def fold(jobs: Jobs, dataset: str, fold: int) -> Needs:
    inputs = _from(jobs("dataset", dataset), "dataset") | _from(
        jobs("split", dataset, fold), "indices"
    )
    return Needs(_preparing(jobs), inputs, _FOLD)


@step("train", _FITTING, FITTING)
def tune(jobs: Jobs, dataset: str, fold: int, model: str) -> Needs:
    settings = _tuning(jobs, dataset, model)
    inputs = _from(jobs("dataset", dataset), "dataset") | _hybrids_trials(
        jobs, dataset, fold, model
    )
    return Needs(settings, inputs, ["trials"], code=_code(jobs, model))


@step("train", [*_FITTING, "evaluate/predictions.py", "evaluate/runs.py"], FITTING)
def train(jobs: Jobs, dataset: str, fold: int, model: str, seed: int) -> Needs:
    inputs = _from(jobs("fold", dataset, fold), *_FOLD) | _from(jobs("dataset", dataset), "profile")
    settings = {"recipe": jobs.recipe(model)}
    if isinstance(jobs.study.models[model], Sklearn):  # It may search by itself, on inner folds.
        settings, inputs = (
            settings | _preparing(jobs),
            inputs | _from(jobs("dataset", dataset), "dataset"),
        )
    return Needs(
        settings,
        inputs | _trials(jobs, dataset, fold, model),
        ["run", "predictions", "history", "metrics"],
        code=_code(jobs, model),
    )


@step("train", [*_FITTING, "evaluate/predictions.py", "splits"], FITTING)
def curve(jobs: Jobs, dataset: str, fold: int, model: str, seed: int) -> Needs:
    return Needs(
        {"recipe": jobs.recipe(model), "sizes": jobs.study.train_sizes, **_preparing(jobs)},
        _from(jobs("dataset", dataset), "dataset") | _trials(jobs, dataset, fold, model),
        ["curve_predictions"],
        code=_code(jobs, model),
    )


@step("train", [*_FITTING, "splits"], FITTING)
def final(jobs: Jobs, dataset: str, model: str) -> Needs:
    inputs = _from(jobs("dataset", dataset), "dataset")
    if hybrid := _follows(jobs, model):
        inputs["hybrid_trials"] = Input(jobs("final", dataset, hybrid), "final_trials")
    outputs = ["final_run", *["final_trials"] * bool(jobs.search(model))]
    return Needs(_tuning(jobs, dataset, model), inputs, outputs, code=_code(jobs, model))


@step("score", ["circuits/noise", "evaluate"])
def noise(jobs: Jobs, dataset: str, fold: int, model: str, seed: int) -> Needs:
    inputs = _run_and_rows(jobs, dataset, fold, model, seed)
    settings = {"sweep": jobs.section(NoiseSweep)}
    return Needs(settings, inputs, ["noise_predictions"], code=_code(jobs, model))


@step("score", ["evaluate"])
def shots(jobs: Jobs, dataset: str, fold: int, model: str, seed: int) -> Needs:
    inputs = _run_and_rows(jobs, dataset, fold, model, seed)
    return Needs(
        {"counts": jobs.study.shots}, inputs, ["shot_predictions"], code=_code(jobs, model)
    )


@step("score", ["evaluate"])
def device(jobs: Jobs, dataset: str, fold: int, model: str, seed: int) -> Needs:
    inputs, models = _run_and_rows(jobs, dataset, fold, model, seed), jobs.study.noise_models
    code = dict.fromkeys([*_code(jobs, model), *_given(*(each.model for each in models.values()))])
    return Needs({"models": models}, inputs, ["device_predictions"], code=list(code))


@step("score", ["evaluate"])
def shift(jobs: Jobs, dataset: str, model: str) -> Needs:
    inputs = _runs_and_tests(jobs, dataset, model, "metrics")
    outputs = ["shift_predictions", "shift_scores"]
    return Needs({"shifts": jobs.study.shifts}, inputs, outputs, code=_code(jobs, model))


@step("score", ["evaluate"])
def constrain(jobs: Jobs, dataset: str, model: str) -> Needs:
    inputs = _runs_and_tests(jobs, dataset, model) | _from(jobs("dataset", dataset), "dataset")
    settings = {"constraints": jobs.study.constraints_on(dataset)}
    return Needs(settings, inputs, ["constraint_scores"], code=_code(jobs, model))


@step("score", ["evaluate"])
def cost(jobs: Jobs, dataset: str, model: str) -> Needs:
    inputs = _runs_and_tests(jobs, dataset, model, "metrics")
    return Needs({}, inputs, ["cost_scores"], code=_code(jobs, model))


@step("score", ["evaluate"])
def calibrate(jobs: Jobs, dataset: str, model: str) -> Needs:
    inputs = _from(jobs.each("train", dataset=dataset, model=model), "predictions")
    inputs |= _from(jobs.each("split", dataset=dataset), "indices")
    return Needs(
        {"splitting": jobs.section(Splitting)},
        inputs | _from(jobs("dataset", dataset), "dataset"),
        ["calibration_resamples", "reliability_scores"],
    )


@step("why", ["diagnostics", "circuits", "models"], FITTING)
def diagnose(jobs: Jobs, model: str) -> Needs:
    circuit = circuits_of(jobs.study)[model]
    first = jobs("fold", next(iter(jobs.study.datasets)), 0)
    inputs = _from(first, "preprocessor") if circuit.kind == "module" else {}
    return Needs({"circuit": circuit}, inputs, ["circuit_diagnostics"], code=_code(jobs, model))


@step("why", ["diagnostics"])
def diagnose_kernel(jobs: Jobs, dataset: str, model: str) -> Needs:
    inputs = _from(jobs("dataset", dataset), "dataset")
    inputs |= _from(jobs("split", dataset, 0), "indices")
    for name, of in (("run", model), ("control_run", kernels_of(jobs.study)[model])):
        inputs[name] = Input(jobs("train", dataset, 0, of, 0), "run")
    return Needs({}, inputs, ["kernel_diagnostics"], code=_code(jobs, model))


@step("streams", ["stream", "data", "circuits", "models", "training"], STREAMING)
def stream(jobs: Jobs, dataset: str, model: str, seed: int) -> Needs:
    section: Any = jobs.study.streams
    source, options = section.sources[dataset], section.models[model]
    options = section.models[options.of] if isinstance(options, Derived) else options
    settings = {
        "source": source,
        "recipe": section.recipe(model, jobs.study.protocol),
        "evaluation": section.section(Evaluation),
        "verbose": section.verbose,
    }
    code = _given(getattr(options, "circuit", None), getattr(options, "estimator", None))
    return Needs(settings, {}, ["stream_result"], _given(source.path), code)


@step("streams", _COMPARING)
def streams(jobs: Jobs) -> Needs:
    outputs = ["stream_tree", "stream_runs", "stream_curves", "stream_comparisons", "stream_table"]
    study = jobs.study
    settings = {"section": study.streams, "alpha": study.alpha, "margin": study.equivalence_margin}
    return Needs(settings, _from(jobs.each("stream"), "stream_result"), outputs)


@step("aggregate", [*_COMPARING, "pipeline/record.py"])
def summary(jobs: Jobs) -> Needs:
    runs, study = jobs.each("train"), jobs.study
    inputs = _from(runs, "metrics", "predictions") | _from(jobs.each("dataset"), "dataset")
    inputs |= _from(jobs.each("train", fold=0, seed=0), "manifest")
    inputs |= _from(jobs.each("split"), "indices") | _from(jobs.each("fold"), "seeds")
    if study.streams:
        inputs |= _from(jobs("streams"), "stream_runs", "stream_curves", "stream_comparisons")
    tables = ["runs", "summary", "comparisons", "cross_dataset", "verdicts"] * bool(study.datasets)
    tables += ["curves", "confusion"] * bool(_classified(jobs)) + ["sweep"] * bool(study.sweeps)
    tables += ["residuals"] * ("regression" in jobs.tasks.values())
    settings = _whole_study(jobs) | {"files": jobs.file_digests()}
    return Needs(settings, inputs, ["record", *tables])


@step("aggregate", _COMPARING)
def sweeps(jobs: Jobs) -> Needs:
    study, outputs = jobs.study, []
    inputs = _from(jobs("summary"), "runs") | _from(jobs.each("dataset"), "dataset")
    on_devices = [m for m in study.models if any(m in pair for pair in study.device_pairs)]
    exact = [*study.controls.values(), *(on_devices if study.noise_models else ())]
    inputs |= _from(jobs.each("train", model=exact), "predictions")
    noisy = study.quantum if study.device_pairs else []
    for asked, name, models, artifact, tables in (
        (
            study.noise_levels,
            "noise",
            study.controls,
            "noise_predictions",
            ["noise", "noise_summary"],
        ),
        (study.shots, "shots", study.controls, "shot_predictions", ["shots"]),
        (study.noise_models, "device", noisy, "device_predictions", ["noise_models"]),
        (study.train_sizes, "curve", study.compared, "curve_predictions", ["learning_curves"]),
    ):
        inputs |= _from(jobs.each(name, model=list(models) if asked else []), artifact)
        outputs += tables if asked and models else []
    return Needs(_whole_study(jobs), inputs, outputs)


@step("aggregate", ["evaluate", "pipeline/work/why.py"])
def collect(jobs: Jobs) -> Needs:
    study = jobs.study
    constrained = [name for name in study.datasets if study.constraints_on(name)]
    classified = _classified(jobs)
    inputs = _from(
        jobs.each("calibrate", dataset=classified), "calibration_resamples", "reliability_scores"
    )
    inputs |= _from(jobs.each("cost"), "cost_scores")
    inputs |= _from(jobs.each("shift") if study.shifts else [], "shift_scores")
    inputs |= _from(jobs.each("constrain", dataset=constrained), "constraint_scores")
    firsts = first_with_each_circuit(study) if study.datasets else {}
    kernels = list(kernels_of(study))
    circuits = [jobs("diagnose", model) for model in dict.fromkeys(firsts.values())]
    inputs |= _from(circuits, "circuit_diagnostics")
    inputs |= _from(jobs.each("diagnose_kernel", model=kernels), "kernel_diagnostics")
    optional = dict.fromkeys(["calibration", "reliability"], bool(classified))
    optional["calibration_differences"] = bool(classified and study.controls)
    optional |= {"shifts": bool(study.shifts), "constraints": bool(study.constraints)}
    optional["diagnostics"] = bool(firsts or kernels)
    outputs = ["cost", *(name for name in optional if optional[name])]
    return Needs({"pairs": list(study.controls.items()), "measured_by": firsts}, inputs, outputs)


@step("report", ["report"], ["matplotlib"])
def report(jobs: Jobs) -> Needs:
    summary = jobs("summary")
    inputs = _from(summary, "record", *(name for name in summary.outputs if name in _DRAWN))
    for job in jobs.tables():
        inputs |= _from(
            job, *(name for name in job.outputs if name not in ("stream_tree", "stream_table"))
        )
    inputs |= _from(jobs.each("train", fold=range(CURVE_FOLDS), seed=0), "history")
    return Needs({"study": jobs.portable_study}, inputs, ["report_files"])


@step("checks", [*_CHECKING, "pipeline/work/table_checks.py"])
def plan(jobs: Jobs) -> Needs:
    """It reads the sources itself, so that planning an edit leaves the stored results alone."""
    study, counts = jobs.study, dict[str, int]()
    for job in [*jobs("report").with_upstream(), *jobs.each("final")]:
        counts[job.step] = counts.get(job.step, 0) + 1
    settings = {"study": jobs.portable_study, "n_jobs": dict(sorted(counts.items()))}
    files = _given(
        *(file for source in study.datasets.values() for file in (source.path, source.test))
    )
    code = [source for model in study.models for source in _code(jobs, model)]
    code += _given(*(each.model for each in study.noise_models.values()))
    return Needs(settings, {}, ["plan", "plan_text"], files, list(dict.fromkeys(code)))


@step("report", ["metrics", "evaluate", "report"])
def calibration_control(jobs: Jobs) -> Needs:
    return Needs({}, {}, ["control_record", "control_metrics", "control_figure"])


def _from(made_by: Job | list[Job], *artifacts: str) -> dict[str, Input]:
    return {artifact: Input(made_by, artifact) for artifact in artifacts}


def _given(*names: Any) -> list[str]:
    return [name for name in names if isinstance(name, str)]


def _classified(jobs: Jobs) -> list[str]:
    return [name for name, task in jobs.tasks.items() if task != "regression"]


def _preparing(jobs: Jobs) -> dict[str, Any]:
    return {"splitting": jobs.section(Splitting), "preparation": jobs.section(Preparation)}


def _whole_study(jobs: Jobs) -> dict[str, Any]:
    return {
        "study": jobs.portable_study,
        "n_folds": {d: len(jobs.folds(d)) for d in jobs.study.datasets},
    }


def _code(jobs: Jobs, model: str) -> list[str]:
    options = jobs.recipe(model).options
    named = options.estimator if isinstance(options, Sklearn) else None
    noise = getattr(options, "train_noise", None)
    return _given(getattr(options, "circuit", None), named, noise and noise.model)


def _trials(jobs: Jobs, dataset: str, fold: int, model: str) -> dict[str, Input]:
    own = _from(jobs("tune", dataset, fold, model), "trials") if jobs.search(model) else {}
    return own | _hybrids_trials(jobs, dataset, fold, model)


def _hybrids_trials(jobs: Jobs, dataset: str, fold: int, model: str) -> dict[str, Input]:
    hybrid = _follows(jobs, model)
    return {"hybrid_trials": Input(jobs("tune", dataset, fold, hybrid), "trials")} if hybrid else {}


def _follows(jobs: Jobs, model: str) -> str | None:
    """The hybrid, if any, whose tuned architecture this control or twin must be derived from."""
    options = jobs.study.models[model]
    if not isinstance(options, Derived):
        return None
    search = jobs.search(options.of)
    return options.of if search and search.alters_architecture else None


def _tuning(jobs: Jobs, dataset: str, model: str) -> dict[str, Any]:
    search = jobs.search(model)
    metric = search and jobs.study.metric_for(jobs.shape(dataset).task)
    return {"recipe": jobs.recipe(model), "search": search, "metric": metric, **_preparing(jobs)}


def _run_and_rows(jobs: Jobs, dataset: str, fold: int, model: str, seed: int) -> dict[str, Input]:
    rows = _from(jobs("fold", dataset, fold), "validation_rows", "test_rows")
    return _from(jobs("train", dataset, fold, model, seed), "run") | rows


def _runs_and_tests(jobs: Jobs, dataset: str, model: str, *more: str) -> dict[str, Input]:
    runs = _from(jobs.each("train", dataset=dataset, model=model), "run", *more)
    return runs | _from(jobs.each("fold", dataset=dataset), "test_rows")
