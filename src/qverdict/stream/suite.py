"""Every model on every stream from every seed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from os import PathLike as FilePath
from typing import Any, Literal, NotRequired, TypedDict

import pandas as pd

from qverdict.errors import InputError
from qverdict.storage.files import PathLike
from qverdict.stream.catalogue import bundled_streams
from qverdict.stream.comparisons import compare_runs
from qverdict.stream.evaluator import PrequentialEvaluator, check_count
from qverdict.stream.ranking import format_ranking, format_run
from qverdict.stream.results import RunResult
from qverdict.stream.seeding import check_restartable, restarted
from qverdict.stream.sources import named_streams
from qverdict.stream.tree import read_tree, write_runs, write_tree


class RunEvent(TypedDict):
    event: Literal["task_started", "task_finished"]
    framework_name: str
    dataset_name: str
    run_id: int
    seed: int
    index: int
    total: int
    result: NotRequired[RunResult]


class BenchmarkSuite:
    """A sweep of test-then-train runs, each from an untrained, seeded model.

    Parameters
    ----------
    models
        Names to models. Each needs `predict_one`, `learn_one`, and `reset` or `clone`.
    datasets
        A list of streams, names to streams, or None for every bundled stream of the task.
    task
        "classification" or "regression".
    n_runs
        Runs of each model on each stream.
    seeds
        One for each run; by default 0, 1, ...
    window_size, max_samples, normalize
        As for `PrequentialEvaluator`.
    verbose
        Print a line for each run, and the columns that reading leaves out.
    **options
        Further parameters of `PrequentialEvaluator`, such as `delay`.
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
        self.n_runs, self.seeds = n_runs, _checked_seeds(n_runs, seeds)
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

    def run(self, progress_callback: Callable[[RunEvent], object] | None = None) -> list[RunResult]:
        """Run the sweep afresh; its results take the place of any earlier ones.

        Parameters
        ----------
        progress_callback
            Called with a dict as each run starts, and again with its `result` as it finishes.
        """
        evaluator, notify = self._evaluator(), progress_callback or (lambda event: None)
        if len(self.models) * len(self.seeds) > 1:
            self._streams = [stream.repeatable(self.max_samples) for stream in self._streams]
        plan = list(product(self._streams, self.models.items(), enumerate(self.seeds)))
        self.results = []
        for index, (stream, (name, model), (run_id, seed)) in enumerate(plan):
            event = RunEvent(
                event="task_started",
                framework_name=name,
                dataset_name=stream.name,
                run_id=run_id,
                seed=seed,
                index=index,
                total=len(plan),
            )
            notify(event)
            result = evaluator.seeded_run(partial(restarted, model), name, stream, seed)
            result.run_id = run_id
            self.results.append(result)
            if self.verbose:
                print(f"[{index + 1}/{len(plan)}] {format_run(result)}", flush=True)
            notify({**event, "event": "task_finished", "result": result})
        return list(self.results)

    def compare(
        self,
        pairs: Sequence[tuple[str, str]],
        *,
        metric: str | None = None,
        alpha: float = 0.05,
        margin: float = 0.05,
    ) -> pd.DataFrame:
        """A verdict for each pair on each stream.

        Parameters
        ----------
        pairs
            The names of a model and of what it is compared against.
        metric
            By default "mcc", or "r2" for regression.
        alpha
            The level of the tests. The interval is the unadjusted 1 - 2 alpha one.
        margin
            The smallest difference that matters.
        """
        networks = [name for name, model in self.models.items() if hasattr(model, "n_parameters")]
        return compare_runs(
            self.results, pairs, metric=metric, alpha=alpha, margin=margin, networks=networks
        )

    def print_table(self) -> None:
        """Print the ranking on each stream."""
        print(format_ranking(self.results), end="")

    def to_csv(self, path: PathLike) -> None:
        """Write a row per run.

        Parameters
        ----------
        path
            The file. One that holds anything but a table of runs is refused.
        """
        write_runs(self.results, path)

    def to_json(self, folder: PathLike) -> None:
        """Write every run in full, in place of earlier runs of these models on these streams.

        Parameters
        ----------
        folder
            The root of the tree. If another file is in the way, nothing is written.
        """
        write_tree(self.results, folder)

    def load_results(self, results: Iterable[RunResult] | PathLike) -> None:
        """Replace the results.

        Parameters
        ----------
        results
            Runs, or a folder that `to_json` wrote.
        """
        self.results = self._listed(results)

    def merge_results(self, results: Iterable[RunResult] | PathLike) -> None:
        """Append to the results.

        Parameters
        ----------
        results
            Runs, or a folder that `to_json` wrote.
        """
        self.results = self.results + self._listed(results)

    def _evaluator(self) -> PrequentialEvaluator:
        return PrequentialEvaluator(
            self.task, self.window_size, self.max_samples, self.normalize, **self.options
        )

    def _listed(self, results: Iterable[RunResult] | PathLike) -> list[RunResult]:
        return read_tree(results, self.task) if isinstance(results, str | FilePath) else [*results]


def _checked_seeds(n_runs: int, seeds: Sequence[int] | None) -> list[int]:
    check_count("n_runs", n_runs)
    seeds = list(range(n_runs) if seeds is None else seeds)
    if len(seeds) != n_runs:
        raise InputError(f"seeds has {len(seeds)} values but n_runs is {n_runs}. Make them agree.")
    for seed in seeds:
        check_count("Each of seeds", seed, least=0)
    return [int(seed) for seed in seeds]
