"""What a user's code loads, and that a long-lived process follows its edits."""

import hashlib
import sys
from importlib import metadata
from pathlib import Path
from pkgutil import resolve_name

import pytest

from qverdict.usercode import Script, recording

HELPER = """
import functools, numpy, yaml
STEP = 1

@functools.cache
def offset():
    return float(numpy.loadtxt("offset.txt"))
"""
SCRIPT = """
import its_helper

def f():
    with open("log.txt", "w") as log:
        log.write("called")
    return its_helper.STEP + its_helper.offset()
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    files = {"its_helper.py": HELPER, "a.py": SCRIPT, "its_model.py": SCRIPT, "offset.txt": "10"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in ("its_helper", "its_model"):
        sys.modules.pop(name, None)


def run(source):
    with recording(source) as loaded:
        function = Script.read(source).load() if ":" in source else resolve_name(source)
        with Path(__file__).open():  # not the user's doing
            return function(), loaded, function


def test_each_source_has_its_modules_files_and_distributions_however_warm_the_process(folder):
    for source, file in [("a.py:f", "a.py"), ("its_model.f", "its_model.py")] * 2:
        value, loaded, _ = run(source)
        paths = [folder / name for name in (file, "its_helper.py", "offset.txt")]
        assert value == 11
        assert loaded.files == {str(p): hashlib.sha256(p.read_bytes()).hexdigest() for p in paths}
        assert loaded.distributions == {n: metadata.version(n) for n in ("PyYAML", "numpy")}


@pytest.mark.parametrize("source", ["a.py:f", "its_model.f"])
def test_code_is_loaded_again_just_when_something_it_loaded_has_changed(folder, source):
    assert run(source)[2] is run(source)[2]
    (folder / "offset.txt").write_text("20")
    assert run(source)[0] == 21
    (folder / "its_helper.py").write_text(HELPER.replace("STEP = 1", "STEP = 2"))
    assert run(source)[0] == 22
