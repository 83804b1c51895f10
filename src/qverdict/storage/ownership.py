"""Whose a results folder is, which of its files qverdict made, and the lock on it."""

import errno
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from qverdict.errors import InputError
from qverdict.storage.files import PathLike, check_format, read_json, write_json
from qverdict.storage.layout import FORMAT_VERSION

LEDGER, LOCK = "jobs/ledger.json", "jobs/running.lock"
_MOST_NAMED = 5
_held: set[Path] = set()


@contextmanager
def locked(folder: PathLike) -> Iterator[None]:
    """Keep other processes out of `folder`. The system ends the lock if this process dies."""
    import fcntl  # Windows has none, and can still read results.

    path = Path(folder, LOCK).expanduser().resolve()
    if path in _held:
        yield
        return
    new = [parent for parent in path.parents if not parent.exists()]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a")
    except OSError as error:
        raise unwritable(folder, error) from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            taken = not os.path.samestat(os.fstat(file.fileno()), path.stat())
        except OSError as error:  # Some cluster file systems are mounted without locks.
            taken = error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
        if taken:
            raise InputError(
                f"output_dir: another run is writing in {folder}. Wait until it ends, or choose "
                "another folder."
            )
        _held.add(path)
        try:
            yield
        finally:
            _held.remove(path)
            with suppress(OSError):
                path.unlink()
                for parent in new:  # A run that wrote nothing leaves nothing.
                    parent.rmdir()


def unwritable(folder: PathLike, error: OSError) -> InputError:
    return InputError(
        f"output_dir: cannot write in {folder} ({error.strerror}). Make room there, or choose "
        "another folder."
    )


@dataclass(frozen=True)
class Owner:
    """A study, in terms that last through its edits. Paths start at the results folder."""

    output_dir: str
    files: list[str] = field(default_factory=list)
    """The files that hold its settings; none for a study made in Python."""
    sources: list[str] = field(default_factory=list)
    """Each table and target that it asks about, by the table's place and again by its content."""

    def may_replace(self, earlier: "Owner", root: Path) -> bool:
        ours, theirs = set(self.files), set(earlier.files)
        if ours and theirs and (self.output_dir == earlier.output_dir or earlier._names(root)):
            if ours <= theirs or theirs <= ours:
                return True
            if all(os.path.exists(root / file) for file in theirs):  # noqa: PTH110
                return False
        # The folder has been moved or the study renamed, so its data must tell.
        return not (earlier.sources and set(earlier.sources).isdisjoint(self.sources))

    def _names(self, root: Path) -> bool:
        """Whether its `output_dir` leads to `root`, from this working directory or another."""
        given = Path(self.output_dir)
        return given.resolve() == root or root.parts[-len(given.parts) :] == given.parts


class Ledger:
    """The files in a folder that qverdict made or is about to make, by their paths within it."""

    def __init__(self, folder: PathLike) -> None:
        self.root = Path(folder)
        self.owner: Owner | None = None
        path = self.root / LEDGER
        try:
            stored = check_format(read_json(path), path)
            self.owner, self.files = Owner(**stored["owner"]), set(stored["files"])
        except (FileNotFoundError, NotADirectoryError):
            self.files = _made_without_a_ledger(self.root)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"{path} is not qverdict's list of its files. Move it away, or choose another "
                "output_dir."
            ) from None

    def relative(self, path: PathLike) -> str:
        return os.path.relpath(Path(path).expanduser().resolve(), self.root.resolve())

    def check(self, owner: Owner, writes: Collection[str], reads: Iterable[PathLike]) -> None:
        """Refuse a study that would take another's folder, or replace an input or a user's file."""
        ours = self.files.union(writes)
        for path in reads:
            # A dataset may be a folder, and must then not hold the results.
            if (name := self.relative(path)) in ours or set(Path(name).parts) <= {".."}:
                raise InputError(
                    f"{path} is an input of the study, and also where qverdict keeps a result. "
                    "Choose another output_dir, or move the file."
                )
        if self.owner and not owner.may_replace(self.owner, self.root.resolve()):
            names = (os.path.relpath(self.root.resolve() / file) for file in self.owner.files)
            whose = f" ({', '.join(names)})" if self.owner.files else ""
            raise InputError(
                f"output_dir: {self.root} holds the results of another study{whose}. Choose "
                "another folder, or move those results away."
            )
        new = (f"{self.root}/{name}" for name in writes if name not in self.files)
        if clashes := sorted(filter(os.path.lexists, new)):
            more = len(clashes) - _MOST_NAMED
            named = ", ".join(map(os.path.normpath, clashes[:_MOST_NAMED]))
            raise InputError(
                f"output_dir: the study would replace {named}{f' and {more} more' * (more > 0)}, "
                "which qverdict did not make. Choose another folder, or move what is in the way."
            )

    def claim(self, owner: Owner, writes: Iterable[str]) -> None:
        """Note files before they are written, so that a run that is killed still owns them."""
        self.owner = owner
        self.files = {name for name in self.files if os.path.lexists(f"{self.root}/{name}")}
        self.files.update(writes)
        stored = {"owner": asdict(owner), "files": sorted(self.files)}
        write_json({"format_version": FORMAT_VERSION, **stored}, self.root / LEDGER, indent=0)

    def remove(self, names: Iterable[str]) -> None:
        """Delete those of `names` that are ours, and the folders that this leaves empty."""
        for name in map(Path, filter(self.files.__contains__, names)):
            if name.is_absolute() or ".." in name.parts:
                continue
            with suppress(FileNotFoundError, IsADirectoryError):
                (self.root / name).unlink()
            with suppress(OSError):
                for parent in name.parents[:-1]:
                    (self.root / parent).rmdir()


# What release 0.1, which kept no ledger, wrote in each kind of folder and for each step.
_RELEASED_FOLDERS = {
    "datasets/*": "dataset.job data.parquet profile.json",
    "folds/*/*": "split.job fold.job indices.parquet train.parquet validation.parquet "
    "test.parquet preprocessor.json seeds.json",
    "tuning/*/*/*": "tune.job trials.parquet",
    "runs/*/*/*/*": "train.job noise.job shots.job metrics.parquet predictions.parquet run.json "
    "history.parquet weights.safetensors circuit.py noise.parquet shots.parquet",
    "scores/*": "calibrate.job calibration.parquet calibration_differences.parquet "
    "reliability.parquet",
    "scores/*/models/*": "probe.job shifts.parquet constraints.parquet cost.parquet",
    "stream_runs/*/*/*": "stream.job result.json",
}
_RELEASED_STEPS = {
    "summary": "runs.parquet summary.csv comparisons.csv cross_dataset.json record.json "
    "verdicts.txt",
    "tables": "cost.csv calibration.csv calibration_differences.csv reliability.csv noise.csv "
    "noise_summary.csv shots.csv shifts.csv constraints.csv",
    "streams": "streams/runs.csv streams/curves.csv streams/table.txt streams/*/summary.json "
    "streams/*/*/*.json streams/*/*/*/run_*.json streams/*/*/*/aggregate.json",
    "report": "report.html summary.tex figures/captions.txt jobs/figures.json",
    "plan": "plan.csv plan.txt",
    "calibration_control": "calibration_control/record.json calibration_control/metrics.csv "
    "calibration_control/reliability.pdf",
}
# Signs that a step ran, for a folder whose jobs/ and logs/ were cleared away.
_RELEASED_SIGNS = {"summary": "runs.parquet", "tables": "runs.parquet", "streams": "stream_runs"}
_RELEASED_LOGS = "dataset split fold tune train noise shots probe calibrate stream"


def _made_without_a_ledger(root: Path) -> set[str]:
    """Stamps show that the folder is qverdict's, and the names then say which files are."""
    worked = any(root.glob("datasets/*/dataset.job")) or any(root.glob("stream_runs/*/*/*/*.job"))
    found: list[Path] = []
    if worked:
        for pattern, names in _RELEASED_FOLDERS.items():
            found += [folder / name for folder in root.glob(pattern) for name in names.split()]
        found += [log for s in _RELEASED_LOGS.split() for log in root.glob(f"logs/{s}/**/*.log")]
    for step, patterns in _RELEASED_STEPS.items():
        stamp, log = root / f"jobs/{step}.job", root / f"logs/{step}.log"
        sign = root / _RELEASED_SIGNS[step] if step in _RELEASED_SIGNS else log
        if not (stamp.exists() or (worked and (log.exists() or sign.exists()))):
            continue
        files = [file for pattern in patterns.split() for file in root.glob(pattern)]
        if step == "tables":  # A study has only some of these. Their headings and stamp tell which.
            files = list(filter(_has_our_heading, files))
            with suppress(OSError, ValueError, KeyError):
                sizes = read_json(stamp)["sizes"]
                files = [file for file in files if file.stat().st_size in sizes]
        found += [stamp, log, *files]
    with suppress(OSError, ValueError, TypeError):
        found += [root / "figures" / name for name in read_json(root / "jobs/figures.json")]
    return {file.relative_to(root).as_posix() for file in found if file.is_file()}


def _has_our_heading(table: Path) -> bool:
    with suppress(OSError), table.open("rb") as file:
        return file.readline().startswith(b"dataset,model,")
    return False
