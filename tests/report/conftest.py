"""A small study with every section and hostile text, and a browser to read its report."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.datasets import make_classification

from qverdict.config.settings import Study
from qverdict.report.data import ReportData

ROOT = Path(__file__).parents[2]
HOSTILE = ["<script>alert(1)</script>", "=1+1", "$x^$", "a_b%", '"><img src=x.png>', "{{7*7}}"]
TABLE = "<b>&amp; =1+1.csv"
# "NA" and "007" are names that a careless CSV reader turns into something else.
STUDY = {
    "datasets": {
        "NA": {"path": TABLE, "target": HOSTILE[1], "drop": [HOSTILE[5]]},
        "007": {"path": "plain.csv", "target": "y"},
    },
    "models": {
        "a_b": {"kind": "serial", "n_qubits": 2, "n_layers": 1, "encoding_type": "amplitude"},
        "control": {"kind": "control", "of": "a_b"},
        "logistic": {"kind": "logistic"},
    },
    "n_splits": 3,
    "n_repeats": 1,
    "max_epochs": 6,
    "lr": 0.1,
    "noise_levels": [0.1],
    "shots": [10],
    "train_sizes": [40, 80],
    "shifts": [{"kind": "gaussian", "strength": 1}],
    "constraints": [{"dataset": "NA", "monotone": HOSTILE[0], "direction": "up"}],
    "streams": {
        "datasets": {"phishing": {"bundled": "phishing"}},
        "models": {"bayes": {"kind": "river", "estimator": "river.naive_bayes.GaussianNB"}},
        "window_size": 100,
        "max_samples": 300,
    },
}


@pytest.fixture(scope="session")
def hostile():
    return HOSTILE


@pytest.fixture(scope="session")
def finished(forks, tmp_path_factory):
    """The results of one real run of the workflow."""
    folder = tmp_path_factory.mktemp("report")
    X, y = make_classification(240, 4, weights=[0.75], random_state=0)
    pd.DataFrame(X[:, ::-1] ** 3).add_prefix("x").assign(y=y).to_csv(folder / "plain.csv")
    table = pd.DataFrame(X, columns=[HOSTILE[0], HOSTILE[2], HOSTILE[5], "x"])
    table[HOSTILE[3]] = (HOSTILE * 40)[: len(y)]
    table[HOSTILE[1]] = [HOSTILE[4] if label else HOSTILE[2] for label in y]
    table.to_csv(folder / TABLE, index=False)
    (folder / "study.yaml").write_text(yaml.safe_dump(STUDY, sort_keys=False))
    options = ["--cores", "2", "--snakefile", ROOT / "Snakefile", "--configfile", "study.yaml"]
    done = forks.run("snakemake", "all", "calibration_control", *options, cwd=folder)
    assert not done.returncode, done.stderr
    return folder / "results"


# The difference, its interval, the verdict and the answer.
GAPS = {
    "circuit": (0.2, 0.15, 0.25, "better", "yes"),
    "yeast": (-0.01, -0.04, 0.02, "inconclusive", "no"),
    "small": (0.03, -0.07, 0.13, "inconclusive", "open"),
}
PAIR = {"model": "hybrid", "against": "control"}
CONTROL = 0.5


def judged(dataset, **changes):
    names = ("difference", "ci_low", "ci_high", "verdict", "answer")
    row = dict(zip(names, GAPS[dataset], strict=True)) | PAIR | {"dataset": dataset}
    return row | {"metric": "mcc", "standard_error": 0.02, "p": 0.1, "p_holm": 0.3} | changes


def runs(dataset, model):
    scores = np.linspace(-0.1, 0.1, 10 if dataset == "yeast" else 50) + CONTROL
    row = {"dataset": dataset, "model": model, "n_train": 700, "n_synthetic": 0}
    gap = GAPS[dataset][0] * (model == "hybrid")
    return [row | {"fold": fold, "mcc": mcc + gap} for fold, mcc in enumerate(scores)]


def scored(dataset, model):
    row = {"dataset": dataset, "model": model, "status": "ok", "wilcoxon_p_holm": 0.2}
    return row | {"n_folds": len(runs(dataset, model))}


def lowered(dataset, loss, **level):
    gap, low, high = (value - loss for value in GAPS[dataset][:3])
    row = judged(dataset, difference=gap, ci_low=low, ci_high=high, **level)
    row |= {"answer": "no", "verdict": "worse"} if high < 0 else {}
    scores = {"hybrid_mcc_mean": CONTROL + gap, "control_mcc_mean": CONTROL}
    scores |= {"model_score": CONTROL + gap - loss, "against_score": CONTROL - loss}
    return row | scores | {"p_hybrid_better": 0.4, "hybrid_mcc_rethresholded_mean": CONTROL}


def made_up(**settings):
    """Results written by hand: a test knows what the report must show, and trains nothing."""
    study = {
        "datasets": {name: {"bundled": "yeast3"} for name in GAPS},
        "noise_levels": [0.01, 0.1],
        "shots": [100],
        "streams": {"datasets": {"yeast": {"bundled": "phishing"}}},
    }
    profile = {"n_samples": 900, "n_positives": 90, "n_features": 4, "n_duplicates": 0}
    profile |= {"source": "a file", "target": "y", "positive_label": "1", "group": None}
    profile |= {"dropped_columns": {}, "categorical": [], "missing_markers": [], "notes": []}
    advice = {"small": "About 4,000 rows would settle it."}
    record = {
        "summary": [scored(name, model) for name in GAPS for model in PAIR.values()],
        "metrics": [run for name in GAPS for model in PAIR.values() for run in runs(name, model)],
        "comparisons": [judged(name, caution=None, advice=advice.get(name)) for name in GAPS],
        "cross_dataset": {
            "answers": [
                PAIR
                | {"sentence": "Open: overall (-0.01 to +0.15).", "datasets": ["yeast", "small"]}
            ]
        },
        "datasets": {
            name: profile | {"synthetic": name == "circuit", "credit": f"Makers of {name}"}
            for name in GAPS
        },
    }
    tables = {
        "noise": [lowered(d, 3 * p, noise_level=p) for d in GAPS for p in (0.01, 0.1)],
        "shots": [lowered(d, 0.02, shots=100) for d in GAPS],
        "learning_curves": [lowered(d, 5 / n, train_size=n) for d in GAPS for n in (50, 100, 800)],
        "stream_comparisons": [judged("yeast", answer="open", caution="hybrid stayed at chance.")],
    }
    frames = {name: pd.DataFrame(rows) for name, rows in tables.items()}
    return ReportData(Study.checked(study | settings), record, frames)


@pytest.fixture(name="made_up")
def made_up_fixture():
    return made_up


@pytest.fixture(name="judged")
def judged_fixture():
    return judged


class Browser:
    """Headless Chromium, through the DevTools protocol on a pair of pipes."""

    def __init__(self, profile):
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--remote-debugging-pipe",
            f"--user-data-dir={profile}",
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
        self.process = subprocess.Popen(
            [
                "sh",
                "-c",
                'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1',
                "sh",
                "chromium",
                *flags,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.unread, self.events, self.session, self.calls = b"", [], {}, 0
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self._receive()).get("id") != self.calls:
            pass
        return reply["result"]

    def _receive(self):
        while b"\0" not in self.unread:
            chunk = self.process.stdout.read1(1 << 20)
            assert chunk, "Chromium has exited."
            self.unread += chunk
        text, _, self.unread = self.unread.partition(b"\0")
        if "method" in (message := json.loads(text)):
            self.events.append(message)
        return message

    def open(self, path, width=1280):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.events.clear()
        self.call("Page.navigate", url=Path(path).absolute().as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def close(self):
        self.process.communicate(b'{"id": 0, "method": "Browser.close"}\0', timeout=60)


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    opened = Browser(tmp_path_factory.mktemp("chromium"))
    yield opened
    opened.close()
