"""The workflow's files: inside the package in a wheel, at the root in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_CARRIED = _PACKAGE / "_workflow"

ROOT = _CARRIED if _CARRIED.is_dir() else _PACKAGE.parents[1]
SNAKEFILE = ROOT / "Snakefile"
DEFAULT_PROFILE = ROOT / "profiles" / "default"


def profiles() -> dict[str, Path]:
    return {path.name: path for path in sorted((ROOT / "profiles").iterdir()) if path.is_dir()}


def examples() -> dict[str, Path]:
    return {path.stem: path for path in sorted((ROOT / "config").glob("*.yaml"))}
