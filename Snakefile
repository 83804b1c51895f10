# Does a small quantum layer earn its parameters? Run `snakemake --cores 8`.

from qverdict.launch.session import session_of

# Snakemake would merge the shipped study into one given with --configfile.
if not workflow.overwrite_configfiles:

    configfile: f"{workflow.current_basedir}/config/config.yaml"


ENVIRONMENT = f"{workflow.current_basedir}/workflow/envs/jobs.yaml"
session = session_of(workflow, config, ENVIRONMENT)
layout, step = session.layout, session.command
threads_for, needs = session.estimates.threads, session.resources

# Stamps, and not times, say what must run. So inputs are `ancient`, and a job that is due gets
# one more: this run's copy of the study. Where the study decides which files or how many,
# `declared` and `optional` list those of the given names, from qverdict/pipeline/steps.py.
if_due, declared, optional = session.if_due, session.declared, session.outputs


wildcard_constraints:
    dataset="[^/]+",
    model="[^/]+",
    fold=r"\d+",
    seed=r"\d+",


rule all:
    """The whole study."""
    input:
        session.target("report", "final"),


include: "workflow/rules/prepare.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/score.smk"
include: "workflow/rules/why.smk"
include: "workflow/rules/aggregate.smk"
include: "workflow/rules/stream.smk"
include: "workflow/rules/report.smk"


onstart:
    session.start()


onsuccess:
    session.finish()


onerror:
    session.salvage()
