"""From a source to a table, each fold's rows, and their prepared inputs."""

from functools import lru_cache

from qverdict.config.datasets import DatasetSettings
from qverdict.config.protocol import Preparation, Splitting
from qverdict.data import Dataset, load_dataset
from qverdict.pipeline.execution import Outputs
from qverdict.pipeline.jobs import Place
from qverdict.splits.prepared import prepare_fold
from qverdict.splits.splitters import Split, Splitter


def dataset(at: Place, source: DatasetSettings) -> Outputs:
    return {"dataset": load_dataset(at.dataset, **source.model_dump())}


def split(at: Place, splitting: Splitting, dataset: Dataset) -> Outputs:
    return {"indices": splitter_of(at.dataset, dataset, splitting).split(at.fold)}


def fold(
    at: Place, splitting: Splitting, preparation: Preparation, dataset: Dataset, indices: Split
) -> Outputs:
    seeds = splitter_of(at.dataset, dataset, splitting).seeds(at.fold)
    prepared = prepare_fold(dataset, indices, seeds, **preparation.model_dump())
    rows = {f"{part}_rows": getattr(prepared, part) for part in Split._fields}
    return rows | {"preprocessor": prepared.preprocessor, "seeds": seeds}


@lru_cache(maxsize=8)  # Finding duplicate rows takes longer than splitting them.
def splitter_of(name: str, dataset: Dataset, splitting: Splitting) -> Splitter:
    return Splitter.of(name, dataset, **splitting.model_dump())
