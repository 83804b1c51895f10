"""What is predicted: how scores become decisions and probabilities, and how those are scored."""

from qverdict.tasks.base import Metric, Rule, Scored, Task
from qverdict.tasks.binary import BINARY
from qverdict.tasks.multiclass import MULTICLASS
from qverdict.tasks.regression import REGRESSION

TASKS: dict[str, Task] = {task.name: task for task in (BINARY, MULTICLASS, REGRESSION)}

__all__ = ["BINARY", "MULTICLASS", "REGRESSION", "TASKS", "Metric", "Rule", "Scored", "Task"]
