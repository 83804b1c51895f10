"""`qverdict run data.csv --target y`: the study that a table and some options stand for."""

import hashlib
import re
import sys
import unicodedata
from pathlib import Path
from typing import Any

from qverdict.cli.workflow import Call
from qverdict.config.datasets import DatasetSettings
from qverdict.config.files import STUDY_FILE, study_text
from qverdict.config.settings import Study
from qverdict.errors import InputError
from qverdict.findings.reproduction import read_record
from qverdict.storage.files import write_text
from qverdict.storage.layout import Layout
from qverdict.storage.ownership import locked

Options = dict[str, Any]

_NAME_COLUMNS = ("target", "drop", "keep", "categorical", "group", "time")


def run_table(file: str, source: Options, models: Options, settings: Options, call: Call) -> int:
    if call.arguments and not call.arguments[0].startswith("-"):
        raise InputError(
            f'"{call.arguments[0]}" belongs to no option. Quote a name that has spaces, and repeat '
            "an option for each value: --drop a --drop b."
        )
    try:
        return _save_and_run(call.configured(table_study(file, source, models, settings)), call)
    except InputError as error:
        raise InputError(_as_options(str(error), dataset_name(file))) from None


def table_study(file: str, source: Options, models: Options, settings: Options) -> Options:
    if not Path(file).expanduser().exists():
        raise InputError(f"{file} is not a file. Give a study (.yaml) or a table of data.")
    if "target" not in source:
        raise InputError(f"Name the column of {file} to predict, as in --target y.")
    name = dataset_name(file)
    columns = {k: _column(v) for k, v in source.items() if k in _NAME_COLUMNS}
    study = {
        "output_dir": f"results/{name}",
        "datasets": {name: {"path": file, **source, **columns}},
        "models": _models(**models),
        **settings,
    }
    Study.checked(study)
    return study


def dataset_name(file: str) -> str:
    """The file's name without its endings, in the characters that a dataset's name may have."""
    name = unicodedata.normalize("NFC", Path(file).name)
    stem = Path(re.sub(r"(?i)\.(gz|bz2|xz|zst|zip)$", "", name)).stem
    short = "_".join(re.findall(r"\w+(?:-\w+)*", stem)).encode()[:64].decode(errors="ignore")
    return short or "data"


def _column(given: Any) -> Any:
    """A whole number is a position, as it is in YAML."""
    if isinstance(given, list):
        return [_column(each) for each in given]
    return int(given) if re.fullmatch(r"0|-?[1-9][0-9]*", given) else given


def _models(rivals: bool = False, **circuit: int | str) -> Options:
    return {
        "hybrid": {"kind": "serial", **circuit},
        "control": {"kind": "control", "of": "hybrid"},
        **{kind: {"kind": kind} for kind in ("logistic", "boosting") if rivals},
    }


def _save_and_run(study: Options, call: Call) -> int:
    study = study | {"output_dir": Study.checked(study).output_dir}  # As text, and with ~ expanded.
    with locked(study["output_dir"]):  # Else the study of a run in progress would be replaced.
        return _run_in_place_of_earlier(study, call)


def _run_in_place_of_earlier(study: Options, call: Call) -> int:
    path = Path(study["output_dir"], STUDY_FILE)
    earlier = path.read_text(encoding="utf-8", errors="replace") if path.exists() else None
    if earlier is not None and earlier != _signed(earlier.partition("\n")[2]):
        raise InputError(
            f"{path} was written or edited by hand, and would be lost. "
            "Run that study, or choose another --output-dir."
        )
    _check_replaceable(study, made_here=earlier is not None)
    record = Path(Layout(study["output_dir"]).record)
    recorded = record.read_bytes() if record.exists() else None
    write_text(_signed(study_text(study)), path)
    try:
        status = call.run(path)
    except InputError:  # Nothing ran, so the results are still those of the earlier study.
        path.unlink() if earlier is None else write_text(earlier, path)
        raise
    if earlier is not None and record.exists() and record.read_bytes() == recorded:
        write_text(earlier, path)  # Likewise after a plan or a dry run.
    else:
        print(f"The study: {path}", file=sys.stderr)
    return status


def _signed(text: str) -> str:
    """The text under a heading by which a later call can tell that nobody has edited it."""
    checksum = hashlib.sha256(text.encode()).hexdigest()[:8]
    return f"# Made by qverdict ({checksum}). To go further, edit and run this file.\n{text}"


def _check_replaceable(study: Options, made_here: bool) -> None:
    """New options may replace results. Another table of the same name, or target, may not."""
    record = Path(Layout(study["output_dir"]).record)
    if record.exists() and not (
        made_here and _questions(read_record(record)["study"]) == _questions(study)
    ):
        raise InputError(
            f"{record.parent} holds the results of another table, target or study. "
            "Choose another --output-dir, or move those results away."
        )


def _questions(study: Options) -> list[tuple[Path, str]]:
    return [
        (Path(source["path"] or "").expanduser().resolve(), str(source["target"]).casefold())
        for source in study.get("datasets", {}).values()
    ]


def _as_options(message: str, name: str) -> str:
    """Messages name settings, which this user knows as options."""
    setting = (
        rf"datasets\.{re.escape(name)}\.({'|'.join(DatasetSettings.model_fields)})\b"
        r"|models\.hybrid\.(n_qubits|n_layers|encoder)\b"
        r"|^(n_splits|n_repeats|n_seeds|max_epochs|random_state|scaling|protocol|metric"
        r"|output_dir)(?=:)"
    )
    return re.sub(
        setting, lambda at: f"--{at[at.lastindex or 0].replace('_', '-')}", message, flags=re.M
    )
