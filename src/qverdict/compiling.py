"""Numba kernels, cached on disk wherever that is possible and safe."""

import hashlib
import inspect
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding

Function = TypeVar("Function", bound=Callable[..., Any])

_compiling = threading.RLock()
_kernels: list[Any] = []


def kernel(*, uses: Sequence[ModuleType] = (), **options: Any) -> Callable[[Function], Function]:
    """A decorator like `numba.njit(cache=True)`, for many processes that share one cache.

    Numba numbers a function's cache files in order of arrival. Two processes that compile it for
    different types or processors take the same number, and one then loads the other's machine
    code for good. Here each version has a name of its own, and so files of its own. Where no
    folder is writable, each process compiles for itself.

    Parameters
    ----------
    uses
        Other modules whose code is compiled into the kernel, so that editing them renews it.
    **options
        Passed to `numba.njit`.
    """

    def decorate(function: Function) -> Function:
        dispatcher: Any = numba.njit(**options)(function)
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return function
        name, compile_for = function.__name__, dispatcher.compile

        def compile_cached(signature: Any) -> Any:
            sources = [_source(module) for module in (inspect.getmodule(function), *uses)]
            version = repr((signature, inspect.getclosurevars(function).nonlocals, processor()))
            digest = hashlib.sha256("".join([version, *sources]).encode()).hexdigest()
            with _compiling:
                function.__qualname__ = f"{name}_{digest[:16]}"
                with suppress(RuntimeError):  # No folder is writable.
                    dispatcher.enable_caching()
                with suppress(OSError):  # The disk is full, but the code is compiled by then.
                    return compile_for(signature)
                return compile_for(signature)

        # Were Numba to stop calling this method, kernels would go uncached, but still be right.
        dispatcher.compile = compile_cached
        _kernels.append(dispatcher)
        return cast(Function, dispatcher)

    return decorate


def fills_a_cache() -> bool:
    """Whether this process has had to compile a kernel, and has somewhere to keep it."""
    return any(each.stats.cache_misses and each.stats.cache_path for each in _kernels)


@cache
def processor() -> tuple[str, str]:
    """The name and the features, such as `+avx2,-avx512f`, that Numba compiles for."""
    config: Any = numba.config
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten() if config.ENABLE_AVX else ""
    return config.CPU_NAME or binding.get_host_cpu_name(), features


@cache
def _source(module: ModuleType) -> str:
    return inspect.getsource(module)
