"""Figures show the numbers of the tables, in both formats, and leave Matplotlib as it was."""

import math
import shutil
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import matplotlib as mpl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.config.settings import Study
from qverdict.errors import InputError
from qverdict.report.charts import Chart, limits, row_panel
from qverdict.report.data import ReportData
from qverdict.report.figures.learning import median_curves
from qverdict.report.figures.scores import cliques, differences
from qverdict.report.files import plot, report_files
from qverdict.report.names import planned_files
from qverdict.report.rendering import Rendered
from qverdict.report.style import shortened, styles, width_of


def lines(ax):
    return {line.get_label(): line for line in ax.lines}


def bars(ax):
    """The ends of the intervals, from left to right."""
    return [tuple(segment[:, 1]) for segment in ax.collections[-1].get_segments()]


def test_each_difference_is_drawn_with_its_interval_in_the_row_of_its_dataset(made_up):
    (ax,) = plot(made_up(), "differences").axes
    for tick, row in zip(ax.get_yticklabels(), made_up().comparisons, strict=True):
        assert tick.get_text().startswith(name := row["dataset"])
        assert ("synthetic" in tick.get_text()) == (name == "circuit")
        assert lines(ax)[tick.get_text()].get_xydata().tolist() == [
            [row[end], tick.get_position()[1]] for end in ("ci_low", "difference", "ci_high")
        ]


def test_a_sweep_has_the_interval_of_each_level_and_of_the_clean_run(made_up):
    noise, shots = (plot(made_up(), name).axes[0] for name in ("noise", "shots"))
    assert list(lines(noise)["quantum model"].get_ydata()) == pytest.approx([0.7, 0.67, 0.4])
    assert list(lines(noise)["control"].get_ydata()) == pytest.approx([0.5] * 3)
    assert sum(bars(noise), ()) == pytest.approx((0.65, 0.75, 0.62, 0.72, 0.35, 0.45))
    assert sum(bars(shots), ()) == pytest.approx((0.63, 0.73, 0.65, 0.75))
    assert [tick.get_text() for tick in shots.get_xticklabels()] == ["100", "exact"]


def test_a_learning_curve_has_both_models_and_their_interval(made_up):
    ax = plot(made_up(), "learning_curves").axes[0]
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["50", "100", "800"]
    assert [lines(ax)[name].get_ydata()[0] for name in ("hybrid", "control")] == pytest.approx(
        [0.5, 0.4]
    )
    assert bars(ax)[0] == pytest.approx((0.45, 0.55))


def test_an_unknown_figure_is_refused_with_the_nearest_name(made_up):
    with pytest.raises(InputError, match="differences"):
        plot(made_up(), "diferences")


def test_a_study_with_no_results_still_has_every_planned_file():
    study = Study.checked({"streams": {"task": "regression"}})
    assert set(report_files(ReportData(study))) == set(planned_files(study))


def test_planning_the_files_loads_nothing_heavy():
    code = "import sys, qverdict.report.names; assert not {'matplotlib', 'pandas'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_users_settings_reach_a_plot_but_no_file_and_are_left_alone(made_up):
    (chart,) = differences(made_up())
    plain = Rendered(chart)
    with mpl.rc_context({"font.family": "serif", "text.usetex": True, "savefig.bbox": "tight"}):
        before, again = mpl.rcParams.copy(), Rendered(chart)
        assert (again.pdf(), again.svgs) == (plain.pdf(), plain.svgs)
        figure = plot(made_up(), "differences")
        assert mpl.rcParams.copy() == before
    assert figure.axes[0].title.get_fontfamily() == ["serif"]
    assert figure._repr_png_().startswith(b"\x89PNG")


@given(st.lists(st.floats(-1e100, 1e100) | st.sampled_from([math.nan, math.inf]), max_size=5))
def test_an_axis_holds_its_finite_values(values):
    low, high = limits(values)
    assert low < high and all(low < value < high for value in values if math.isfinite(value))


@pytest.mark.parametrize("text", ["a", "W" * 64, "long_name_" * 6, "量子" * 20])
def test_shortened_text_fits(text):
    assert width_of(shortened(text, 90)) <= 90


def test_many_models_all_look_different():
    assert len(set(styles([str(at) for at in range(56)]).values())) == 56


def test_hostile_names_stay_text_in_svg(hostile):
    names = [*hostile[1:4], "<script>", "量子"]
    (svg,) = Rendered(Chart("a", "", [row_panel(hostile[4], "x", names, lambda ax: None)])).svgs
    root = ElementTree.fromstring(svg)
    assert {element.tag for element in root.iter()} == {"svg", "g", "path", "text"}
    assert {*names, hostile[4]} <= set(root.itertext())
    assert root.get("aria-label") == hostile[4]


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler is not installed")
def test_hostile_names_stay_text_in_a_pdf_of_several_pages(hostile):
    names = [*hostile[1:4], "<script>", "a) Tj (\\", "Żółć λ", "_hidden"]
    panels = [row_panel(f"panel {at}.", "x", names, lambda ax: None, 90) for at in range(4)]
    content = Rendered(Chart("hostile", "", panels, styles(names))).pdf()
    done = subprocess.run(["pdftotext", "-", "-"], input=content, capture_output=True, check=True)
    text = done.stdout.decode()
    assert not done.stderr and text.count("\f") == 2
    assert [text.count(name) for name in names] == [len(panels) + 2] * len(names)
    assert b"/FontFile2" in content and b"/Type3" not in content


@given(st.lists(st.floats(1, 8), min_size=3, max_size=8), st.floats(0.1, 5))
def test_two_models_share_a_bar_exactly_when_within_the_critical_difference(ranks, critical):
    bars = cliques(sorted(ranks), critical)
    for a, b in combinations(sorted(ranks), 2):
        assert any(low <= a and b <= high for low, high in bars) == (b - a < critical)


def test_a_learning_curve_ends_when_most_runs_have():
    runs = pd.DataFrame({"fold": [0, 1, 1, 2, 2, 2], "epoch": [0, 0, 1, 0, 1, 2]})
    curves = median_curves(runs.assign(train_loss=[1, 2, 4, 9, 6, 7], validation_mcc=0))
    assert curves[["epoch", "train_loss"]].to_numpy().tolist() == [[1, 2], [2, 5]]


def test_a_long_stream_is_thinned_and_a_diverged_model_flattens_no_other():
    levels = {"hybrid": 1.0, "control": 2.0, "no_change": 1e20}
    curves = pd.DataFrame(
        [
            ("water_flow", model, 1000 * window, metric, level, math.nan)
            for model, level in levels.items()
            for metric in ("r2", "mae", "rmse")
            for window in range(1, 1001)
        ],
        columns=["dataset", "model", "instances", "metric", "mean", "std"],
    )
    study = Study.checked({"streams": {"task": "regression"}})
    (ax,) = plot(ReportData(study, None, {"stream_curves": curves}), "stream_mae").axes
    assert [len(line.get_xdata()) for line in ax.lines] == [120] * 3
    assert [line.get_ydata()[0] for line in ax.lines] == [1, 2, ax.get_ylim()[1]]
    assert ax.get_ylim()[1] < 50
