"""What the evaluator's options put between the stream and the model."""

from collections import deque
from copy import copy
from typing import Any, Protocol

from qverdict.stream.scaling import Features, TargetScaler


class OnlineModel(Protocol):
    def predict_one(self, x: Features, /) -> Any: ...

    def learn_one(self, x: Features, y: Any, /) -> Any: ...


class StandardTarget:
    """Trains on z-scores and predicts in the original units.

    The statistics move only in `learn_one`, so no target can reach its own prediction.
    """

    def __init__(self, model: OnlineModel) -> None:
        self.model, self.scaler = model, TargetScaler()

    def predict_one(self, x: Features) -> float | None:
        score = self.model.predict_one(x)
        return None if score is None else self.scaler.restore(score)

    def learn_one(self, x: Features, y: float) -> None:
        self.model.learn_one(x, self.scaler.learn(y))


class LateLabels:
    """Holds each label back until `delay` further instances have been predicted."""

    def __init__(self, model: OnlineModel, delay: int) -> None:
        self.model, self.delay = model, delay
        self.now = 0
        self.waiting: deque[tuple[int, Features, Any]] = deque()

    def predict_one(self, x: Features) -> Any:
        if self.waiting and self.waiting[0][0] <= self.now:
            _, earlier, label = self.waiting.popleft()
            self.model.learn_one(earlier, label)
        self.now += 1
        return self.model.predict_one(x)

    def learn_one(self, x: Features, y: Any) -> None:
        # A generator may refill the same dict for its next instance.
        self.waiting.append((self.now + self.delay, copy(x), y))
