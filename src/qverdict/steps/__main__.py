"""Run one step cold."""

import sys

from qverdict.steps import run

sys.exit(run(sys.argv[1:]))
