"""What is predicted: how scores become decisions and probabilities, and how those are scored."""

from qverdict.tasks.base import Metric, Rule, Scored, Task
from qverdict.tasks.binary import BINARY

TASKS: dict[str, Task] = {task.name: task for task in (BINARY,)}

__all__ = ["BINARY", "TASKS", "Metric", "Rule", "Scored", "Task"]
