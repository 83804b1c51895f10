"""`qverdict reproduce`: check the data, run the study afresh, and compare the two records."""

import sys
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from qverdict.cli.workflow import Call
from qverdict.config.files import STUDY_FILE, study_text
from qverdict.errors import InputError
from qverdict.findings.reproduction import checked_study, compare_records, read_record
from qverdict.storage.files import write_text
from qverdict.storage.layout import Layout


def rerun(
    path: str, folder: Path | None, files: Sequence[str], tolerance: float, call: Call
) -> int:
    record, folder = read_record(path), _fresh(folder)
    study = checked_study(record, files) | {"output_dir": str(folder)}
    print(f"The data matches the record. Rerunning into {folder}.", file=sys.stderr)
    write_text(study_text(study), folder / STUDY_FILE)
    try:
        # Absolute and last, so that no option of Snakemake's can turn the run on the original.
        status = call.run(folder / STUDY_FILE, {"output_dir": str(folder.absolute())})
    except InputError:
        (folder / STUDY_FILE).unlink()
        raise
    if not Path(Layout(folder).record).is_file():
        raise InputError(f"The rerun left no record in {folder}, so nothing was compared.")
    outcome = compare_records(path, folder, tolerance)
    write_text(f"{outcome}\n", folder / "reproduction.txt")
    print(f"\n{outcome}")
    return status or int(not outcome.reproduced)


def _fresh(folder: Path | None) -> Path:
    """Results already in the folder would be overwritten or, worse, reused as the rerun's."""
    if folder is None:
        names = (Path("reproduced" if n == 1 else f"reproduced-{n}") for n in count(1))
        return next(name for name in names if not name.exists())
    folder = folder.expanduser()  # The shell leaves the ~ of --output-dir=~/x.
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"--output-dir: {folder} is not empty. A rerun needs a new folder.")
    return folder
