# Does a small quantum layer earn its parameters? Run `snakemake --cores 8`.

from qverdict.launch.session import Session

# Snakemake would merge the shipped study into one given with --configfile.
if not workflow.overwrite_configfiles:

    configfile: f"{workflow.basedir}/config/config.yaml"


session = Session(workflow, config)
study, jobs, layout = session.study, session.jobs, session.layout
step, files, upstream = session.command, session.files, session.upstream
threads_for, needs = session.estimates.threads, session.resources
CLIENT, STUDY = session.client, str(session.state)


wildcard_constraints:
    dataset="[^/]+",
    model="[^/]+",
    fold=r"\d+",
    seed=r"\d+",


rule all:
    """The whole study."""
    input:
        session.everything(),


include: "workflow/rules/prepare.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/score.smk"
include: "workflow/rules/aggregate.smk"
include: "workflow/rules/stream.smk"
include: "workflow/rules/report.smk"


session.rerun_by_stamps()


onstart:
    session.start()


onsuccess:
    session.finish()


onerror:
    session.salvage()
