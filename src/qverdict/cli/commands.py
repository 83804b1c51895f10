"""The commands and their options. Each imports its work when called, so that --help is quick."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from qverdict.errors import InputError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Importing rich would take longer than all the rest.
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)

_PASSES_ON: dict[str, Any] = {
    "context_settings": {
        "allow_extra_args": True,
        "ignore_unknown_options": True,
        "help_option_names": ["--help"],  # A short option would be picked out of "-Rshots".
    },
    "epilog": "Other options, after the file, go to Snakemake: --dry-run, --jobs, --forceall, ...",
}


def _column(text: str) -> Any:
    return Option(metavar="COLUMN", help=text)


def _number(text: str, *names: str) -> Any:
    return Option(*names, metavar="N", help=text)


Cores = Annotated[str | None, _number("Cores to use. Default: all.")]
Profiles = Annotated[
    list[str] | None,
    Option("--profile", metavar="NAME", help="A Snakemake profile: packaged (slurm), or your own."),
]
Encoding = Annotated[
    str | None,
    Option(metavar="NAME", help="The text's encoding, such as cp1251. Default: guessed."),
]
Separator = Annotated[
    str | None,
    Option(metavar="MARK", help='Between cells: a mark, "tab" or "space". Default: guessed.'),
]
Decimal = Annotated[
    str | None, Option(metavar="MARK", help='The decimal mark in cells such as 1,234: "." or ",".')
]
Tolerance = Annotated[
    float, Option(min=0, metavar="GAP", help="The largest gap at which two numbers agree.")
]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"qverdict {version('qverdict')}")
        raise typer.Exit


@app.callback()
def qverdict(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Does a small quantum layer earn its parameters?

    Start with: qverdict run data.csv --target y
    """


@app.command("plan", help="Say what a study will do and can show. Trains nothing.", **_PASSES_ON)
@app.command("run", help="Run a study, or the default study on a table.", **_PASSES_ON)
def run(
    context: typer.Context,
    file: Annotated[str, Argument(metavar="FILE", help="A study (.yaml), or a table of data.")],
    target: Annotated[str | None, _column("The table's labels: a name, or a position.")] = None,
    task: Annotated[
        str | None,
        Option(metavar="KIND", help="binary, multiclass or regression. Default: by the target."),
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The positive class. Default: the rarer.")
    ] = None,
    drop: Annotated[list[str] | None, _column("Leave a column out. Repeat for more.")] = None,
    keep: Annotated[
        list[str] | None, _column("Use a column that looks like an ID or a leak. Repeat for more.")
    ] = None,
    categorical: Annotated[
        list[str] | None, _column("Read a column's numbers as categories. Repeat for more.")
    ] = None,
    missing: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A spelling of missing. Repeat for more.")
    ] = None,
    group: Annotated[str | None, _column("Rows that share its value are never split.")] = None,
    test: Annotated[
        str | None, Option(metavar="FILE", help="A second table, of the only test rows.")
    ] = None,
    time: Annotated[str | None, _column("Dates or numbers: test on later rows.")] = None,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal: Decimal = None,
    n_qubits: Annotated[int | None, _number("The hybrid's qubits.")] = None,
    n_layers: Annotated[int | None, _number("The hybrid's layers.")] = None,
    encoder: Annotated[
        str | None, Option(metavar="KIND", help="From features to angles: linear, pca or none.")
    ] = None,
    rivals: Annotated[
        bool, Option("--rivals", help="Add logistic regression and gradient boosting.")
    ] = False,
    output_dir: Annotated[
        str | None, Option(metavar="FOLDER", help="Default for a table: results/ITS_NAME.")
    ] = None,
    protocol: Annotated[
        str | None,
        Option(metavar="NAME", help="The defaults: fair, or published for release 0.1's."),
    ] = None,
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="The verdict's, such as accuracy. Default: mcc, or r2."),
    ] = None,
    n_splits: Annotated[int | None, _number("Folds.", "--n-splits", "--folds")] = None,
    n_repeats: Annotated[str | None, _number("Repeats of the cross-validation, or auto.")] = None,
    n_seeds: Annotated[int | None, _number("Initialisations per fold.")] = None,
    max_epochs: Annotated[int | None, _number("The most epochs that a model trains.")] = None,
    random_state: Annotated[int | None, _number("The seed behind all others.")] = None,
    scaling: Annotated[
        str | None,
        Option(metavar="KIND", help="standard, minmax, none, or quantile for heavy tails."),
    ] = None,
    cores: Cores = None,
    profiles: Profiles = None,
) -> None:
    from qverdict.cli.table_study import run_table
    from qverdict.cli.workflow import Call
    from qverdict.config.files import is_study, read_study

    source = _given(
        target=target,
        task=task,
        positive=positive,
        drop=drop,
        keep=keep,
        categorical=categorical,
        missing=missing,
        group=group,
        test=test,
        time=time,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
    )
    models = _given(n_qubits=n_qubits, n_layers=n_layers, encoder=encoder, rivals=rivals or None)
    settings = _given(
        output_dir=output_dir,
        protocol=protocol,
        metric=metric,
        n_splits=n_splits,
        n_repeats=int(n_repeats) if n_repeats and n_repeats.isdecimal() else n_repeats,
        n_seeds=n_seeds,
        max_epochs=max_epochs,
        random_state=random_state,
        scaling=scaling,
    )
    _check_order(file)
    call = Call(context.args, cores, profiles or [], ["plan"] * (context.info_name == "plan"))
    if not is_study(file):
        raise typer.Exit(run_table(file, source, models, settings, call))
    if misplaced := next(iter(source | models), None):
        raise InputError(
            f"--{misplaced.replace('_', '-')} goes with a table, and {file} is a study. "
            "Make the change in the file."
        )
    read_study(file)
    raise typer.Exit(call.run(file, settings))


@app.command()
def init(
    path: Annotated[
        Path, Argument(metavar="[PATH]", help="The file to write, or its folder.")
    ] = Path("study.yaml"),
    example: Annotated[
        str | None, Option(metavar="NAME", help="Start from a packaged study, such as twins.")
    ] = None,
) -> None:
    """Write a study to edit. Overwrites nothing."""
    import shlex

    from qverdict.cli.starting import start_study

    written = start_study(path, example)
    print(f"Wrote {written}. Edit it, then: qverdict run {shlex.quote(str(written))}")


@app.command()
def predict(
    folder: Annotated[
        Path, Argument(metavar="RESULTS", help="A study's results, or the folder of one run.")
    ],
    rows: Annotated[Path, Argument(metavar="ROWS", help="A table with the trained columns.")],
    model: Annotated[
        str | None, Option(metavar="NAME", help="The study's model. Default: its first hybrid.")
    ] = None,
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="The study's dataset, if it has several.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The CSV. Default: standard output."),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Let --output replace a file.")] = False,
    copy: Annotated[
        list[str] | None, _column("Copy a column, such as an ID, to the output. Repeat for more.")
    ] = None,
    trust: Annotated[
        list[str] | None,
        Option(metavar="PACKAGE", help="Let a sklearn model load this package's types."),
    ] = None,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal: Decimal = None,
) -> None:
    """Predict new rows with a study's final model, or with one run."""
    from qverdict.cli.predicting import find_run, predict_file
    from qverdict.data import TableFile

    run = find_run(folder, dataset, model)
    file = TableFile(rows, encoding, separator, decimal)
    predict_file(run, file, output, overwrite, copy or [], trust or [])


@app.command(**_PASSES_ON)
def reproduce(
    context: typer.Context,
    record: Annotated[str, Argument(metavar="RECORD", help="A record.json, or its folder.")],
    output_dir: Annotated[
        Path | None, Option(metavar="FOLDER", help="A new or empty folder. Default: reproduced.")
    ] = None,
    files: Annotated[
        list[str] | None,
        Option("--file", metavar="PATH", help="Where a data or circuit file is now. Repeatable."),
    ] = None,
    tolerance: Tolerance = 1e-9,
    cores: Cores = None,
    profiles: Profiles = None,
) -> None:
    """Rerun a study from its record, and check its numbers."""
    from qverdict.cli.rerunning import rerun
    from qverdict.cli.workflow import Call

    _check_order(record)
    call = Call(context.args, cores, profiles or [])
    raise typer.Exit(rerun(record, output_dir, files or [], tolerance, call))


@app.command()
def compare(
    original: Annotated[Path, Argument(metavar="ORIGINAL", help="A record.json, or its folder.")],
    rerun: Annotated[Path, Argument(metavar="RERUN", help="Another.")],
    tolerance: Tolerance = 1e-9,
) -> None:
    """Say whether two records hold the same numbers."""
    from qverdict.findings.reproduction import compare_records

    outcome = compare_records(original, rerun, tolerance)
    print(outcome)
    raise typer.Exit(not outcome.reproduced)


@app.command()
def datasets(
    word: Annotated[str, Argument(metavar="[WORD]", help="Only names that contain this.")] = "",
) -> None:
    """List the bundled datasets and streams."""
    from qverdict.cli.listing import bundled_lines

    for line in bundled_lines(word):
        print(line, flush=True)


@app.command()
def schema() -> None:
    """Print the JSON schema of a study, for editors."""
    from qverdict.cli.schema import schema_text

    print(schema_text(), end="")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _check_order(file: str) -> None:
    # Only Snakemake knows how many values its options take, so none may come before the file.
    if file.startswith("-"):
        raise InputError(f"Put the file first, and {file} after it.")
