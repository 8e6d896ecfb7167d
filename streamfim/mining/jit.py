"""How kernels are compiled, cached and run on threads.

Kernels allocate nothing: a Python function in front of each makes its arrays. They are therefore
compiled without reference counting, which would otherwise cost two atomic operations an array a call.
They check no index either, so the Python function must make each array large enough.

Many kernels filter without a branch, which the processor would often mispredict: they write every value
at the end of the output, and advance the end only for a value to keep. Such an output needs one spare element.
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
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from streamfim.core.rows import Array

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

log = logging.getLogger(__name__)
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_STEPS_WORTH_A_THREAD = 40_000
_MAX_THREADS = 16
_kernel_modules: set[str] = set()
_kept_until_exit: list[tempfile.TemporaryDirectory[str]] = []


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep the machine code on disk."""
    _kernel_modules.add(function.__module__)
    previous_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_root() / _source_digest(function.__module__))
    try:
        disk_cache = _SelfMendingCache(function)
    finally:
        numba.config.CACHE_DIR = previous_folder
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = disk_cache  # all that `cache=True` does, which takes no class
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, into each of them."""
    # Without reference counts Numba lets no function return a slice, so such a one is pasted into its caller.
    inline = "always" if function.__annotations__.get("return") is Array else "never"
    compiled = numba.njit(inline=inline, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    return cast(Function, compiled)


class _SelfMendingCache(FunctionCache):  # type: ignore[misc]
    """A kernel's files on disk, of which a damaged one counts as missing and is written again.

    Numba does not sync what it writes, so a power cut can leave a file empty, cut short or full of zeros.
    """

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # Numba's own method first imports all that it could compile, which takes longer than mining a small file.
        # Finished machine code needs only the runtime's symbols.
        rtsys.initialize(target_context)
        try:
            return self._load_overload(signature, target_context)
        except Exception as error:  # unpickling may raise anything
            log.debug("A cached kernel in %s cannot be read: %r", self.cache_path, error)
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception:  # saving reads the index, which may be the damaged file
            self.flush()
            super().save_overload(signature, compiled)


@cache
def _cache_root() -> Path:
    """Return the folder for machine code: the user's cache, or a temporary one if that is not writable."""
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("streamfim"))
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        log.warning("%s is not writable, so every start compiles again; set NUMBA_CACHE_DIR", root)
        temporary = tempfile.TemporaryDirectory(prefix="streamfim-")
        _kept_until_exit.append(temporary)
        return Path(temporary.name)
    return root


@cache
def _source_digest(module_name: str) -> str:
    """Hash the source of a module and of all that it takes from streamfim, to name its folder in the cache.

    Numba checks only a kernel's own file, and would go on running an old copy of a helper from another.
    """
    sources = {}
    pending = [module_name]
    while pending:
        name = pending.pop()
        if name not in sources:
            module = sys.modules[name]
            sources[name] = Path(module.__file__ or "").read_bytes()
            imported_from = {getattr(value, "__module__", None) or "" for value in vars(module).values()}
            pending += [other for other in imported_from if other.startswith("streamfim")]
    all_source = b"".join(sources[name] for name in sorted(sources))
    return hashlib.sha256(all_source).hexdigest()[:16]


class _CompileAnnouncer(event.Listener):  # type: ignore[misc]
    """Logs one line when the first kernel is compiled, so that the user knows what the wait is for."""

    announced = False

    def on_start(self, numba_event: Any) -> None:
        if not self.announced and numba_event.data["dispatcher"].py_func.__module__ in _kernel_modules:
            self.announced = True
            log.info("Compiling the mining kernels for this machine. This happens once.")

    def on_end(self, numba_event: Any) -> None:
        pass


class _CompileTimer(event.Listener):  # type: ignore[misc]
    """Adds up the time spent compiling kernels or loading them from disk."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._starts_by_thread: dict[int, list[float]] = {}  # a stack each, since compilations nest

    def on_start(self, numba_event: Any) -> None:
        starts = self._starts_by_thread.setdefault(threading.get_ident(), [])
        starts.append(time.perf_counter())

    def on_end(self, numba_event: Any) -> None:
        thread = threading.get_ident()
        starts = self._starts_by_thread.get(thread)
        if not starts:
            return
        started = starts.pop()
        if not starts:
            self.seconds += time.perf_counter() - started
            del self._starts_by_thread[thread]


_compile_timer = _CompileTimer()
event.register("numba:compile", _CompileAnnouncer())
event.register("numba:compiler_lock", _compile_timer)


def working_seconds() -> float:
    """Read a clock that stands still while kernels are compiled, for comparing algorithms."""
    return time.perf_counter() - _compile_timer.seconds


def threads_for(steps: int) -> int:
    """Return how many threads are worth starting for a job of about so many steps."""
    return int(max(1, min(numba.config.NUMBA_NUM_THREADS, _MAX_THREADS, steps // _STEPS_WORTH_A_THREAD)))


def on_threads(work: Callable[[int], Result], threads: int) -> list[Result]:
    """Run `work(0)`, `work(1)`, … at the same time, and return their results once all have ended.

    An exception in `work` is raised here. The threads are made for each call, so this works after a fork too.
    """
    if threads == 1:
        return [work(0)]
    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(work, thread) for thread in range(1, threads)]
        first_result = work(0)
        return [first_result, *(other.result() for other in others)]
