"""Who is ahead: differences, the folds behind them, and ranks across datasets."""

from collections.abc import Iterator, Sequence

from qverdict.report.data import ReportData, Row, grouped
from qverdict.report.drawing.axes import Axis, Rows
from qverdict.report.drawing.marks import (
    COLOURS,
    INK,
    MUTED,
    WIDTH,
    Area,
    Dots,
    Figure,
    Line,
    Panel,
    Style,
    Text,
    box,
    styles,
)
from qverdict.report.drawing.text import shortened, width_of
from qverdict.report.formats import known, p_is

VERDICTS = {
    "better": Style(COLOURS[0], "up"),
    "worse": Style(COLOURS[1], "down"),
    "equivalent": Style(COLOURS[2], "square"),
    "inconclusive": Style(MUTED, "circle", hollow=True),
}
_BAND = "#aadfd0"
_ENDS = ("ci_low", "difference", "ci_high")


def differences(data: ReportData) -> Iterator[Figure]:
    study, judged = data.study, [row for row in data.comparisons if row["verdict"]]
    if not judged:
        return
    matched_first = sorted(
        data.comparisons, key=lambda row: study.controls[row["model"]] != row["against"]
    )
    margin, pairs = study.equivalence_margin, grouped(matched_first, "model", "against")
    ends = [row[end] for row in judged for end in _ENDS if known(row[end])]
    axis = Axis.around("difference in test MCC", [*ends, -margin, margin])
    yield Figure(
        "differences",
        f"Mean difference in test MCC, with its {1 - 2 * study.alpha:.0%} interval. Right of the "
        f"line, the hybrid is ahead. The shaded band is the equivalence margin, ±{margin:g}. "
        f"A verdict is stricter than the interval (two-sided at alpha {study.alpha:g}, adjusted "
        "for the number of datasets), so an interval can miss zero and still be inconclusive.",
        [_forest(f"{a} \N{MINUS SIGN} {b}", rows, axis, margin) for (a, b), rows in pairs.items()],
        {word: VERDICTS[word] for word in VERDICTS if word in grouped(judged, "verdict")}
        | {f"within ±{margin:g}": Style(_BAND, "square", None)},
    )


def _forest(title: str, rows: Sequence[Row], axis: Axis, margin: float) -> Panel:
    chart = Rows(title, axis, [row["dataset"] for row in rows])
    band = box(chart.x(-margin), chart.top, chart.x(margin), chart.bottom)
    chart.marks.insert(0, Area(band, _BAND, 0.5))
    chart.rule(0, INK)
    for row, y in zip(rows, chart.middles, strict=True):
        if row["verdict"]:
            ends = [(chart.x(row[end]), y) for end in _ENDS if known(row[end])]
            chart.add(*VERDICTS[row["verdict"]].marks(ends, [(chart.x(row["difference"]), y)], 4))
        else:
            chart.add(Text(chart.left + 4, y, "failed", "start", MUTED))
    return chart


def folds(data: ReportData) -> Iterator[Figure]:
    looks = styles(list(data.study.models))
    panels: list[Panel] = []
    for dataset, rows in grouped(data.finished.values(), "dataset").items():
        axis = Axis.around("test MCC", (mcc for row in rows for mcc in row["fold_mcc"]))
        panels.append(chart := Rows(dataset, axis, [row["model"] for row in rows], 26))
        for row, y in zip(rows, chart.middles, strict=True):
            last, mean = len(row["fold_mcc"]) - 1, chart.x(row["mcc_mean"])
            # A fold has the same height in every row, which also keeps equal scores apart.
            dots = [
                (chart.x(mcc), y - 6 + 12 * at / last) for at, mcc in enumerate(row["fold_mcc"])
            ]
            chart.add(*looks[row["model"]].marks([], dots, 2.3 if last < 20 else 1.4))
            chart.add(Line([(mean, y - 10), (mean, y + 10)], INK, 2))
    if panels:
        seeds = ", averaged over its seeds" * (data.study.n_seeds > 1)
        caption = f"Test MCC of each fold{seeds}. The bar is the mean. Scales differ by dataset."
        yield Figure("folds", caption, panels)


def ranks(data: ReportData) -> Iterator[Figure]:
    if not (test := data.recorded("cross_dataset").get("friedman")):
        return
    found = known(p := test["iman_davenport_p"]) and p < test["alpha"]
    yield Figure(
        "critical_difference",
        f"Average rank over {len(test['datasets'])} datasets; 1 is best. Models joined by a bar "
        f"are closer than Nemenyi's critical difference (CD) of {test['critical_difference']:.2f} "
        f"at alpha {test['alpha']:g}. The Friedman test, in Iman and Davenport's form, "
        f"{'finds' if found else 'does not find'} that ranks differ ({p_is(p)}).",
        [_rank_diagram(test["average_ranks"], test["critical_difference"])],
    )


def cliques(ordered: Sequence[float], critical: float) -> list[tuple[float, float]]:
    """The ends of each longest run of ranks that the test cannot tell apart."""
    found, reached = [], 0
    for first, low in enumerate(ordered):
        last = max(at for at, rank in enumerate(ordered) if rank - low < critical)
        if last > max(first, reached):
            found.append((low, ordered[last]))
            reached = last
    return found


def _rank_diagram(average: dict[str, float], critical: float) -> Panel:
    """Demšar's diagram: better models hang to the left of the scale, the others to its right."""
    names, count = sorted(average, key=lambda name: average[name]), len(average)
    bars, half = cliques(sorted(average.values()), critical), (count + 1) // 2
    side = min(max(map(width_of, names)), 110) + 16
    width = max(WIDTH, 2 * side + 180)
    x = Axis("", 1, max(count, 1 + critical), {}).between(side, width - side)
    scale, first_row = 52, 70 + 7 * len(bars)
    panel = Panel("critical-difference diagram", first_row + 26 * half, width)
    left, right = x(1), x(1 + critical)
    panel.add(Line([(left, 24), (left, 20), (right, 20), (right, 24)], MUTED))
    panel.add(Text((left + right) / 2, 11, "CD", colour=MUTED))
    panel.add(Line([(x(1), scale), (x(count), scale)]))
    for rank in range(1, count + 1, 1 + count // 13):
        panel.add(Line([(x(rank), scale), (x(rank), scale - 5)]), Text(x(rank), 39, str(rank)))
    for at, name in enumerate(names):
        place, y = x(average[name]), first_row + 26 * min(at, count - 1 - at)
        edge, gap = (side - 8, -4) if at < half else (width - side + 8, 4)
        label = Text(edge + gap, y, shortened(name, side - 15), "end" if at < half else "start")
        panel.add(Line([(place, scale), (place, y), (edge, y)], MUTED), Dots([(place, scale)]))
        panel.add(
            label, label._replace(y=y + 12, text=f"{average[name]:.2f}", colour=MUTED, size=9)
        )
    for at, (low, high) in enumerate(bars):
        y = scale + 10 + 7 * at
        panel.add(Line([(x(low) - 3, y), (x(high) + 3, y)], COLOURS[0], 3.5))
    return panel
