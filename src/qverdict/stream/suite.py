"""Every model on every stream from every seed."""

import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from os import PathLike as FilePath
from typing import Any

from qverdict.errors import InputError
from qverdict.storage.files import PathLike
from qverdict.stream.base import Stream
from qverdict.stream.catalogue import bundled_streams
from qverdict.stream.evaluator import PrequentialEvaluator, check_count
from qverdict.stream.results import PRIMARY, RunResult
from qverdict.stream.seeding import check_restartable, restarted
from qverdict.stream.sources import named_streams
from qverdict.stream.table import format_table
from qverdict.stream.tree import read_tree, write_runs, write_tree

Progress = Callable[[dict[str, Any]], object]


class BenchmarkSuite:
    """A sweep of test-then-train runs, each from an untrained, seeded model.

    `datasets` lists streams, or maps names to them. Further keywords go to the evaluator.
    """

    def __init__(
        self,
        models: Mapping[str, Any],
        datasets: Sequence[Any] | Mapping[str, Any] | None = None,
        task: str = "classification",
        n_runs: int = 1,
        seeds: Sequence[int] | None = None,
        window_size: int = 1000,
        max_samples: int | None = None,
        normalize: bool = False,
        verbose: bool = True,
        **options: Any,
    ) -> None:
        self.task, self.window_size, self.max_samples = task, window_size, max_samples
        self.normalize, self.verbose, self.options = normalize, verbose, options
        evaluator = self._evaluator()
        self.normalize_target, self.delay = evaluator.normalize_target, evaluator.delay
        self.n_runs, self.seeds = n_runs, checked_seeds(n_runs, seeds)
        if not isinstance(models, Mapping):
            raise InputError('models must map names to models, such as {"tree": tree}.')
        for name, model in models.items():
            check_restartable(name, model)
        self.models = models
        self.datasets = bundled_streams(task) if datasets is None else datasets
        self._streams = named_streams(self.datasets)
        for stream in self._streams:
            stream.check(task)
            for note in stream.notes if verbose else ():
                print(f"{stream.name}: {note}")
        self.results: list[RunResult] = []

    def run(self, progress_callback: Progress | None = None) -> list[RunResult]:
        """Run the sweep afresh; its results take the place of any earlier ones."""
        evaluator, notify = self._evaluator(), progress_callback or (lambda event: None)
        if len(self.models) * len(self.seeds) > 1:
            self._streams = [stream.repeatable(self.max_samples) for stream in self._streams]
        plan = list(product(self._streams, self.models.items(), enumerate(self.seeds)))
        self.results = []
        for index, (stream, (name, model), (run_id, seed)) in enumerate(plan):
            event = {"framework_name": name, "dataset_name": stream.name, "run_id": run_id}
            event |= {"seed": seed, "index": index, "total": len(plan)}
            notify({"event": "task_started", **event})
            result = seeded_run(evaluator, partial(restarted, model), name, stream, seed)
            result.run_id = run_id
            self.results.append(result)
            if self.verbose:
                print(f"[{index + 1}/{len(plan)}] {outcome(result)}", flush=True)
            notify({"event": "task_finished", **event, "result": result})
        return list(self.results)

    def print_table(self) -> None:
        print(format_table(self.results), end="")

    def to_csv(self, path: PathLike) -> None:
        write_runs(self.results, path)

    def to_json(self, folder: PathLike) -> None:
        write_tree(self.results, folder)

    def load_results(self, results: Iterable[RunResult] | PathLike) -> None:
        """Replace the results by these, or by those in a folder that `to_json` wrote."""
        self.results = self._listed(results)

    def merge_results(self, results: Iterable[RunResult] | PathLike) -> None:
        """Append these results, or those in a folder that `to_json` wrote."""
        self.results = self.results + self._listed(results)

    def _evaluator(self) -> PrequentialEvaluator:
        return PrequentialEvaluator(
            self.task, self.window_size, self.max_samples, self.normalize, **self.options
        )

    def _listed(self, results: Iterable[RunResult] | PathLike) -> list[RunResult]:
        return read_tree(results, self.task) if isinstance(results, str | FilePath) else [*results]


def seeded_run(
    evaluator: PrequentialEvaluator,
    build: Callable[[int], Any],
    name: str,
    stream: Stream,
    seed: int,
) -> RunResult:
    """One run of the model that `build(seed)` gives. A failure to make it is stored too."""
    try:
        result = evaluator.run(build(seed), stream, name)
    except Exception:
        result = evaluator.blank_result(name, stream.name)
        result.error = traceback.format_exc()
    result.seed = seed
    return result


def outcome(run: RunResult) -> str:
    score = "ERROR" if run.error else f"{PRIMARY[run.task]} {run.primary_metric():.4g}"
    return f"{run.framework_name} on {run.dataset_name}, seed {run.seed}: {score}"


def checked_seeds(n_runs: int, seeds: Sequence[int] | None) -> list[int]:
    check_count("n_runs", n_runs)
    seeds = list(range(n_runs) if seeds is None else seeds)
    if len(seeds) != n_runs:
        raise InputError(f"seeds has {len(seeds)} values but n_runs is {n_runs}. Make them agree.")
    for seed in seeds:
        check_count("Each of seeds", seed, least=0)
    return [int(seed) for seed in seeds]
