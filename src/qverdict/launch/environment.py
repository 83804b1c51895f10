"""`--sdm conda`: jobs run this copy of qverdict on the libraries of `workflow/envs/jobs.yaml`."""

from __future__ import annotations

import os
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import yaml
from snakemake.settings.types import DeploymentMethod

from qverdict.launch.workers import Interpreter
from qverdict.pipeline.stamps import Pins
from qverdict.storage.files import write_text

if TYPE_CHECKING:
    from snakemake.jobs import Job as RuleJob
    from snakemake.workflow import Workflow


def uses_conda(workflow: Workflow) -> bool:
    return DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method


def pins(file: str | Path) -> Pins:
    """What the environment will hold, which stamps must know before it is built."""
    listed = yaml.safe_load(Path(file).read_bytes())["dependencies"]
    pinned = next(entry["pip"] for entry in listed if isinstance(entry, dict))
    return Pins(versions=dict(pin.split("==") for pin in pinned), elsewhere=True)


def of_conda(job: RuleJob, scratch: Path) -> Interpreter:
    """The Python of a job's environment, and the variables by which it finds qverdict."""
    if not job.conda_env:
        return Interpreter()
    # The folder that holds the package would bring this environment's libraries along.
    alone = scratch.absolute() / "path"
    for name in ("qverdict", "snakemake"):  # The record names the versions of both.
        about = f"Name: {name}\nVersion: {metadata.version(name)}\n"
        write_text(about, alone / f"{name}.dist-info/METADATA")
    (alone / "qverdict").symlink_to(Path(__file__).parents[1])
    search = os.pathsep.join(filter(None, [str(alone), os.environ.get("PYTHONPATH")]))
    python = Path(job.conda_env.address, "bin/python").absolute()
    return Interpreter(str(python), {"PYTHONPATH": search, "PYTHONNOUSERSITE": "1"})
