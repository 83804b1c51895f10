"""Sentences say what the tables say."""

import re

import pandas as pd
import pytest

from qverdict.config.settings import Study
from qverdict.report.answers import answers
from qverdict.report.data import ReportData
from qverdict.report.files import page
from qverdict.report.prose import under_noise, under_shots


def having(rows, **across):
    return ReportData(
        Study.checked({"datasets": {"yeast": {"bundled": "yeast3"}}}),
        {"comparisons": rows, "cross_dataset": across},
    )


def test_the_answer_across_datasets_leads_and_each_dataset_follows(made_up):
    tables, streams = answers(made_up())
    assert tables.headline == "Open: overall (\N{MINUS SIGN}0.01 to +0.15)."
    assert tables.pair.endswith("on average over 2 datasets (without circuit)")
    assert tables.notes == ["Yes on 1, no on 1 and open on 1 of 3 datasets."]
    assert [(line.outcome, line.mark, line.advice) for line in tables.lines] == [
        ("yes", "synthetic positive control", None),
        ("no", None, None),
        ("open", None, "About 4,000 rows would settle it."),
    ]
    assert tables.lines[1].reason.startswith("a gain of 0.05 is ruled out")
    assert streams.headline == "Open: hybrid stayed at chance."


def test_results_without_answers_show_their_verdicts(judged):
    rows = [judged("circuit"), judged("yeast"), judged("small", verdict=None)]
    (answer,) = answers(having([{k: v for k, v in r.items() if k != "answer"} for r in rows]))
    assert answer.headline == "Better on 1, inconclusive on 1 and failed on 1 of 3 datasets."
    assert answer.lines[0].reason == "+0.200 (+0.150 to +0.250)"


def test_other_pairs_lead_only_when_no_hybrid_meets_its_control(judged):
    reverse = judged("yeast", model="control", against="hybrid")
    assert [each.leads for each in answers(having([reverse, judged("yeast")]))] == [False, True]
    assert [each.leads for each in answers(having([reverse]))] == [True]


@pytest.mark.parametrize(
    ("p", "effect", "ahead"),
    [(0.03, 1, "the quantum model"), (0.03, -1, "the control"), (0.06, 1, "neither")],
)
def test_a_model_is_ahead_by_ranks_only_when_the_test_says_so(p, effect, ahead, judged):
    test = {"n_datasets": 6, "n_pairs": 6, "wilcoxon_min_p": 0.03}
    test |= {"wilcoxon_p": p, "rank_biserial": effect}
    (answer,) = answers(having([judged("yeast")], hybrids={"hybrid": test}))
    assert f"{ahead} is reliably ahead" in answer.notes[-1]


def test_among_many_datasets_a_decided_one_is_not_folded_away(judged):
    rows = [judged("circuit" if at == 29 else "small") | {"dataset": f"d{at}"} for at in range(30)]
    text = page(having(rows))
    assert text.index("<b>d29</b>") < text.index("20 more datasets") < text.index("<b>d28</b>")


def test_sweeps_are_answered_level_by_level(made_up):
    (noise,), (shots,) = under_noise(made_up()), under_shots(made_up())
    assert noise.endswith(
        "Yes on circuit (at 0.01). No on circuit (at 0.1), yeast (at all) and small (at 0.1). "
        "Open on small (at 0.01)."
    )
    assert shots.endswith("Yes on circuit (at 100). No on yeast (at 100). Open on small (at 100).")


@pytest.mark.parametrize("n_splits", [4, 5])
def test_wilcoxons_fate_of_a_lead_is_told_if_it_could_be_tested(n_splits, made_up):
    data = made_up(n_splits=n_splits)
    fates = {"circuit": (True, 0.01), "yeast": (True, None), "small": (False, None)}
    data.tables["noise_summary"] = pd.DataFrame(
        {"model": "hybrid", "dataset": name, "better_noiseless": better, "lost_at": lost}
        for name, (better, lost) in fates.items()
    )
    told = "on circuit (lost at 0.01) and yeast (kept at every level)." in [*under_noise(data)][-1]
    assert told == (n_splits == 5)


def test_the_page_marks_synthetic_data_credits_the_rest_and_counts_folds_by_dataset(made_up):
    text = page(made_up())
    assert re.findall(r"<b>(\w+)</b> <small>synthetic positive control", text) == ["circuit"]
    assert "Credit for yeast: Makers of yeast." in text
    assert "10 to 50 folds" in text
