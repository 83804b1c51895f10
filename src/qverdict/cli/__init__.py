"""The `qverdict` command: a thin layer over the packaged workflow."""

import sys

from qverdict.errors import InputError


def main(arguments: list[str] | None = None) -> None:
    """Run the command, and end a user's mistake with its message alone."""
    from qverdict.cli.commands import app

    try:
        app(arguments, prog_name="qverdict")
    except InputError as error:
        sys.exit(str(error))
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"{error.filename}: {error.strerror}. Check the path.")
