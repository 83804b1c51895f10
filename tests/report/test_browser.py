"""The page as Chromium shows it."""

import re

import pandas as pd
import pytest

CELLS = """[...document.querySelectorAll('#table-%s tbody')].flatMap(body =>
    [...body.querySelectorAll('tr:not(.group)')].map(row => [
        body.querySelector('b').textContent,
        row.cells[0].lastChild.textContent.trim(),
        ...[...row.cells].slice(1).map(cell => cell.textContent)]))"""
UNFOLD = "document.querySelectorAll('details').forEach(each => each.open = true)"
GATES = [f"{part}_{n}_qubit_gates" for n in ("one", "two") for part in ("encoding", "trainable")]


@pytest.fixture
def page(browser, finished):
    browser.open(finished / "report.html")
    return browser


def read(path):
    return pd.read_csv(path, dtype={"dataset": str}, keep_default_na=False, na_values=[""])


def assert_rounds(texts, values):
    """The numbers in `texts` are `values`, to as many digits as each shows."""
    text = " ".join(texts).replace("\N{MINUS SIGN}", "-").replace(",", "")
    shown = re.findall(r"(< )?([-+]?\d+(?:\.(\d+))?)", text)
    values = [value for value in values if pd.notna(value)]
    assert len(shown) == len(values), (texts, values)
    for (below, number, decimals), value in zip(shown, values, strict=True):
        close = abs(float(number) - value) <= 0.5001 * 10 ** -len(decimals)
        assert value < float(number) if below else close, (texts, values)


def test_it_loads_with_no_errors_and_no_requests(page, finished):
    page.evaluate(UNFOLD)
    urls = [event["request"]["url"] for event in page.seen("Network.requestWillBeSent")]
    assert [url for url in urls if not url.startswith("data:")] == [
        (finished / "report.html").as_uri()
    ]
    assert page.seen("Log.entryAdded") == page.seen("Runtime.exceptionThrown") == []


def test_the_browser_would_notice_a_request_and_a_broken_drawing(browser, tmp_path):
    (tmp_path / "bad.html").write_text('<img src="absent.png"><svg><path d="M nan 1"/></svg>')
    browser.open(tmp_path / "bad.html")
    browser.evaluate("0")
    assert len(browser.seen("Network.requestWillBeSent")) == 2
    assert any("<path>" in event["entry"]["text"] for event in browser.seen("Log.entryAdded"))


def test_its_scores_are_those_of_summary_csv(page, finished):
    columns = ["mcc_mean", "mcc_std", "roc_auc_mean", "average_precision_mean"]
    columns += ["n_parameters", "n_live_parameters"]
    rows = read(finished / "summary.csv").to_dict("records")
    for cells, row in zip(page.evaluate(CELLS % "summary"), rows, strict=True):
        assert cells[:2] == [row["dataset"], row["model"]]
        assert_rounds(cells[2:], [row[column] for column in columns])


def test_its_verdicts_are_those_of_comparisons_csv(page, finished):
    table = read(finished / "comparisons.csv")
    columns = ["difference", "ci_low", "ci_high", "standard_error", "p", "p_holm"]
    for cells, (_, row) in zip(page.evaluate(CELLS % "comparisons"), table.iterrows(), strict=True):
        assert (cells[0], cells[2], cells[5]) == (row["dataset"], row["answer"], row["verdict"])
        assert_rounds(cells[2:10], row[[*columns, "p_corrected_t"]])
    opening = page.evaluate(
        "[...document.querySelectorAll('#answer > .verdicts li')].map(li => li.innerText)"
    )
    matched = table[table["against"] == "control"]
    for line, row in zip(opening, matched.itertuples(), strict=True):
        assert line.split()[:2] == [row.dataset, row.answer]
        reason = (
            row.caution if pd.notna(row.caution) else f"{row.ci_low:+.3f} to {row.ci_high:+.3f}"
        )
        assert reason in line.replace("\N{MINUS SIGN}", "-")


def test_its_other_tables_are_those_of_their_csvs(page, finished):
    calibration = read(finished / "calibration.csv").set_index(["dataset", "model", "method"])
    rows = page.evaluate(CELLS % "calibration")
    assert len(rows) == 6
    for dataset, model, *cells in rows:
        platt, raw, scaled, base = (
            calibration.loc[dataset, model, method]
            for method in ("platt", "raw", "temperature", "base_rate")
        )
        briers = [platt.brier, platt.brier_low, platt.brier_high, scaled.brier, raw.brier]
        assert_rounds(cells, [*briers, base.brier, platt.nll, platt.ece])
    cost = read(finished / "cost.csv").dropna(subset="n_qubits")
    for cells, (_, row) in zip(page.evaluate(CELLS % "circuit_cost"), cost.iterrows(), strict=True):
        assert_rounds(cells[2:7], row[["n_qubits", "depth", *GATES, "hardware_executions"]])
    runs = read(finished / "streams" / "runs.csv")
    for cells, (_, row) in zip(page.evaluate(CELLS % "streams"), runs.iterrows(), strict=True):
        assert cells[:2] == [row["dataset"], row["framework"]]
        assert_rounds(cells[2:7], row[["accuracy", "f1", "mcc", "kappa", "kappa_temporal"]])


def test_hostile_text_stays_text(page, hostile):
    page.evaluate(UNFOLD)
    text = page.evaluate("document.body.innerText")
    for name in [*hostile[:2], *hostile[3:], "<b>&amp; =1+1.csv"]:
        assert name in text
    assert page.evaluate("document.querySelectorAll('script, img').length") == 0


@pytest.mark.parametrize("width", [340, 1280])
def test_nothing_spills_out_of_the_page_or_its_panel(browser, finished, width):
    browser.open(finished / "report.html", width)
    browser.evaluate(UNFOLD)
    assert browser.evaluate("document.documentElement.scrollWidth") <= width
    clipped = """[...document.querySelectorAll('svg text')].filter(text => {
        const [a, b] = [text, text.ownerSVGElement].map(each => each.getBoundingClientRect());
        return a.left < b.left - 1 || a.right > b.right + 1 || a.bottom > b.bottom + 1;
    }).map(text => text.textContent)"""
    assert browser.evaluate(clipped) == []
