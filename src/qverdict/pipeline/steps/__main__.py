"""Run one step cold."""

import sys

from qverdict.pipeline.steps import run

sys.exit(run(sys.argv[1:]))
