"""`qverdict init`: a study to edit, with the schema that lets an editor complete it."""

import re
from contextlib import suppress
from pathlib import Path

from qverdict.cli import packaged
from qverdict.cli.schema import schema_text
from qverdict.config.files import STUDY_FILE, study_text
from qverdict.errors import InputError, suggestion

SCHEMA_FILE = "qverdict.schema.json"


def start_study(path: Path, example: str | None) -> Path:
    """Write the study, and return where."""
    text = _template(example).read_text(encoding="utf-8")
    if path.suffix.lower() not in (".yaml", ".yml"):
        if path.suffix and not path.is_dir():
            raise InputError(f"{path} is no name for a study. End it in .yaml.")
        path /= STUDY_FILE
    # Two studies in one folder of results would replace each other's.
    folder = study_text({"output_dir": f"results/{path.stem}"})
    text, found = re.subn(r"(?m)^output_dir:.*\n", lambda _: folder, text)
    text += "" if found else folder
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        _create(path, f"# yaml-language-server: $schema={SCHEMA_FILE}\n{text}")
    except FileExistsError:
        raise InputError(
            f"{path} already exists. Choose another name, as in qverdict init other.yaml."
        ) from None
    with suppress(FileExistsError):  # The studies of a folder share one.
        _create(path.with_name(SCHEMA_FILE), schema_text())
    return path


def _template(example: str | None) -> Path:
    if example is None:
        return Path(__file__).with_name("starter.yaml")
    if example not in (known := packaged.examples()):
        raise InputError(f'--example: "{example}" is not packaged. {suggestion(example, known)}')
    return known[example]


def _create(path: Path, text: str) -> None:
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
