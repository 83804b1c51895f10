"""The `qverdict` command: a thin layer over the packaged workflow."""

import atexit
import gc
import sys

from qverdict.errors import InputError


def main(arguments: list[str] | None = None) -> None:
    """Run the command, and end a user's mistake with its message alone."""
    if arguments is None:
        _hurry(sys.argv[1:])
    from qverdict.cli.commands import app

    try:
        app(arguments, prog_name="qverdict")
    except InputError as error:
        sys.exit(str(error))
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"{error.filename}: {error.strerror}. Check the path.")


def _hurry(words: list[str]) -> None:
    """For a process that is the command's own."""
    gc.set_threshold(200_000)  # Imports make many objects, and no garbage to search for.
    atexit.register(gc.freeze)
    if words[:1] in (["run"], ["plan"]) and {"--help", "--dry-run", "-n"}.isdisjoint(words):
        from qverdict.launch.workers import start_early

        start_early()
