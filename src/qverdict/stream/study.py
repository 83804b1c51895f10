"""What a study's `streams:` section asks for, as functions from values to values."""

from dataclasses import replace

import pandas as pd

from qverdict.config.streams import Evaluation, StreamRecipe, Streams, StreamSource
from qverdict.config.training import ProtocolName
from qverdict.errors import InputError
from qverdict.stream.base import Stream
from qverdict.stream.catalogue import RiverStream
from qverdict.stream.comparisons import compare_runs
from qverdict.stream.evaluator import PrequentialEvaluator
from qverdict.stream.kinds import build_model
from qverdict.stream.results import RunResult
from qverdict.stream.seeding import check_restartable, restarted
from qverdict.stream.tabular import TableStream


def check_streams(section: Streams, protocol: ProtocolName = "fair") -> list[str]:
    """Raise on the first fault in any stream or model; else, notes on what reading leaves out.

    Downloads happen here, once.
    """
    place, notes = "", []
    try:
        for name, source in section.sources.items():
            place = f"streams.datasets.{name}"
            stream = _open(name, source)
            stream.check_all(section.task, section.max_samples)
            notes += [f"{name}: {note}" for note in stream.notes]
        for name in section.models:
            place = f"streams.models.{name}"
            check_restartable(name, build_model(section.recipe(name, protocol), section.task))
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return notes


def run_stream(
    source: StreamSource,
    recipe: StreamRecipe,
    evaluation: Evaluation,
    seed: int,
    *,
    dataset: str,
    model: str,
    verbose: bool = False,
) -> RunResult:
    """One model on one stream from one seed. Any failure is stored in the result's `error`."""
    evaluator = PrequentialEvaluator(**evaluation.part(Evaluation), verbose=verbose)
    return evaluator.seeded_run(
        lambda seed: restarted(build_model(recipe, evaluation.task), seed),
        model,
        _open(dataset, source),
        seed,
    )


def failed_run(
    evaluation: Evaluation, seed: int, error: str, *, dataset: str, model: str
) -> RunResult:
    """Stands for a run that left no result."""
    blank = PrequentialEvaluator(**evaluation.part(Evaluation)).blank_result(model, dataset)
    return replace(blank, seed=seed, error=error)


def numbered(results: list[RunResult], section: Streams) -> list[RunResult]:
    """The runs, each with its seed's position as `run_id`, which no single run can know."""
    positions: dict[int | None, int] = {seed: at for at, seed in enumerate(section.run_seeds)}
    return [replace(run, run_id=positions[run.seed]) for run in results]


def compare_streams(
    results: list[RunResult], section: Streams, *, alpha: float, margin: float
) -> pd.DataFrame:
    """The verdicts that `section` asks for."""
    return compare_runs(
        results,
        section.pairs,
        metric=section.metric,
        alpha=alpha,
        margin=margin,
        networks=section.networks,
    )


def _open(name: str, source: StreamSource) -> Stream:
    if source.path is None:
        opened = RiverStream(str(source.bundled))
        opened.name = name
        return opened
    columns = source.model_dump(exclude={"bundled", "path"})
    return TableStream(source.path, **columns, name=name, section=f"streams.datasets.{name}")
