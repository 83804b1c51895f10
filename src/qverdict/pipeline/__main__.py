"""Run one step cold."""

import sys

from qverdict.pipeline.files import run

sys.exit(run(sys.argv[1:]))
