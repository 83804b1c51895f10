import shutil
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from qverdict.cli import main

TABLE = "my data (v2).csv"


@pytest.fixture(scope="session")
def command(forks):
    """The command in a process of its own, as Snakemake needs."""
    return partial(forks.run, "qverdict")


@pytest.fixture
def qverdict(tmp_path, monkeypatch, capsys):
    """The command in this process, in an empty folder, for all that starts no job."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        code = stop.value.code
        message = code if isinstance(code, str) else err
        return SimpleNamespace(failed=bool(code), out=out, message=message)

    return call


@pytest.fixture(scope="session")
def finished(command, tmp_path_factory):
    """One real run of a table, with awkward names, in a folder that has a foreign profile."""
    folder, rng = tmp_path_factory.mktemp("a folder"), np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 3)).round(3), columns=["a", "b b", "unused"])
    table["out come"] = np.where(table["a"] + rng.normal(size=200) > 0.7, "=1+1", "no")
    table["plan"] = rng.choice(["basic", "plus"], 200)
    table["patient"] = [f"{number // 2:03}" for number in range(200)]
    table.loc[5, "a"] = -200
    table.to_csv(folder / TABLE, index=False)
    (folder / "profiles/default").mkdir(parents=True)
    (folder / "profiles/default/config.yaml").write_text("dry-run: true\n")
    arguments = ["run", TABLE, "--target", "out come", "--drop", "unused", "--group", "-1"]
    arguments += ["--missing", "-200", "--folds", "2", "--n-qubits", "2", "--max-epochs", "5"]
    arguments += ["--n-repeats", "1"]
    done = command(*arguments, cwd=folder)
    assert done.returncode == 0, done.stderr
    results = folder / "results/my_data_v2"
    return SimpleNamespace(
        folder=folder,
        table=folder / TABLE,
        results=results,
        run=results / "runs/my_data_v2/0/hybrid/0",
        arguments=arguments,
        out=done.stdout,
    )


@pytest.fixture
def copied(finished, tmp_path):
    """The finished run, copied into the folder where the `qverdict` fixture works."""
    shutil.copytree(finished.folder, tmp_path, dirs_exist_ok=True)
    results = finished.results.relative_to(finished.folder)
    return SimpleNamespace(table=tmp_path / TABLE, results=tmp_path / results)
