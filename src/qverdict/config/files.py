"""Study files, read and written."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from qverdict.errors import InputError

STUDY_FILE = "study.yaml"


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML libraries silently keep the last."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        lines: dict[str, int] = {}
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in lines:
                problem = f'"{key.value}" is already given on line {lines[key.value]}'
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            lines[key.value] = key.start_mark.line + 1
        return node


def is_study(path: str | Path) -> bool:
    return Path(path).suffix.lower() in (".yaml", ".yml", ".json")


def read_study(path: str | Path) -> dict[str, Any]:
    """The settings as written. Snakemake reads them too, but would not say where a fault is."""
    try:
        settings = yaml.load(Path(path).read_text(encoding="utf-8"), _Loader)
    except FileNotFoundError:
        raise InputError(
            f"{path} does not exist. Check the path, or write a study with qverdict init."
        ) from None
    except (UnicodeDecodeError, yaml.reader.ReaderError):
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_fault(path, error)) from None
    if not isinstance(settings, dict) or not settings:
        found = "is not a list of settings" if settings else "is empty"
        raise InputError(f"{path} {found}. The least is: datasets: {{yeast: {{bundled: yeast3}}}}")
    return settings


def study_text(settings: Mapping[str, Any]) -> str:
    return yaml.safe_dump(dict(settings), sort_keys=False, allow_unicode=True)


def _syntax_fault(path: str | Path, error: yaml.MarkedYAMLError) -> str:
    mark, opened = error.problem_mark, error.context_mark
    place = f"{path}, line {mark.line + 1}, column {mark.column + 1}" if mark else path
    if "'\\t'" in str(error.problem):
        return f"{place}: YAML allows no tab here. Use spaces."
    within = f" ({error.context} from line {opened.line + 1})" if opened else ""
    return f"{place}: {error.problem}{within}. Mend the YAML there."
