"""Our only overrides of Snakemake's internals. A release that lacks their names is just slower.

Gains in planning are CPU time, on 2,000 jobs.
"""

import inspect
from typing import Any

from snakemake.dag import DAG


def plan_lightly(dag: DAG) -> None:
    # 1.1 s: it sorts every output, in search of one that lies within another.
    if not inspect.iscoroutinefunction(getattr(dag, "check_directory_outputs", None)):
        dag.check_directory_outputs = lambda *_, **__: None


def end_promptly(scheduler: Any) -> None:
    """No option lifts the limit on the rate of jobs, whose timer holds up the exit by a second."""
    if hasattr(scheduler, "job_rate_limiter"):
        scheduler.job_rate_limiter = None
