"""One model on one stream from one seed, and all such runs merged."""

from pathlib import Path

from qverdict.compare.console import answers_text
from qverdict.config.streams import Evaluation, StreamRecipe, Streams, StreamSource
from qverdict.errors import InputError
from qverdict.models.randomness import seeded
from qverdict.pipeline.execution import Gathered, Outputs
from qverdict.pipeline.jobs import Job, Place
from qverdict.splits.seeds import derive
from qverdict.stream import RunResult
from qverdict.stream.ranking import format_ranking, format_run
from qverdict.stream.results import learning_curves, run_table
from qverdict.stream.study import compare_streams, failed_run, numbered, run_stream


def stream(
    at: Place, source: StreamSource, recipe: StreamRecipe, evaluation: Evaluation, verbose: bool
) -> Outputs:
    names = {"dataset": at.dataset, "model": at.model}
    with seeded(derive(at.seed_index)):  # A user's model may draw from the global generators.
        result = run_stream(source, recipe, evaluation, at.seed_index, **names, verbose=verbose)
    if result.error:
        raise InputError(result.error.rstrip())  # the log gets the model's traceback, not ours
    if verbose:
        print(format_run(result))
    return {"stream_result": result}


def streams(
    at: Place, section: Streams, alpha: float, margin: float, stream_result: Gathered[RunResult]
) -> Outputs:
    results = [
        next((result for _, result in one), None) or _failure(one.jobs[0], section)
        for one in stream_result.by("dataset", "model", "seed").values()
    ]
    results = numbered(results, section)
    comparisons = compare_streams(results, section, alpha=alpha, margin=margin)
    rows = comparisons.to_dict("records")
    answers = answers_text(rows, f"prequential {rows[0]['metric']}" if rows else "", alpha, margin)
    return {
        "stream_tree": results,
        "stream_runs": run_table(results),
        "stream_curves": learning_curves(results),
        "stream_comparisons": comparisons,
        "stream_table": "\n\n".join(filter(None, [answers, format_ranking(results)])),
    }


def _failure(job: Job, section: Streams) -> RunResult:
    """Snakemake keeps nothing of a failed job but its log."""
    log = Path(job.log)
    written = log.read_text(encoding="utf-8", errors="replace").strip() if log.is_file() else ""
    error = f"{written or 'It did not finish.'} (see {log})"
    return failed_run(
        section, job.at["seed"], error, dataset=job.at["dataset"], model=job.at["model"]
    )
