"""The section on noise models: who is ahead on each device, and what training under it gains."""

from collections.abc import Iterator

from qverdict.compare.wording import sentence
from qverdict.config.settings import Study
from qverdict.report import tables
from qverdict.report.charts import Chart
from qverdict.report.data import ReportData, grouped
from qverdict.report.figures.scores import forests
from qverdict.report.formats import number, true_minus
from qverdict.storage.records import Row

_MOST_SENTENCES = 12


def _rows(data: ReportData) -> list[Row]:
    rows = data.paired("noise_models") if data.study.noise_models else []
    return [row for row in rows if data.shows(row["dataset"], row["against"])]


def _is_gain(study: Study, row: Row) -> bool:
    """Trained under noise against trained clean, on the device that the first trained under."""
    is_pair = study.trained_clean.get(row["model"]) == row["against"]
    return is_pair and dict(study.models[row["model"]])["train_noise"] == row["noise_model"]


def gains(data: ReportData) -> Iterator[str]:
    study = data.study
    own = [row for row in _rows(data) if _is_gain(study, row)]
    for (model, device), rows in grouped(own, "model", "noise_model").items():
        found = (
            f"On {row['dataset']}, {number(row['model_score'])} against "
            f"{number(row['against_score'])}. {sentence(row, study.equivalence_margin)}"
            for row in rows[:_MOST_SENTENCES]
        )
        asked = f"Does {model} gain from training under {device}, over {rows[0]['against']}?"
        yield true_minus(" ".join([asked, "Both are scored on that device.", *found]))


def differences(data: ReportData) -> Iterator[Chart]:
    rows = [
        row
        | {"pair": (row["model"], f"{row['against']}, on {row['noise_model']}")}
        | {"matched": row["matched"] or _is_gain(data.study, row)}  # These panels come first.
        for row in sorted(_rows(data), key=lambda row: not _is_gain(data.study, row))
    ]
    return forests("noise_models", data, rows, f"test {data.label()}")


def scores(data: ReportData) -> Iterator[tables.Table]:
    caption = "Quantum models run on the device, and classical ones exactly."
    if data.study.validation_folds:
        caption += (
            " Noise shrinks and shifts a model's outputs, so its decision rule, or a regression's "
            "scale, is set again on validation rows run on that device. In brackets is the score "
            "without that."
        )

    def both(key: str) -> tables.Cell:
        def cell(row: Row) -> str:
            score, kept = number(row[key]), number(row[f"{key}_rule_kept"])
            return score + f" ({kept})" * (kept != score)

        return cell

    first = {**tables.PAIR, "first": both("model_score"), "second": both("against_score")}
    headed = [
        row | {"dataset": f"{row['dataset']}, on {row['noise_model']}"} for row in _rows(data)
    ]
    brief = [{key: row[key] for key in row if key not in ("standard_error", "p")} for row in headed]
    return tables.judged("noise_models", caption, data, brief, first, None)
