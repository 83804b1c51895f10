"""What a report calls things, and its files. A dry run asks, so nothing heavy is imported."""

from qverdict.config.settings import Study

_LABELS = {"mcc": "MCC", "roc_auc": "ROC AUC", "f1": "F1", "r2": "R²"}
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


def label_of(metric: str) -> str:
    return _LABELS.get(metric, metric.replace("_", " "))


def noise_in_words(study: Study) -> str:
    everywhere = study.noise_position == "all"
    where = "after every gate" if everywhere else "once on each qubit, at the end"
    return f"{study.noise_channel.replace('_', ' ')} noise {where}"


def planned_figures(study: Study) -> list[str]:
    """The figures that the study has once all its jobs have finished."""
    hybrids, models = study.controls, study.models.values()
    wanted = {
        "differences": hybrids,
        "folds": True,
        "critical_difference": len(study.datasets) > 1 and len(models) > 2,
        "noise": hybrids and study.noise_levels,
        "shots": hybrids and study.shots,
        "learning_curves": hybrids and getattr(study, "train_sizes", None),
        "reliability_platt reliability_raw": True,
        "shifts shifts_brier": study.shifts,
        "learning learning_loss": any(model.trained_by_gradient for model in models),
        " ".join(f"circuit_{name}" for name in hybrids): True,
    }
    names = " ".join(names for names, due in wanted.items() if due and study.datasets).split()
    metrics = STREAM_METRICS[study.streams.task] if study.streams else {}
    names += ["stream_differences"] * bool(study.streams and study.streams.pairs)
    return names + [f"stream_{metric}" for metric in metrics]


def planned_files(study: Study) -> list[str]:
    """The paths, under `output_dir`, of all that `report_files` gives for this study."""
    figures = [f"figures/{name}.pdf" for name in planned_figures(study)]
    return [
        "report.html",
        *["summary.tex"] * bool(study.datasets),
        "figures/captions.txt",
        *figures,
    ]
