"""`--config name=value`, read as a study's file would be."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import yaml


def with_nulls(config: Mapping[str, Any], entries: Iterable[str] | None) -> dict[str, Any]:
    """`config`, which has taken `entries`, with None where Snakemake kept `null` as text."""
    settings = dict(config)
    for name, _, text in (entry.partition("=") for entry in entries or ()):
        with suppress(yaml.YAMLError):
            settings = _nulled(settings, {name: yaml.safe_load(text)})
    return settings


def _nulled(value: Any, meant: Any) -> Any:
    if isinstance(value, dict) and isinstance(meant, dict):
        return {k: _nulled(v, meant[k]) if k in meant else v for k, v in value.items()}
    if isinstance(value, list) and isinstance(meant, list) and len(value) == len(meant):
        return list(map(_nulled, value, meant))
    return None if meant is None and value in ("null", "Null", "NULL", "~") else value
