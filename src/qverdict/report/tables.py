"""The report's tables, as text that is ready to show."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from statistics import fmean

import numpy as np

from qverdict.report.data import ReportData, grouped
from qverdict.report.figures.reliability import calibrator
from qverdict.report.figures.scores import member_label
from qverdict.report.formats import NOTHING, interval, known, number, p_value, spread, whole
from qverdict.report.names import STREAM_METRICS
from qverdict.storage.records import Row

Cell = Callable[[Row], str]
Columns = Mapping[str, Cell]

_METRICS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "mcc": "MCC",
    "roc_auc": "ROC AUC",
    "average_precision": "AP",
    "r2": "R2",
    "rmse": "RMSE",
    "mae": "MAE",
}
_WILCOXON = (
    "Folds share training rows, so the Wilcoxon test over folds overstates the evidence; it is "
    "given for comparison."
)


@dataclass
class Table:
    name: str
    caption: str
    headings: list[str]
    groups: dict[str, list[list[str]]]
    """The rows of each dataset. The first cell of a row names it."""
    folded: str | None = None
    """A heading under which the page keeps the table until it is asked for."""

    @property
    def n_rows(self) -> int:
        return sum(map(len, self.groups.values()))


def _table(
    name: str, caption: str, rows: Iterable[Row], columns: Columns, folded: str | None = None
) -> Iterator[Table]:
    groups = {
        dataset: [[cell(row) for cell in columns.values()] for row in each]
        for dataset, each in grouped(rows, "dataset").items()
    }
    if groups:
        yield Table(name, caption, list(columns), groups, folded)


def _of(key: str, style: str = ".3f") -> Cell:
    return lambda row: number(row.get(key), style)


def _with_interval(key: str, style: str = ".3f") -> Cell:
    return lambda row: (
        f"{number(row[key], style)} ({interval(row[f'{key}_low'], row[f'{key}_high'], style)})"
    )


_MODEL: Columns = {"model": lambda row: row["model"]}
PAIR: Columns = {"models": lambda row: f"{row['model']} \N{MINUS SIGN} {row['against']}"}


def _word(key: str) -> Cell:
    return lambda row: row[key] if known(row[key]) else "ERROR"


def _p(key: str) -> Cell:
    return lambda row: p_value(row[key])


def _means(data: ReportData, names: Iterable[str]) -> Columns:
    """Of those metrics that some dataset has."""
    rows = data.finished.values()
    return {
        _METRICS[name]: _of(f"{name}_mean", "#.4g" if name in ("rmse", "mae") else ".3f")
        for name in names
        if any(known(row.get(f"{name}_mean")) for row in rows)
    }


def summary(data: ReportData) -> Iterator[Table]:
    matched = {(row["dataset"], row["model"]): row for row in data.comparisons if row["matched"]}
    blank = {"answer": "", "verdict": ""}
    cells = {(row["dataset"], row["model"]): row for row in data.summary}
    rows = [row | matched.get(cell, blank) for cell, row in cells.items() if data.shows(*cell)]

    def score(row: Row) -> str:
        if (folds := data.fold_scores.get((row["dataset"], row["model"]))) is None:
            return "ERROR"
        return spread(folds.mean(), folds.std(ddof=1) if folds.size > 1 else None)

    leading = set(map(data.metric, data.study.datasets))
    others = (n for n in ("mcc", "roc_auc", "average_precision", "rmse", "mae") if n not in leading)
    columns: Columns = {
        **_MODEL,
        data.label(): score,
        **{key: _word(key) for key in blank if any(key in row for row in matched.values())},
        **_means(data, others),
        "parameters": _of("n_parameters", ",.0f"),
        "live": _of("n_live_parameters", ",.0f"),
    }
    pooled = " A difference that pools the folds need not be that of these means."
    caption = (
        f"Mean test scores over {data.folds}, the first ± its standard deviation."
        + " AP is average precision." * ("AP" in columns)
        + " Live parameters are those that can move the output."
        + " A quantum model is judged against its matched control." * bool(matched)
        + pooled * bool(matched and data.study.protocol == "fair")
    )
    return _table("summary", caption, rows, columns)


def metrics(data: ReportData) -> Iterator[Table]:
    caption = f"Mean test scores over {data.folds}."
    if "multiclass" in data.tasks:
        caption += " With more than two classes, AUC, AP, F1 and the two rates are macro averages."
    columns = {**_MODEL, **_means(data, _METRICS)}
    return _table("metrics", caption, data.finished.values(), columns, "Every metric")


def sweeps(data: ReportData) -> Iterator[Table]:
    def member(row: Row) -> str:
        return member_label(data.study, row) + " *" * bool(row["best"])

    for name, rows in grouped(data.members, "sweep").items():
        options = ", ".join(data.study.sweeps[name][rows[0]["model"]])
        first = {options: member, "score": _of("score"), "control": _of("control_score")}
        caption = (
            f"Each member of {name} against its own control. The intervals hold for all members "
            "at once, and Holm's correction counts them all. A star marks the best."
        )
        yield from judged(f"sweep_{name}", caption, data, rows, first, None)


def judged(
    name: str,
    caption: str,
    data: ReportData,
    rows: Sequence[Row],
    first: Columns,
    folded: str | None,
) -> Iterator[Table]:
    """Of any comparisons, with those of the columns that they have."""
    every = {
        "answer": ("answer", _word("answer")),
        "difference": ("difference", _of("difference", "+.3f")),
        "ci_low": (f"{data.level} interval", lambda row: interval(row["ci_low"], row["ci_high"])),
        "verdict": ("verdict", _word("verdict")),
        "standard_error": ("standard error", _of("standard_error")),
        "p": ("p", _p("p")),
        "p_holm": ("Holm p", _p("p_holm")),
        "p_corrected_t": ("corrected t p", _p("p_corrected_t")),
        "wilcoxon_p_holm": ("Wilcoxon Holm p", _p("wilcoxon_p_holm")),
        "hybrid_mcc_mean": ("quantum MCC", _of("hybrid_mcc_mean")),
        "control_mcc_mean": ("control MCC", _of("control_mcc_mean")),
        "p_hybrid_better": ("Wilcoxon p", _p("p_hybrid_better")),
    }
    columns = dict(column for key, column in every.items() if any(known(r.get(key)) for r in rows))
    return _table(name, caption, rows, {**first, **columns}, folded)


def comparisons(data: ReportData) -> Iterator[Table]:
    ranked = {cell: row["wilcoxon_p_holm"] for cell, row in data.finished.items()}
    rows = [
        r | {"wilcoxon_p_holm": ranked.get((r["dataset"], r["model"])) if r["matched"] else None}
        for r in data.comparisons
    ]
    caption = f"Verdicts rest on the Holm-adjusted p. {_WILCOXON}"
    return judged("comparisons", caption, data, rows, PAIR, "Every comparison")


def stream_comparisons(data: ReportData) -> Iterator[Table]:
    caption, rows = "Verdicts rest on the Holm-adjusted p.", data.stream_comparisons
    return judged("stream_comparisons", caption, data, rows, PAIR, "Every comparison")


def noise(data: ReportData) -> Iterator[Table]:
    rows = data.rows("noise") if data.study.noise_levels else []
    caption = f"The noisy model minus its noise-free control. {_WILCOXON}"
    first = {**_MODEL, "noise level": _of("noise_level", "g")}
    return judged("noise", caption, data, rows, first, "Every noise level")


def shots(data: ReportData) -> Iterator[Table]:
    rows = data.rows("shots") if data.study.shots else []
    caption = f"The model with this many shots minus its control. {_WILCOXON}"
    first = {**_MODEL, "shots": _of("shots", ",.0f")}
    return judged("shots", caption, data, rows, first, "Every number of shots")


def learning_curves(data: ReportData) -> Iterator[Table]:
    caption = f"Differences in test {data.label()}, by the number of training rows."
    first, rows = {**PAIR, "rows": _of("train_size", ",.0f")}, data.rows("learning_curves")
    return judged("learning_curves", caption, data, rows, first, "Every size")


def calibration(data: ReportData) -> Iterator[Table]:
    rows = [
        {row["method"]: row["brier"] for row in each}
        | grouped(each, "method")[calibrator(data, d)][0]
        for (d, _), each in grouped(data.rows("calibration"), "dataset", "model").items()
    ]
    caveat = (
        "Intervals are 95% bootstrap ones over test rows, and leave out the variance of training."
    )
    columns: Columns = {
        **_MODEL,
        "Brier, calibrated": _with_interval("brier", ".4f"),
        "temperature": _of("temperature", ".4f"),
        "raw": _of("raw", ".4f"),
        "base rate": _of("base_rate", ".4f"),
        "NLL, calibrated": _of("nll"),
        "ECE, calibrated": _of("ece"),
    }
    caption = (
        "Calibrated is by Platt scaling, or by temperature for more than two classes. Beside it "
        "are the Brier scores after temperature scaling, as trained, and of always predicting the "
        f"base rate. Lower is better. {caveat}"
    )
    yield from _table("calibration", caption, rows, columns, "Calibration in numbers")
    gaps = [
        row
        for row in data.rows("calibration_differences")
        if row["method"] == calibrator(data, row["dataset"])
    ]
    columns = {
        **PAIR,
        "ROC AUC": _with_interval("roc_auc", "+.3f"),
        "AP": _with_interval("average_precision", "+.3f"),
        "Brier": _with_interval("brier", "+.4f"),
    }
    caption = f"Paired differences after calibration. {caveat}"
    yield from _table(
        "calibration_differences", caption, gaps, columns, "Quantum model minus control"
    )


def constraints(data: ReportData) -> Iterator[Table]:
    columns: Columns = {
        **_MODEL,
        "rows violating": _of("violation_rate", ".1%"),
        "mean size": _of("mean_violation", ".4f"),
        "largest": _of("max_violation", ".4f"),
    }
    caption = "How often test rows break each declared constraint, and by how much probability."
    rows = data.rows("constraints") if data.study.constraints else []
    headed = (row | {"dataset": f"{row['dataset']}: {row['constraint']}"} for row in rows)
    return _table("constraints", caption, headed, columns)


def cost(data: ReportData) -> Iterator[Table]:
    rows = data.rows("cost")
    circuit: Columns = {
        **_MODEL,
        "qubits": _of("n_qubits", ",.0f"),
        "depth": _of("depth", ",.0f"),
        "1-qubit gates": lambda row: _gates(row, "one"),
        "2-qubit gates": lambda row: _gates(row, "two"),
        "circuits on hardware": _of("hardware_executions", ",.0f"),
        "a gradient, by shifts": _of("shift_circuits", ",.0f"),
        "by SPSA": _of("spsa_circuits", ",.0f"),
        "gradient variance": _of("gradient_variance", "#.2g"),
        "entanglement": _of("meyer_wallach", ".2f"),
    }
    caption = (
        "Gates are counted as encoding + trainable part. Circuits on hardware are those that one "
        "training run would take, by its optimizer or for a kernel's Gram matrix, each with all "
        "its shots. Beside them are the circuits for one row's gradient, either way. Gradient "
        "variance is at initialisation. Entanglement is the Meyer-Wallach measure of the trained "
        "states, from 0 to 1."
    )
    yield from _table("circuit_cost", caption, (r for r in rows if known(r["n_qubits"])), circuit)
    times: Columns = {
        **_MODEL,
        "parameters": _of("n_parameters", ",.0f"),
        "live": _of("n_live_parameters", ",.0f"),
        "training, s a run": _of("train_seconds_per_run", ",.2f"),
        "inference, µs a row": lambda row: number(1e6 * row["inference_seconds_per_row"], ",.1f"),
    }
    caption = "Wall time on the machine that ran the study, with other jobs beside it."
    yield from _table("cost", caption, rows, times, "Size and time of every model")


def _gates(row: Row, size: str) -> str:
    return " + ".join(
        whole(row[f"{part}_{size}_qubit_gates"]) for part in ("encoding", "trainable")
    )


def streams(data: ReportData) -> Iterator[Table]:
    if (section := data.study.streams) is None:
        return
    cells = []
    for (dataset, model), runs in grouped(data.stream_runs, "dataset", "framework").items():
        good = [run for run in runs if not known(run["error"])]
        shares = [run["n_scored"] / max(run["n_samples"], 1) for run in good]
        failed = f" + {len(runs) - len(good)} ERROR" * (len(good) < len(runs))
        cells.append(
            {"dataset": dataset, "model": model, "runs": f"{len(good)}{failed}"}
            | {name: _over_runs(good, name) for name in STREAM_METRICS[section.task]}
            | {"scored": number(fmean(shares), ".1%") if good else NOTHING}
        )
    keys = {"model": "model"} | STREAM_METRICS[section.task] | {"scored": "scored", "runs": "runs"}
    columns: Columns = {label: itemgetter(key) for key, label in keys.items()}
    seeds = ", as mean ± standard deviation over seeds" * (len(section.run_seeds) > 1)
    caption = (
        f"Scores over all instances of a run{seeds}. An instance on which a model abstains is not "
        "scored, so compare only models that scored a like share."
    )
    yield from _table("streams", caption, cells, columns)


def _over_runs(runs: Sequence[Row], metric: str) -> str:
    values = [run[metric] for run in runs if known(run[metric])]
    if not values:
        return NOTHING
    return spread(fmean(values), np.std(values, ddof=1) if len(values) > 1 else None)
