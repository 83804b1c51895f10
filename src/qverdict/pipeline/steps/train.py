"""Tune and train one model on one fold."""

from dataclasses import replace

import pyarrow as pa

from qverdict import learners
from qverdict.models.kinds import builder
from qverdict.pipeline.jobs import Job, Jobs
from qverdict.pipeline.steps.files import read_dataset, read_fold, splitter_of
from qverdict.storage.files import read_json
from qverdict.storage.tables import read_parquet, write_parquet
from qverdict.training.losses import FocalLoss, loss_builder

_HISTORY = {"epoch": "int64", "train_loss": "double", "validation_mcc": "double", "best": "bool"}


def tune(job: Job, jobs: Jobs) -> None:
    source, settings = jobs.dataset(job.at["dataset"]), job.settings
    trials = learners.tune(
        read_dataset(source),
        splitter_of(source, settings["splitting"]),
        job.at["fold"],
        builder(settings["recipe"]),
        loss_builder(settings["loss"]),
        settings["preparation"],
        settings["training"],
        **settings["search"],
    )
    write_parquet(trials, job.paths.trials)


def train(job: Job, jobs: Jobs) -> None:
    paths, settings, fold = job.paths, job.settings, read_fold(job.paths)
    training = settings.get("training", {})
    if settings["tuned"]:
        training = learners.chosen_settings(read_parquet(paths.trials))
    loss = loss_builder(settings["loss"]) if training else FocalLoss
    fit = learners.fit_run(fold, builder(settings["recipe"]), training, loss, job.at["seed"])

    profile = read_json(paths.profile)
    replace(fit.run, classes=(profile["negative_label"], profile["positive_label"])).save(paths.run)
    history = {
        name: pa.array([getattr(epoch, name) for epoch in fit.history], kind)
        for name, kind in _HISTORY.items()
    }
    write_parquet(history, paths.history)
    write_parquet(learners.predictions_of(fit.run, fold), paths.predictions)
    write_parquet([job.names | learners.run_metrics(fit, fold, training)], paths.metrics)
