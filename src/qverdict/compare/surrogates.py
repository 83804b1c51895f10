"""When a circuit can be replaced by a classical model on its own frequencies."""

from qverdict.config.models import Surrogate
from qverdict.config.settings import Study

REPLACEABLE = (
    "A classical model on its own frequencies is as good, to within the margin, so this circuit "
    "can be replaced."
)


def meets_its_surrogate(study: Study, model: str, against: str) -> bool:
    """Of such a pair, the answer no means that the circuit can be replaced."""
    other = study.models.get(against)
    return isinstance(other, Surrogate) and other.of == model
