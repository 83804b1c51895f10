"""`--sdm conda`: jobs run this copy of qverdict on the libraries of `workflow/envs/jobs.yaml`."""

import os
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml
from snakemake.settings.types import DeploymentMethod

from qverdict.pipeline.stamps import Pins


def uses_conda(workflow: Any) -> bool:
    return DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method


def pins(file: str | Path) -> Pins:
    """What the environment will hold, which stamps must know before it is built."""
    listed = yaml.safe_load(Path(file).read_bytes())["dependencies"]
    pinned = next(entry["pip"] for entry in listed if isinstance(entry, dict))
    return Pins(versions=dict(pin.split("==") for pin in pinned), elsewhere=True)


def of_conda(job: Any, scratch: Path) -> tuple[str, dict[str, str]]:
    """The Python of a job's environment, and the variables by which it finds qverdict."""
    if not job.conda_env:
        return sys.executable, {}
    # The folder that holds the package would bring this environment's libraries along.
    alone = scratch.absolute() / "path"
    (alone / "qverdict.dist-info").mkdir(parents=True)
    (alone / "qverdict").symlink_to(Path(__file__).parents[1])
    (alone / "qverdict.dist-info/METADATA").write_text(
        f"Name: qverdict\nVersion: {metadata.version('qverdict')}\n"
    )
    search = os.pathsep.join(filter(None, [str(alone), os.environ.get("PYTHONPATH")]))
    python = Path(job.conda_env.address, "bin/python").absolute()
    return str(python), {"PYTHONPATH": search, "PYTHONNOUSERSITE": "1"}
