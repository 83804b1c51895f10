"""What a report calls things, and its files. A dry run asks, so nothing heavy is imported."""

from collections.abc import Mapping

from qverdict.config.diagnosed import circuits_of
from qverdict.config.models import QuantumOptions
from qverdict.config.settings import Study

CURVE_FOLDS = 10
"""Curves by epoch rest on the first seed of this many folds."""
STREAM_METRICS = {
    "classification": {
        "accuracy": "accuracy",
        "f1": "macro F1",
        "mcc": "MCC",
        "kappa": "kappa",
        "kappa_temporal": "temporal kappa",
    },
    "regression": {"r2": "R²", "mae": "MAE", "rmse": "RMSE"},
}


def stream_label(metric: str) -> str:
    return (STREAM_METRICS["classification"] | STREAM_METRICS["regression"]).get(metric, metric)


def noise_in_words(study: Study) -> str:
    everywhere = study.noise_position == "all"
    where = "after every gate" if everywhere else "once on each qubit, at the end"
    return f"{study.noise_channel.replace('_', ' ')} noise {where}"


def with_circuits(study: Study) -> list[str]:
    """The hybrids whose circuits are drawn: of a sweep, only the last."""
    skipped = {name for members in study.sweeps.values() for name in list(members)[:-1]}
    hybrids = (name for name, model in study.models.items() if isinstance(model, QuantumOptions))
    return [name for name in hybrids if name not in skipped]


def planned_figures(study: Study, tasks: Mapping[str, str] | None = None) -> list[str]:
    """The figures of the finished study. `tasks` has each dataset's, which is binary by default."""
    hybrids, models, sweeps = study.controls, study.models.values(), study.sweeps
    kinds = {(tasks or {}).get(name, "binary") for name in study.datasets}
    classes = kinds - {"regression"}
    wanted = {
        "differences": study.pairs,
        "gradient_variance light_cones": circuits_of(study),
        " ".join(f"sweep_{name}" for name in sweeps): True,
        "folds": True,
        "roc precision_recall confusion": classes,
        "residuals": "regression" in kinds,
        "critical_difference": len(study.datasets) > 1 and len(models) > 2 and not sweeps,
        "noise": hybrids and study.noise_levels,
        "shots": hybrids and study.shots,
        "noise_models": study.noise_models and study.device_pairs,
        "learning_curves": study.pairs and study.train_sizes,
        "reliability_platt reliability_raw": classes,
        "shifts": study.shifts,
        "shifts_brier": study.shifts and classes,
        "learning learning_loss": any(study.recipe(name).training for name in study.models),
        " ".join(f"circuit_{name}" for name in with_circuits(study)): True,
    }
    names = " ".join(names for names, due in wanted.items() if due and study.datasets).split()
    metrics = STREAM_METRICS[study.streams.task] if study.streams else {}
    names += ["stream_differences"] * bool(study.streams and study.streams.pairs)
    return names + [f"stream_{metric}" for metric in metrics]


def planned_files(study: Study, tasks: Mapping[str, str] | None = None) -> list[str]:
    """The paths, under `output_dir`, of all that `report_files` gives for this study."""
    figures = [f"figures/{name}.pdf" for name in planned_figures(study, tasks)]
    tables = ["summary.tex", "metrics.tex"] if study.datasets else []
    return ["report.html", *tables, "figures/captions.txt", *figures]
