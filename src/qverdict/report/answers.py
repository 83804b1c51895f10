"""The answers that open the report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from qverdict.compare.surrogates import meets_its_surrogate
from qverdict.compare.wording import sentence
from qverdict.errors import counted
from qverdict.report.data import ReportData, grouped, outcome
from qverdict.report.formats import interval, known, listed, number, p_is, p_value, true_minus
from qverdict.storage.records import Row

_ORDER = ("yes", "no", "better", "worse", "equivalent", "open", "inconclusive", "failed")


class Line(NamedTuple):
    dataset: str
    outcome: str
    reason: str
    advice: str | None
    mark: str | None


@dataclass
class Answer:
    """One model against one other."""

    pair: str
    headline: str
    notes: list[str]
    lines: list[Line]
    leads: bool


def answers(data: ReportData) -> Iterator[Answer]:
    """Those against matched controls and surrogates lead, or all if there is no matched pair."""
    across = grouped(data.recorded("cross_dataset").get("answers", []), "model", "against")
    for noun, rows in (("dataset", data.comparisons), ("stream", data.stream_comparisons)):
        for (model, against), each in grouped(rows, "pair").items():
            matched, tables = each[0]["matched"], noun == "dataset"
            pair = f"{model} against {_as_control(model, against) if matched else against}"
            lines = [_line(data, row, tables) for row in each]
            if len(each) == 1 and "answer" in each[0]:
                only = lines.pop()
                pair += f", on {only.dataset}" + f" ({only.mark})" * bool(only.mark)
                statements = [sentence(each[0], data.study.equivalence_margin), only.advice]
            else:
                pair += ", on streams" * (not tables)
                overall = across.get((model, against), []) if tables else []
                pair += "".join(f", on average over {_among(row, each)}" for row in overall)
                statements = [*(row["sentence"] for row in overall), _tally(each, noun)]
            statements += _by_ranks(data, model) if matched and tables else ()
            headline, *notes = map(true_minus, filter(None, statements))
            leads = matched or not any(row["matched"] for row in rows)
            names = each[0]["model"], each[0]["against"]
            leads |= tables and meets_its_surrogate(data.study, *names)
            yield Answer(pair, headline, notes, lines, leads)


def _as_control(hybrid: str, name: str) -> str:
    obvious = name in ("control", "its control", f"{hybrid}_control")
    return "its matched classical control" + f" ({name})" * (not obvious)


def _among(overall: Row, rows: Sequence[Row]) -> str:
    left_out = [row["dataset"] for row in rows if row["dataset"] not in overall["datasets"]]
    rest = f" (without {listed(left_out)})" if 0 < len(left_out) < 4 else ""
    return counted(len(overall["datasets"]), "dataset") + rest


def _line(data: ReportData, row: Row, of_table: bool) -> Line:
    if "answer" in row or not known(row["verdict"]):
        reason = sentence(row, data.study.equivalence_margin).partition(": ")[2]
    else:
        reason = f"{number(row['difference'], '+.3f')} ({interval(row['ci_low'], row['ci_high'])})"
    advice = row["advice"] if known(row.get("advice")) else None
    if of_table and outcome(row) == "no":
        # The best member's no does not speak for the others.
        own = grouped(data.members, "dataset", "model").get((row["dataset"], row["model"]), [])
        sweeps = grouped(data.members, "dataset", "sweep")
        if n := sum(outcome(m) == "open" for r in own for m in sweeps[r["dataset"], r["sweep"]]):
            advice = f"For {counted(n, 'other member')} it is open." * row["matched"] or None
    marks = ["synthetic positive control"] * (of_table and row["dataset"] in data.synthetic)
    marks += [row["model"]] * (row["model"] != row["pair"][0])
    return Line(row["dataset"], outcome(row), true_minus(reason), advice, ", ".join(marks) or None)


def _tally(rows: Sequence[Row], noun: str) -> str:
    counts = Counter(map(outcome, rows))
    parts = listed(f"{word} on {counts[word]}" for word in _ORDER if counts[word])
    return f"{parts.capitalize()} of {counted(len(rows), noun)}."


def _by_ranks(data: ReportData, hybrid: str) -> Iterator[str]:
    test = data.recorded("cross_dataset").get("hybrids", {}).get(hybrid)
    if test and test["n_pairs"] and test["wilcoxon_min_p"] < data.study.alpha:
        ahead = "the quantum model" if test["rank_biserial"] > 0 else "the control"
        found, least = test["wilcoxon_p"] < data.study.alpha, test["wilcoxon_min_p"]
        who = ahead if found else "neither"
        floor = f"; the smallest possible is {p_value(least)}" * (least >= 0.001)
        yield (
            f"By Wilcoxon's test over {test['n_datasets']} datasets, "
            f"{who} is reliably ahead ({p_is(test['wilcoxon_p'])}{floor})."
        )
