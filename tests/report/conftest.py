"""A small study with every section and hostile text, and a browser to read its report."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from sklearn.datasets import make_classification

from qverdict.config.settings import Study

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
    "max_epochs": 6,
    "lr": 0.1,
    "noise_levels": [0.1],
    "shots": [10],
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
def finished(tmp_path_factory):
    """The results of one real run of the workflow. Tests that change them use `study`."""
    folder = tmp_path_factory.mktemp("report")
    X, y = make_classification(240, 4, weights=[0.75], random_state=0)
    pd.DataFrame(X[:, ::-1] ** 3).add_prefix("x").assign(y=y).to_csv(folder / "plain.csv")
    table = pd.DataFrame(X, columns=[HOSTILE[0], HOSTILE[2], HOSTILE[5], "x"])
    table[HOSTILE[3]] = (HOSTILE * 40)[: len(y)]
    table[HOSTILE[1]] = [HOSTILE[4] if label else HOSTILE[2] for label in y]
    table.to_csv(folder / TABLE, index=False)
    (folder / "study.yaml").write_text(yaml.safe_dump(STUDY, sort_keys=False))
    command = [sys.executable, "-m", "snakemake", "all", "calibration_control", "--cores", "1"]
    done = subprocess.run(
        [*command, "--snakefile", ROOT / "Snakefile", "--configfile", "study.yaml"],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert not done.returncode, done.stderr
    return folder / "results"


@pytest.fixture
def study(finished, tmp_path, monkeypatch):
    """The study, on its own copy of the results."""
    monkeypatch.chdir(shutil.copytree(finished.parent, tmp_path / "copy"))
    return Study.checked(STUDY)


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
