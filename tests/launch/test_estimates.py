import subprocess
import sys
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.config.settings import Study
from qverdict.launch.estimates import Estimates
from qverdict.launch.submissions import pack
from qverdict.pipeline.jobs import Jobs
from qverdict.storage.files import write_json


@pytest.fixture
def estimates(tmp_path):
    def estimates(rows=1000, n_qubits=8, **settings):
        study = {"datasets": {"d": {"bundled": "yeast3"}}, "output_dir": str(tmp_path)}
        models = {"hybrid": {"kind": "serial", "n_qubits": n_qubits}}
        jobs = Jobs(Study.checked(study | {"models": models} | settings))
        source = jobs.dataset("d")
        profile = {"n_samples": rows, "n_features": 30, "n_positives": 99, "categorical": []}
        write_json(profile, source.paths.profile)
        write_json({"stamp": source.stamp}, source.stamp_file)
        return Estimates(jobs)

    return estimates


def training(estimates, model="hybrid"):
    return estimates.of(estimates.jobs.train("d", 0, model, 0))


@pytest.mark.parametrize("larger", [{"rows": 100_000}, {"n_qubits": 16}])
def test_more_rows_or_qubits_need_more_time_and_memory(estimates, larger):
    small, large = training(estimates()), training(estimates(**larger))
    assert large.seconds > 20 * small.seconds
    assert large.megabytes > 20 * small.megabytes


def test_a_control_does_not_pay_for_its_hybrids_circuit(estimates):
    wide = estimates(n_qubits=16)
    assert training(wide, "hybrid_control") == training(estimates(), "hybrid_control")
    assert [wide.threads(SimpleNamespace(model=name)) for name in wide.study.models] == [4, 1]


def test_every_job_of_a_study_has_an_estimate(estimates):
    spaces = {
        name: {"batch_size": [8], "patience": [None]} for name in ("hybrid", "hybrid_control")
    }
    streams = {"datasets": {"phishing": {"bundled": "phishing"}}}
    full = estimates(
        tuning={"search_spaces": spaces}, noise_levels=[0.1], shots=[10], streams=streams
    )
    seconds = {job.step: full.of(job).seconds for job in full.jobs.report().with_upstream()}
    assert {"tune", "noise", "shots", "stream"} < set(seconds)
    assert min(seconds.values()) > 0
    assert training(full).seconds > 10 * training(estimates()).seconds


@given(st.lists(st.floats(0.1, 900)))
def test_packs_hold_every_job_once_and_are_full_but_not_over(seconds):
    packs = list(pack(seconds, float, 600))
    assert [job for jobs in packs for job in jobs] == seconds
    assert all(len(jobs) == 1 or sum(jobs) <= 600 for jobs in packs)
    assert all(sum(jobs) + later[0] > 600 for jobs, later in pairwise(packs))


def test_planning_loads_no_torch():
    code = "import sys, qverdict.launch.session; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
