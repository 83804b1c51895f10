"""`snakemake --scheduler qverdict`: hand every ready job to the executor, which queues it.

Snakemake's own schedulers weigh all waiting jobs each time that one ends, which costs more than a
short job does. On a cluster they would also count jobs against `--jobs`, and not submissions.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from snakemake_interface_scheduler_plugins.base import SchedulerBase
from snakemake_interface_scheduler_plugins.interfaces.jobs import JobSchedulerInterface


class Scheduler(SchedulerBase):
    queued: bool | None = None

    def select_jobs(
        self,
        selectable_jobs: Sequence[JobSchedulerInterface],
        remaining_jobs: Sequence[JobSchedulerInterface],
        available_resources: Mapping[str, int | str],
        input_sizes: dict[Any, int],
    ) -> Sequence[JobSchedulerInterface] | None:
        """All that are ready. Where other rules run too, None leaves the choice to Snakemake."""
        if self.queued is None:
            from qverdict.launch.executors import will_queue  # Every workflow imports this module.

            self.queued = will_queue(self.dag, remaining_jobs, available_resources)
        return list(selectable_jobs) if self.queued else None
