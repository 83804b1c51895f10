"""`help()` on any public name tells what it takes."""

import inspect
import re
from importlib import import_module

import pytest

PACKAGES = ["", ".circuits", ".circuits.noise", ".data", ".metrics", ".models", ".stats", ".stream"]
PACKAGES += [".diagnostics"]
MODULES = [import_module(f"qverdict{name}") for name in PACKAGES]
# Users get these, or their subclasses, and never make one.
RESULTS = re.compile(
    r"\w*(Result|Results|Comparison|Judgement|Verdict|Threshold)|FittedRun|Classifier|Hybrid"
)


def made_by_users():
    for module in MODULES:
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.isfunction(thing) or (
                inspect.isclass(thing) and thing.__module__.startswith("qverdict")
            ):
                yield pytest.param(thing, id=f"{module.__name__}.{name}")


@pytest.mark.parametrize("thing", [*made_by_users()])
def test_its_docstring_names_its_parameters(thing):
    assert thing.__doc__
    if RESULTS.fullmatch(thing.__name__) or (
        inspect.isclass(thing) and issubclass(thing, Exception)
    ):
        return
    # A subclass with the same parameters may leave them to its parent.
    family = thing.__mro__[:2] if inspect.isclass(thing) else [thing]
    listed = "".join((each.__doc__ or "").partition("Parameters\n")[2] for each in family)
    parameters = inspect.signature(thing).parameters
    assert not [name for name in parameters if not re.search(rf"\b{name}\b", listed)]
