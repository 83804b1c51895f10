"""A user's own code: naming it as `file.py:name`, running it, and seeing what it loads."""

import ast
import hashlib
import os
import sys
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import invalidate_caches, metadata
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple, Self

from qverdict.errors import InputError, suggestion

INSTALL_QISKIT = 'Install the qiskit extra, in a clone of qverdict: pip install ".[qiskit]"'
_QISKIT_EXTRA = ("qiskit", "qiskit_aer", "qiskit_qasm3_import")
_OURS = f"{Path(__file__).parent}{os.sep}"
_NOT_THE_USERS = (_OURS, sysconfig.get_path("stdlib") + os.sep, "<", "/dev/", "/proc/", "/sys/")
_INSTALLED = {"site-packages", "dist-packages", "__pycache__"}


class Reference(NamedTuple):
    """A name in a Python file, or an OpenQASM file. `file` is empty if the text names neither."""

    file: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Split `text` at its last colon, since a path may hold others."""
        if is_qasm(text):
            return cls(text, "circuit")
        file, _, name = text.rpartition(":")
        return cls(file, name)

    def __str__(self) -> str:
        return self.file if is_qasm(self.file) else f"{self.file}:{self.name}"


def is_qasm(path: str) -> bool:
    return path.lower().endswith((".qasm", ".qasm3"))


def is_qiskit_circuit(thing: object) -> bool:
    """Whoever made one has imported Qiskit, so this need not."""
    return isinstance(thing, getattr(sys.modules.get("qiskit"), "QuantumCircuit", ()))


def circuit_name(circuit: Any) -> str:
    """Qiskit numbers a circuit that has no name by how many the process has made."""
    name = getattr(circuit, "name" if is_qiskit_circuit(circuit) else "__name__", "circuit")
    return "circuit" if name.startswith("circuit-") else name


def cause_of(error: BaseException) -> str:
    """What a user's code raised, with the mend if that is our extra."""
    lacks_extra = isinstance(error, ModuleNotFoundError) and error.name in _QISKIT_EXTRA
    return f"{type(error).__name__}: {error}" + f". {INSTALL_QISKIT}" * lacks_extra


class Builder:
    """A function that returns this Qiskit circuit, since settings hold only text and functions."""

    def __init__(self, circuit: Any) -> None:
        self._circuit = circuit.copy()
        self.__name__ = self.__qualname__ = circuit_name(circuit)
        self.__module__ = "qiskit"

    def __call__(self) -> Any:
        return self._circuit


class Script(NamedTuple):
    """An object by the source that defines it, and so in a form that any process can load."""

    path: Path
    code: bytes
    name: str

    @classmethod
    def read(cls, text: str) -> Self:
        """The file of `file.py:name` as it is now. An OpenQASM file becomes a string in Python."""
        file, name = Reference.parse(text)
        if not file or not name.isidentifier():
            raise InputError(f'"{text}" must have the form file.py:name.')
        path = Path(file).expanduser().resolve()
        try:
            if not is_qasm(file):
                return cls(path, path.read_bytes(), name)
            lines = path.read_text("utf-8-sig").splitlines(keepends=True) or [""]
        except OSError as error:
            raise InputError(f"{file} cannot be read: {error.strerror}.") from error
        except UnicodeDecodeError as error:
            raise InputError(f"{file} is not UTF-8, as OpenQASM must be. Save it so.") from error
        quoted = "".join(f"    {line!r}\n" for line in lines)
        return cls(path, f"{name} = (\n{quoted})\n".encode(), name)

    def load(self) -> Any:
        """The object. A file runs once for each content, so its objects keep their identity."""
        with _running:
            loaded = _recordings[-1] if _recordings else _unrecorded
            if (self.path, self.code) not in loaded.scripts:
                loaded.scripts[self.path, self.code] = self._run()
            names = loaded.scripts[self.path, self.code]
        if self.name not in names:
            own = [k for k, v in names.items() if k[0] != "_" and not isinstance(v, ModuleType)]
            raise InputError(f'{self.path} has no "{self.name}". {suggestion(self.name, own)}')
        return names[self.name]

    def _run(self) -> dict[str, Any]:
        module = ModuleType("qverdict_user_script")
        module.__file__ = str(self.path)
        # Dataclasses look their module up while it runs. Left there, it would be pickled by name.
        sys.modules[module.__name__] = module
        try:
            exec(compile(self.code, self.path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(f"{self.path} does not import: {cause_of(error)}") from error
        finally:
            del sys.modules[module.__name__]
        return vars(module)


@dataclass
class Loaded:
    """What a user's code has loaded in this process."""

    files: dict[str, str | None] = field(default_factory=dict)
    """Its modules and data files by absolute path, each with its `digest` when first read."""
    packages: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    modules: dict[str, ModuleType] = field(default_factory=dict)
    scripts: dict[tuple[Path, bytes], dict[str, Any]] = field(default_factory=dict)

    @property
    def distributions(self) -> dict[str, str]:
        """The version of each installed distribution that it imports, by name."""
        packages = self.packages - sys.stdlib_module_names - {"qverdict"} - self.modules.keys()
        return dict(sorted(pair for package in packages for pair in _providers(package)))

    def add_file(self, path: str) -> None:
        if path not in self.files and path not in self.written:
            self.files[path] = digest(path)

    def add_source(self, path: str) -> None:
        if path in self.files:
            return
        self.add_file(path)
        # Importing what is already loaded raises no event, so the statements are read as well.
        with suppress(OSError, SyntaxError, ValueError):
            for node in ast.walk(ast.parse(Path(path).read_bytes())):
                if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                    parent = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                    for alias in node.names:
                        self.add_import(parent + alias.name)

    def add_import(self, name: str) -> None:
        self.packages.add(name.partition(".")[0])
        while name:
            if file := _users_file(sys.modules.get(name)):
                self.add_source(file)
            name = name.rpartition(".")[0]


_running = threading.RLock()
_unrecorded = Loaded()
_recordings: list[Loaded] = []
_earlier: dict[tuple[str, ...], Loaded] = {}


@contextmanager
def recording(*sources: str) -> Iterator[Loaded]:
    """Note the modules and files that a user's code loads within the block.

    A later block for the same sources goes on with the same modules and record while no file has
    changed, and imports everything afresh otherwise. Blocks are for one thread at a time. Files
    that compiled code or another process opens are not seen.

    Parameters
    ----------
    *sources
        What the block runs: each a `file.py:name`, or an import path such as `package.Class`.
    """
    _install_hook()
    for other in _earlier.values():  # Left in place, a shared module's own loads would be missed.
        for name in other.modules:
            sys.modules.pop(name, None)
    loaded = _earlier.get(key := (str(Path.cwd()), *sources))
    if loaded is None or any(digest(path) != known for path, known in loaded.files.items()):
        loaded = _earlier[key] = Loaded()
        invalidate_caches()
    for source in sources:
        if not Reference.parse(source).file:
            loaded.add_import(source)
        elif is_qasm(source):
            loaded.packages |= {"qiskit", "qiskit_qasm3_import"}
    before = set(sys.modules)
    sys.modules.update(loaded.modules)
    # Bytecode passes for current after an edit of the same size within the same second.
    no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, bool(sources)
    _recordings.append(loaded)
    try:
        yield loaded
    finally:
        _recordings.pop()
        sys.dont_write_bytecode = no_bytecode
        new = {name: sys.modules[name] for name in sys.modules.keys() - before}
        loaded.modules = {name: module for name, module in new.items() if _users_file(module)}


def digest(path: str) -> str | None:
    """The SHA-256 of a file, or None if there is none to read."""
    if not Path(path).is_file():  # Reading a pipe would empty it.
        return None
    with suppress(OSError), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


@cache
def _install_hook() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event not in {"open", "exec"} or not _recordings:
        return
    if event == "exec":
        if _is_users(file := getattr(args[0], "co_filename", "<")) and Path(file).is_file():
            _recordings[-1].add_source(_absolute(file))
    elif not isinstance(args[0], int) and _called_by_user(sys._getframe().f_back):
        path = _absolute(args[0])
        if args[2] & (os.O_WRONLY | os.O_CREAT):
            _recordings[-1].written.add(path)
        elif _is_users(path) and not Path(path).is_dir():
            _recordings[-1].add_file(path)


def _called_by_user(frame: FrameType | None) -> bool:
    """Whether a library acts for the user's code, rather than for ours or for its own import."""
    while frame and not frame.f_code.co_filename.startswith((_OURS, "<frozen importlib")):
        if _absolute(frame.f_code.co_filename) in _recordings[-1].files:
            return True
        frame = frame.f_back
    return False


def _absolute(path: str | bytes) -> str:
    return str(Path(os.fsdecode(path)).absolute())


def _is_users(path: str) -> bool:
    return not path.startswith(_NOT_THE_USERS) and _INSTALLED.isdisjoint(Path(path).parts)


def _users_file(module: ModuleType | None) -> str | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    is_users = isinstance(file, str) and Path(file).is_absolute() and _is_users(file)
    return file if is_users else None


@cache
def _providers(package: str) -> list[tuple[str, str]]:
    try:
        found = [metadata.distribution(package)]
    except metadata.PackageNotFoundError:  # It goes by another name, which takes a slow search.
        found = [metadata.distribution(name) for name in _by_package().get(package, [])]
    return [(distribution.name, distribution.version) for distribution in found]


_by_package = cache(metadata.packages_distributions)
