"""Who is ahead: differences, the folds behind them, and ranks across datasets."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from qverdict.config.settings import Study
from qverdict.report.charts import WIDTH, Chart, Panel, grid_panel, limits, row_panel
from qverdict.report.data import ReportData, columns_of, grouped, outcome
from qverdict.report.formats import MINUS, known, listed, number, p_is
from qverdict.report.names import stream_label
from qverdict.report.style import COLOURS, INK, MUTED, Style, shortened, width_of
from qverdict.storage.records import Row

_AHEAD, _BEHIND, _OPEN = Style(COLOURS[0], "^"), Style(COLOURS[1], "v"), Style(MUTED, hollow=True)
_OUTCOMES = {
    "yes": _AHEAD,
    "no": Style(COLOURS[1], "s"),
    "open": _OPEN,
    "better": _AHEAD,
    "worse": _BEHIND,
    "equivalent": Style(COLOURS[2], "s"),
    "inconclusive": _OPEN,
}
_BAND = "#aadfd0"
_ENDS = ("ci_low", "difference", "ci_high")


def differences(data: ReportData) -> Iterator[Chart]:
    return forests("differences", data, data.comparisons, f"test {data.label()}")


def stream_differences(data: ReportData) -> Iterator[Chart]:
    if rows := data.stream_comparisons:
        yield from forests("stream_differences", data, rows, stream_label(rows[0]["metric"]))


def forests(name: str, data: ReportData, rows: Sequence[Row], score: str) -> Iterator[Chart]:
    if not (judged := [row for row in rows if known(row["difference"])]):
        return
    margin, label = data.study.equivalence_margin, f"difference in {score}"
    pairs = grouped(sorted(rows, key=lambda row: not row["matched"]), "pair")
    yield Chart(
        name,
        f"The {label}, with its {data.level} interval. Right of the line, the first model is "
        f"ahead. The shaded band is the equivalence margin, ±{margin:g}. The tests are adjusted "
        "for the number of datasets and the intervals are not, so an interval can miss zero or "
        "the margin and still settle nothing. Scales differ.",
        [
            _forest(f"{a} {MINUS} {b}", label, _by_dataset(data, each), _span(each, margin), margin)
            for (a, b), each in pairs.items()
        ],
        _legend(judged, margin, roomy=len(pairs) > 1),
    )


def _span(rows: Sequence[Row], margin: float) -> tuple[float, float]:
    return limits([-margin, margin, *columns_of(rows, *_ENDS).flat])


def _by_dataset(data: ReportData, rows: Sequence[Row]) -> dict[str, Row]:
    return {r["dataset"] + " (synthetic)" * (r["dataset"] in data.synthetic): r for r in rows}


def _legend(rows: Sequence[Row], margin: float, roomy: bool) -> dict[str, Style]:
    meanings = (
        {"yes": "yes, a gain", "no": f"no, a gain of {margin:g} is ruled out"} if roomy else {}
    )
    found = set(map(outcome, rows))
    keys = {meanings.get(word, word): style for word, style in _OUTCOMES.items() if word in found}
    return keys | {f"within ±{margin:g}": Style(_BAND, "s", "")}


def _forest(
    title: str, label: str, rows: Mapping[str, Row], span: tuple[float, float], margin: float
) -> Panel:
    def draw(ax: Axes) -> None:
        ax.set_xlim(span)
        ax.axvspan(-margin, margin, color=_BAND, alpha=0.5, linewidth=0, zorder=0.2)
        ax.axvline(0, color=INK, linewidth=1)
        for y, (name, row) in enumerate(rows.items()):
            if known(row["difference"]):
                look = _OUTCOMES.get(outcome(row), _OPEN).keywords(7.5)
                ends = np.array([row[end] for end in _ENDS], float)
                ax.plot(ends, [y] * 3, markevery=[1], label=name, **look)
            else:
                ax.text(
                    0.02, y, "failed", color=MUTED, va="center", transform=ax.get_yaxis_transform()
                )

    return row_panel(title, label, list(rows), draw)


def sweeps(data: ReportData) -> Iterator[Chart]:
    margin = data.study.equivalence_margin
    for name, rows in grouped(data.members, "sweep").items():
        members, datasets = data.study.sweeps[name], grouped(rows, "dataset")
        if len(options := list(members[rows[0]["model"]])) == 2:
            caption = (
                f"The test {data.label()} of each member of {name}, above its lead on its own "
                "control. Blue is ahead and red behind; a star marks the best."
            )
            reach = max(2 * margin, *(abs(row["difference"]) for row in rows))
            panels = [_heat(d, each, members, options, reach) for d, each in datasets.items()]
            yield Chart(f"sweep_{name}", caption, panels)
            continue
        caption = (
            f"Each member of {name}, by its {listed(options)}, minus its own control. The "
            f"{data.level} intervals hold for all members at once, and so for the best."
        )
        span, panels = _span(rows, margin), []
        for dataset, each in datasets.items():
            named = {member_label(data.study, row): row for row in each}
            label = f"difference in test {data.label(dataset)}"
            panels.append(_forest(f"{dataset}, by {listed(options)}", label, named, span, margin))
        yield Chart(f"sweep_{name}", caption, panels, _legend(rows, margin, len(panels) > 1))


def member_label(study: Study, row: Row) -> str:
    return ", ".join(map(str, study.sweeps[row["sweep"]][row["model"]].values()))


def _heat(
    title: str, rows: Sequence[Row], members: Mapping[str, Row], options: list[str], reach: float
) -> Panel:
    down, across = (list(dict.fromkeys(str(m[key]) for m in members.values())) for key in options)
    leads, texts = np.full((len(down), len(across)), np.nan), {}
    for row in rows:
        first, second = (str(members[row["model"]][key]) for key in options)
        cell: tuple[int, ...] = down.index(first), across.index(second)
        leads[cell] = row["difference"]
        lead = number(row["difference"], "+.3f") + "*" * bool(row["best"])
        texts[cell] = f"{number(row['score'])}\n{lead}"
    names = [f"{options[0]} {value}" for value in down]
    return grid_panel(title, options[1], across, names, leads, texts, "RdBu", (-reach, reach))


def folds(data: ReportData) -> Iterator[Chart]:
    if datasets := grouped(data.finished.values(), "dataset"):
        seeds = ", averaged over its seeds" * (data.study.n_seeds > 1)
        caption = f"Test {data.label()} of each fold{seeds}. The bar is the mean. Scales differ."
        yield Chart("folds", caption, [_strips(data, name) for name in datasets])


def _strips(data: ReportData, dataset: str) -> Panel:
    models = {m: data.fold_scores[d, m] for d, m in data.finished if d == dataset}

    def draw(ax: Axes) -> None:
        ax.set_xlim(limits(np.concatenate(list(models.values()))))
        for y, (model, scores) in enumerate(models.items()):
            # A fold has the same height in every row, which also keeps equal scores apart.
            heights = y + np.linspace(-0.25, 0.25, scores.size) * (scores.size > 1)
            look = data.looks[model]._replace(line="").keywords(4.4 if scores.size <= 20 else 2.8)
            ax.plot(scores, heights, label=model, **look)
        means = [scores.mean() for scores in models.values()]
        ax.plot(means, range(len(models)), "|", color=INK, ms=20, mew=2, label="mean")

    return row_panel(dataset, f"test {data.label(dataset)}", list(models), draw, 26)


def ranks(data: ReportData) -> Iterator[Chart]:
    if data.study.sweeps or not (test := data.recorded("cross_dataset").get("friedman")):
        return
    found = known(p := test["iman_davenport_p"]) and p < test["alpha"]
    yield Chart(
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
    side, last = min(max(map(width_of, names)), 110) + 16, max(count, 1 + critical)
    width, first_row = max(WIDTH, 2 * side + 180), 18 + 7 * len(bars)
    point = (last - 1) / (width - 2 * side)

    def draw(ax: Axes) -> None:
        # Heights are in points, down from the scale.
        ax.set_axis_off()
        ax.set(xlim=(1 - side * point, last + side * point), ylim=(first_row + 26 * half, -52))
        ax.plot([1, 1, 1 + critical, 1 + critical], [-28, -32, -32, -28], color=MUTED, lw=1)
        ax.text(1 + critical / 2, -37, "CD", color=MUTED, ha="center")
        ax.plot([1, count], [0, 0], color=INK, lw=1)
        for tick in range(1, count + 1, 1 + count // 13):
            ax.plot([tick, tick], [0, -5], color=INK, lw=1)
            ax.text(tick, -9, str(tick), ha="center")
        for at, name in enumerate(names):
            rank, y = average[name], first_row + 26 * min(at, count - 1 - at)
            start, step, align = (1, -point, "right") if at < half else (last, point, "left")
            ax.plot([rank, rank, start + 8 * step], [0, y, y], color=MUTED, lw=1)
            ax.text(start + 12 * step, y + 4, shortened(name, side - 15), ha=align)
            ax.text(start + 12 * step, y + 15, f"{rank:.2f}", ha=align, color=MUTED, size=9)
        ax.plot(list(average.values()), [0] * count, "o", color=INK, ms=5)
        for at, ends in enumerate(bars):
            ax.plot(ends, [10 + 7 * at] * 2, color=COLOURS[0], lw=3.5)

    return Panel("critical-difference diagram", draw, 52 + first_row + 26 * half, width)
