import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from tempfile import mkdtemp
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.config.settings import Study
from qverdict.launch.estimates import Estimates
from qverdict.launch.submissions import pack
from qverdict.pipeline.jobs import Jobs, Shape
from qverdict.pipeline.steps import STEPS
from qverdict.storage.files import write_json
from qverdict.storage.layout import wildcards_of


@pytest.fixture
def estimates(tmp_path):
    def estimates(rows=1000, n_qubits=8, **settings):
        study = {"datasets": {"d": {"bundled": "yeast3"}}, "n_repeats": 1}
        study["output_dir"] = mkdtemp(dir=tmp_path)
        models = {"hybrid": {"kind": "serial", "n_qubits": n_qubits}}
        jobs = Jobs(Study.checked(study | {"models": models} | settings))
        source = jobs("dataset", "d")
        profile = {
            "n_samples": rows,
            "n_features": 30,
            "class_counts": [rows - 99, 99],
            "categorical": [],
        }
        write_json(profile, source.paths.profile)
        Path(source.paths.data).touch()
        jobs.stamps.write(source)
        jobs.shapes["d"] = Shape(rows, "binary")
        return Estimates(jobs)

    return estimates


def training(estimates, model="hybrid"):
    return estimates.of(estimates.jobs("train", "d", 0, model, 0))


@pytest.mark.parametrize("larger", [{"rows": 100_000}, {"n_qubits": 16}])
def test_more_rows_or_qubits_need_more_time_and_memory(estimates, larger):
    small, large = training(estimates()), training(estimates(**larger))
    assert large.seconds > 5 * small.seconds
    assert large.megabytes > 20 * small.megabytes


def test_a_control_does_not_pay_for_its_hybrids_circuit(estimates):
    wide = estimates(n_qubits=16)
    assert training(wide, "hybrid_control") == training(estimates(), "hybrid_control")
    assert [wide.threads(SimpleNamespace(model=name)) for name in wide.study.models] == [4, 1]


def test_every_step_on_a_table_is_expected_to_cost_more_on_a_larger_one(estimates):
    def needs(rows):
        spaces = {name: {"lr": [0.1, 0.2]} for name in ("hybrid", "hybrid_control")}
        full = estimates(
            rows,
            tuning={"search_spaces": spaces},
            noise_levels=[0.1],
            noise_models={"chip": {"two_qubit": 0.01}},
            shots=[10],
            train_sizes=[50],
            shifts=[{"kind": "gaussian", "strength": 1}],
            constraints=[{"dataset": "d", "flip": ["x"]}],
        )
        jobs = (job for job in full.jobs.whole_study() if job.at.get("model", "hybrid") == "hybrid")
        return {job.step: full.of(job) for job in jobs if "dataset" in job.at}

    small, large = needs(1000), needs(10_000_000)
    on_tables = {step for step in STEPS if "dataset" in wildcards_of(step)}
    assert set(small) == on_tables - {"stream", "diagnose_kernel"}
    table_megabytes = 10_000_000 * 30 * 8 / 1e6
    for step in small:
        assert large[step].seconds > 20 * small[step].seconds, step
        assert large[step].megabytes > table_megabytes / 5, step  # Its test rows, at the least.


def test_tuning_is_expected_to_take_as_long_as_its_fits(estimates):
    spaces = {name: {"lr": [0.1, 0.2, 0.3]} for name in ("hybrid", "hybrid_control")}
    tuned = estimates(100_000, tuning={"search_spaces": spaces, "n_trials": 3, "inner_folds": 2})
    tuning = tuned.of(tuned.jobs("tune", "d", 0, "hybrid"))
    assert tuning.seconds == pytest.approx(6 * training(tuned).seconds, rel=0.1)


@given(st.lists(st.floats(0.1, 900)))
def test_packs_hold_every_job_once_and_are_full_but_not_over(seconds):
    packs = list(pack(seconds, float, 600))
    assert [job for jobs in packs for job in jobs] == seconds
    assert all(len(jobs) == 1 or sum(jobs) <= 600 for jobs in packs)
    assert all(sum(jobs) + later[0] > 600 for jobs, later in pairwise(packs))


def test_planning_and_the_checks_of_tables_load_no_torch():
    code = "import sys, qverdict.launch.session, qverdict.pipeline.work.table_checks; "
    code += "sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
