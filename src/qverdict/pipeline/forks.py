"""Sharing work among forks of this process, which need import nothing and be sent nothing."""

import gc
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

from joblib import wrap_non_picklable_objects

Value = TypeVar("Value")

_inherited: list[Callable[[], Any]] = []


def can_fork() -> bool:
    """Another thread may hold a lock, and neither JAX nor macOS's libraries survive a fork."""
    return sys.platform == "linux" and threading.active_count() == 1 and "jax" not in sys.modules


def shared(calls: Sequence[Callable[[], Value]]) -> Iterator[Value]:
    """What each call returns, in their order, from a fork for each thread that this job has."""
    import torch  # The check of a study's tables comes through here, and must not wait for it.

    return in_forks(calls, torch.get_num_threads() if can_fork() else 1)


def in_forks(calls: Sequence[Callable[[], Value]], n_forks: int) -> Iterator[Value]:
    """What each call returns, in their order."""
    if (n_forks := min(n_forks, len(calls))) < 2:
        yield from (call() for call in calls)
        return
    pool = ProcessPoolExecutor(n_forks, multiprocessing.get_context("fork"), _begin, (calls,))
    try:
        yield from pool.map(_call, range(len(calls)))
    finally:
        pool.shutdown(cancel_futures=True)


def _begin(calls: Sequence[Callable[[], Any]]) -> None:
    gc.freeze()  # A search for garbage would copy every page.
    _inherited[:] = calls
    threading.Thread(target=_end_with, args=[multiprocessing.parent_process()], daemon=True).start()


def _end_with(parent: multiprocessing.process.BaseProcess) -> None:
    parent.join()
    os._exit(1)


def _call(index: int) -> Any:
    return wrap_non_picklable_objects(_inherited[index](), keep_wrapper=False)
