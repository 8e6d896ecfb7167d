"""How kernels are compiled, cached and run on threads.

Kernels allocate nothing: a Python function in front of each makes its arrays. They are therefore
compiled without reference counting, which would otherwise cost two atomic operations an array a call.
"""

import hashlib
import logging
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event

from streamfim.core.rows import Array

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

log = logging.getLogger(__name__)
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_STEPS_WORTH_A_THREAD = 40_000
_MAX_THREADS = 16
_kernel_modules: set[str] = set()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep the machine code on disk."""
    _kernel_modules.add(function.__module__)
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_root() / _source_digest(function.__module__))
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = users_folder


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, into each of them."""
    # Without reference counts Numba lets no function return a slice, so such a one is pasted into its caller.
    inline = "always" if function.__annotations__.get("return") is Array else "never"
    compiled = numba.njit(inline=inline, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    return cast(Function, compiled)


@cache
def _cache_root() -> Path:
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("streamfim"))
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        log.warning("%s is not writable, so every start compiles again; set NUMBA_CACHE_DIR", root)
        _kept_until_exit.append(tempfile.TemporaryDirectory(prefix="streamfim-"))
        return Path(_kept_until_exit[-1].name)
    return root


_kept_until_exit: list[tempfile.TemporaryDirectory[str]] = []


@cache
def _source_digest(module_name: str) -> str:
    """A hash of the module and of all that it takes from streamfim.

    Numba checks only a kernel's own file, and would go on running an old copy of a helper from another.
    """
    sources = {}
    pending = [module_name]
    while pending:
        name = pending.pop()
        if name not in sources:
            module = sys.modules[name]
            sources[name] = Path(module.__file__ or "").read_bytes()
            homes = {getattr(value, "__module__", None) or "" for value in vars(module).values()}
            pending += [home for home in homes if home.startswith("streamfim")]
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()[:16]


class _CompileWatcher(event.Listener):  # type: ignore[misc]
    """Says once that the wait is for the compiler."""

    announced = False

    def on_start(self, happening: Any) -> None:
        if not self.announced and happening.data["dispatcher"].py_func.__module__ in _kernel_modules:
            self.announced = True
            log.info("Compiling the mining kernels for this machine. This happens once.")

    def on_end(self, happening: Any) -> None:
        pass


class _CompileTimer(event.Listener):  # type: ignore[misc]
    """Adds up the time spent compiling kernels or loading them from disk."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._starts: dict[int, list[float]] = {}

    def on_start(self, happening: Any) -> None:
        self._starts.setdefault(threading.get_ident(), []).append(time.perf_counter())

    def on_end(self, happening: Any) -> None:
        starts = self._starts.get(threading.get_ident(), [])
        if len(starts) == 1:
            self.seconds += time.perf_counter() - self._starts.pop(threading.get_ident())[0]
        elif starts:
            starts.pop()


_compile_timer = _CompileTimer()
event.register("numba:compile", _CompileWatcher())
event.register("numba:compiler_lock", _compile_timer)


def working_seconds() -> float:
    """A clock that stands still while kernels are compiled, for comparing algorithms."""
    return time.perf_counter() - _compile_timer.seconds


def threads_for(steps: int) -> int:
    """How many threads a job of about so many steps repays."""
    return int(max(1, min(numba.config.NUMBA_NUM_THREADS, _MAX_THREADS, steps // _STEPS_WORTH_A_THREAD)))


def on_threads(work: Callable[[int], Result], threads: int) -> list[Result]:
    """`work(0)`, `work(1)`, … at the same time. Threads are made for each call, which survives a fork."""
    if threads == 1:
        return [work(0)]
    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(work, share) for share in range(1, threads)]
        return [work(0), *(other.result() for other in others)]
