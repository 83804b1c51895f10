from types import SimpleNamespace

import pyarrow as pa
import pytest
import torch

from qverdict.pipeline.execution import Gathered


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("threads", [1, 2])
def test_many_runs_stack_in_order_whatever_their_types(threads, monkeypatch):
    def load(job, artifact):
        fold = job.names["fold"]  # The first parts know nothing of this column's type.
        return pa.table({"epochs": [fold if fold >= 300 else None] * (fold % 3)})

    monkeypatch.setattr("qverdict.pipeline.forks.can_fork", lambda: True)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    jobs = [SimpleNamespace(names={"fold": fold}) for fold in range(600)]
    store = SimpleNamespace(load=load, has=lambda job: job.names["fold"] != 500)
    table = Gathered(jobs, "metrics", store).frame("fold")
    folds = [fold for fold in range(600) if fold != 500 for _ in range(fold % 3)]
    assert table["fold"].tolist() == folds
    assert table["epochs"].fillna(0).tolist() == [fold * (fold >= 300) for fold in folds]
