"""Calling Snakemake on the packaged workflow, in this process so that signals reach it."""

import io
import json
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qverdict.cli import packaged
from qverdict.errors import InputError, suggestion
from qverdict.launch.nulls import with_nulls


@dataclass(frozen=True)
class Call:
    """What the user asked of Snakemake."""

    arguments: Sequence[str] = ()
    cores: str | None = None
    profiles: Sequence[str] = ()
    targets: Sequence[str] = ()

    def run(self, study: str | Path, overrides: Mapping[str, Any] | None = None) -> int:
        """The exit status. A study that is refused before any job raises `InputError`."""
        from snakemake.cli import args_to_api
        from snakemake.exceptions import print_exception

        parser, options = self.parsed(study, overrides or {})
        try:
            return 0 if args_to_api(options, parser) else 1
        except SystemExit as stop:
            if isinstance(stop.code, str):
                raise InputError(stop.code) from None
            raise
        except Exception as error:  # As Snakemake's own command does.
            print_exception(error)
            return 1

    def configured(self, study: dict[str, Any]) -> dict[str, Any]:
        """The study as it will run, with what `--config` overrides."""
        from snakemake.cli import parse_config
        from snakemake.utils import update_config

        entries = _parse(self._words())[1].config
        try:
            update_config(study, parse_config(entries))
        except ValueError as error:
            raise InputError(f"--config: {error}") from None
        return with_nulls(study, entries)

    def parsed(
        self, study: str | Path, overrides: Mapping[str, Any]
    ) -> tuple[ArgumentParser, Namespace]:
        from snakemake.cli import parse_cores

        parser, options = _parse(self._words())
        options.configfile = [Path(study), *options.configfile]
        options.config = [*(options.config or ()), *map(_override, overrides.items())]
        # Decided after profiles are read: on a cluster, cores would cap the whole allocation.
        if options.executor in (None, "local") and not (options.cores or options.jobs):
            options.cores = parse_cores("all")
        return parser, options

    def _words(self) -> list[str]:
        return [
            f"--snakefile={packaged.SNAKEFILE}",
            # Left to itself, Snakemake would prefer a profiles/default in the working directory.
            f"--workflow-profile={packaged.DEFAULT_PROFILE}",
            *(f"--profile={_profile(name)}" for name in self.profiles),
            *([f"--cores={self.cores}"] if self.cores else []),
            *self.targets,
            *self.arguments,
        ]


def _override(setting: tuple[str, Any]) -> str:
    # Quotes keep a folder called 007 as text, and spaces keep Snakemake from stripping them.
    key, value = setting
    return f"{key}= {json.dumps(value, ensure_ascii=False)} "


def _profile(name: str) -> str:
    """The user's own profile of this name, or else the packaged one."""
    from snakemake.cli import get_profile_dir

    if name == "none" or get_profile_dir(name):
        return name
    if name not in (known := packaged.profiles()):
        raise InputError(f'--profile: "{name}" is not a profile. {suggestion(name, known)}')
    return str(known[name])


def _parse(words: list[str]) -> tuple[ArgumentParser, Namespace]:
    """Snakemake's parser, less the two pages of usage that it prints before a complaint."""
    from snakemake.cli import parse_args

    try:
        with redirect_stderr(io.StringIO()) as said:
            return parse_args(words)
    except SystemExit as stop:
        if not stop.code:
            raise
        complaint = said.getvalue().rpartition(" error: ")[2].strip()
    except Exception as error:  # Its checks of single values raise errors of several kinds.
        complaint = str(error)
    raise InputError(f"{complaint}\nSee qverdict run --help, and snakemake --help.")
