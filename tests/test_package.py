"""The package as users get it: built, installed away from the checkout, and run. All offline."""

import csv
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
WORKFLOW = ["Snakefile", "workflow", "profiles", "config"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir", "--quiet"]
STUDY = """
datasets: {glass: {bundled: glass0}}
models: {hybrid: {kind: serial, n_qubits: 2}}
n_splits: 2
n_repeats: 1
max_epochs: 2
"""


def run(*command, cwd):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(
        command, cwd=cwd, env=inherited, capture_output=True, text=True, timeout=900, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_under(root, *names):
    paths = (path for name in names for path in [root / name, *(root / name).rglob("*")])
    return {p.relative_to(root) for p in paths if p.is_file() and "__pycache__" not in p.parts}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit, so that what is tested is the code as it stands."""
    folder = tmp_path_factory.mktemp("repository")
    rest = ["src", "pyproject.toml", "README.md", "LICENSE", ".gitignore"]
    for file in files_under(ROOT, *WORKFLOW, *rest):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, folder / file)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run(*git, *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built from the sdist, as `build` does by default, so that the sdist must be whole too."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, cwd=repository)
    return next(folder.glob("*.whl"))


def install(requirement, folder):
    """The package's folder in a new environment, which borrows this one's other packages."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    # A folder named in a .pth file has its own .pth files ignored, and so the checkout is unseen.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = [folder / "bin/python", "-m", "pip", "install", "--ignore-installed", *OFFLINE]
    run(*pip, requirement, cwd=folder)
    return packages / "qverdict"


def lend_compiled_kernels(package):
    """Spare each copy Numba's compilation. It takes a cache only if the source's time matches."""
    source = ROOT / "src/qverdict"
    for cached in source.rglob("__pycache__/*.nb[ic]"):
        module = cached.parent.parent / f"{cached.name.partition('.')[0]}.py"
        if module.is_file():
            shutil.copystat(module, package / module.relative_to(source))
            shutil.copy(cached, package / cached.relative_to(source))


def test_the_wheel_carries_the_workflow_every_file_of_the_package_and_the_licence(wheel):
    with zipfile.ZipFile(wheel) as archive:
        carried = {Path(name) for name in archive.namelist()}
    expected = files_under(ROOT / "src", "qverdict")
    expected |= {"qverdict/_workflow" / file for file in files_under(ROOT, *WORKFLOW)}
    assert {path for path in carried if path.parts[0] == "qverdict"} == expected
    assert Path("snakemake_scheduler_plugin_qverdict/__init__.py") in carried
    assert "LICENSE" in {path.name for path in carried}


def test_installing_from_git_gives_the_wheels_files_and_the_command(wheel, repository, tmp_path):
    package = install(f"git+{repository.as_uri()}", tmp_path)
    with zipfile.ZipFile(wheel) as archive:
        for name in (name for name in archive.namelist() if ".dist-info/" not in name):
            assert (package.parent / name).read_bytes() == archive.read(name)
    assert "reproduce" in run(tmp_path / "bin/qverdict", "--help", cwd=tmp_path)


def test_an_installed_copy_runs_a_study(wheel, tmp_path):
    environment, work = tmp_path / "environment", tmp_path / "work"
    package = install(wheel, environment)
    lend_compiled_kernels(package)
    work.mkdir()
    (work / "study.yaml").write_text(STUDY)

    where = "from qverdict.cli import packaged; print(packaged.SNAKEFILE)"
    snakefile = run(environment / "bin/python", "-c", where, cwd=work).strip()
    assert Path(snakefile) == (package / "_workflow/Snakefile").resolve()
    run(environment / "bin/qverdict", "init", "twins.yaml", "--example", "twins", cwd=work)
    run(environment / "bin/qverdict", "run", "study.yaml", cwd=work)

    assert "kind: separable" in (work / "twins.yaml").read_text()
    summary = csv.DictReader((work / "results/summary.csv").read_text().splitlines())
    assert [row["status"] for row in summary] == ["ok", "ok"]
    assert (work / "results/report.html").is_file()
