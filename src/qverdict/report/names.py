"""Which files a study's report has. A dry run asks, so nothing heavy is imported here."""

from qverdict.config.settings import Study

# The first of each task is the one that ranks the models.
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


def planned_figures(study: Study) -> list[str]:
    """The figures that the study has once all its jobs have finished."""
    hybrids, models = study.controls, study.models.values()
    wanted = {
        "differences": hybrids,
        "folds": True,
        "critical_difference": len(study.datasets) > 1 and len(models) > 2,
        "noise": hybrids and study.noise_levels,
        "shots": hybrids and study.shots,
        "reliability_platt reliability_raw": True,
        "shifts shifts_brier": study.shifts,
        "learning learning_loss": any(model.trained_by_gradient for model in models),
        " ".join(f"circuit_{name}" for name in hybrids): True,
    }
    names = " ".join(names for names, due in wanted.items() if due and study.datasets).split()
    metrics = STREAM_METRICS[study.streams.task] if study.streams else {}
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
