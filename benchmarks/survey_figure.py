"""The README's figure: `python -m benchmarks.survey_figure`, after running config/survey.yaml."""

import sys

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qverdict import load_results
from qverdict.report.style import COLOURS, INK, MUTED, Style, house_style

LOOKS = {
    "yes": Style(COLOURS[0], "^"),
    "no": Style(COLOURS[1], "s"),
    "open": Style(MUTED, hollow=True),
}
MEANINGS = "yes, a gain", "no, a gain of 0.05 is ruled out", "open"
TITLES = {"hybrid": "hybrid less its control", "kernel": "kernel less its RBF control"}


def draw(ax, rows, means):
    ax.axvspan(-0.05, 0.05, color="#aadfd0", alpha=0.5, linewidth=0)
    ax.axvline(0, color=INK, linewidth=1)
    for y, row in enumerate([*rows.values(), *means.values()]):
        ends = [row[end] for end in ("ci_low", "difference", "ci_high")]
        ax.plot(ends, [y] * 3, markevery=[1], **LOOKS[row["answer"]].keywords(5.5))
    ax.axhline(len(rows) - 0.5, color=MUTED, linewidth=0.6)
    ax.set_yticks(range(len(rows) + len(means)), [*rows, *means], size=9)
    ax.set(ylim=(len(rows) + len(means) - 0.3, -0.7), xlim=(-0.25, 0.25))
    ax.set_xlabel("difference in test MCC or R², with its 90% interval", size=9)
    ax.tick_params(left=False, labelsize=9)


if __name__ == "__main__":
    results = load_results(sys.argv[1] if sys.argv[1:] else "results/survey")
    controls, table = results.study.controls, results.comparisons
    with house_style():
        figure = Figure((9, 6.8))
        figure.subplots_adjust(0.21, 0.07, 0.99, 0.91, wspace=0.08)
        for ax, model in zip(figure.subplots(1, 2, sharey=True), TITLES, strict=True):
            matched = table[(table["model"] == model) & (table["against"] == controls[model])]
            means = {
                f"mean of {len(row['datasets'])}, {row['metric'].upper()}": row
                for row in results.record["cross_dataset"]["answers"]
                if (row["model"], row["against"]) == (model, controls[model])
            }
            draw(ax, matched.set_index("dataset").to_dict("index"), means)
            ax.set_title(TITLES[model], size=11, weight="bold")
        keys = [Line2D([], [], **look.keywords()) for look in LOOKS.values()]
        figure.legend(keys, MEANINGS, loc="upper center", ncols=3, frameon=False, fontsize=9)
        figure.savefig("docs/images/survey.png", dpi=110)
