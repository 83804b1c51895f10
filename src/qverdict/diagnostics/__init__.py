"""Why a circuit or a quantum kernel learns, or does not."""

from qverdict.diagnostics.cones import light_cones
from qverdict.diagnostics.gradients import effective_dimension, gradient_variance
from qverdict.diagnostics.grams import alignment, concentration, geometric_difference
from qverdict.diagnostics.readings import diagnose
from qverdict.diagnostics.states import entanglement, expressibility, meyer_wallach

__all__ = [
    "alignment",
    "concentration",
    "diagnose",
    "effective_dimension",
    "entanglement",
    "expressibility",
    "geometric_difference",
    "gradient_variance",
    "light_cones",
    "meyer_wallach",
]
