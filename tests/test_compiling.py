"""Kernels and Numba's cache."""

import sys
from importlib import import_module

import numba
import pytest

SOURCE = """
from qverdict.compiling import kernel

@kernel()
def double(x):
    return x + x
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Gives the kernel as a new process would find it."""
    (tmp_path / "a_kernel.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def fresh():
        sys.modules.pop("a_kernel", None)
        return import_module("a_kernel").double

    return fresh


def test_each_signature_has_cache_files_of_its_own(load, tmp_path):
    assert (load()(2), load()(0.25)) == (4, 0.5)
    assert len(list(tmp_path.rglob("*.nbi"))) == len(list(tmp_path.rglob("*.1.nbc"))) == 2
    double = load()
    assert (double(2), double(0.25)) == (4, 0.5)
    assert double.stats.cache_hits.total() == 2


def test_a_kernel_runs_where_no_cache_can_be_written(load, tmp_path, monkeypatch):
    (blocked := tmp_path / "__pycache__").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(blocked))
    monkeypatch.setenv("HOME", str(blocked))
    assert load()(2) == 4
    assert not list(tmp_path.rglob("*.nbi"))
