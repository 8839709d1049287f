# SPDX-License-Identifier: MIT
"""What this machine can do at best, with the widest vectors that qrt is using."""

import ctypes
import functools
import math
import mmap
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier
from typing import Any

from qrt import _qrt

TRIAL_SECONDS = 0.04
TRIALS = 3
FLOPS = 10**8


@functools.cache
def loops() -> ctypes.CDLL:
    """The benchmark's own C. ctypes calls it without the GIL."""
    return ctypes.CDLL(str(Path(os.environ["QRT_BUILD"], "bench", "loops.so")))


def _loop(name: str) -> Any:
    isa = _qrt.get_isa() if _qrt.get_isa() != "ref" else _qrt.isas()[-1]
    return getattr(loops(), f"bench_{name}_{isa.removesuffix('bf16')}", None)


def _calls_per_second(calls: list[Callable[[], Any]]) -> float:
    """Runs each call over and over on a thread of its own, all at once."""
    barrier = Barrier(len(calls))

    def run(call: Callable[[], Any]) -> float:
        call()
        barrier.wait()
        count, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < TRIAL_SECONDS:
            call()
            count += 1
        return count / elapsed

    with ThreadPoolExecutor(len(calls)) as pool:
        return max(sum(pool.map(run, calls)) for _ in range(TRIALS))


@functools.cache
def fma_rate(threads: int) -> float:
    """In float32 operations a second; infinite where there are no vectors to measure with."""
    if not _loop("fma"):
        return math.inf
    call = functools.partial(_loop("fma"), ctypes.c_size_t(FLOPS))
    return FLOPS * _calls_per_second([call] * threads)


@functools.cache
def bandwidth(size: int, threads: int) -> float:
    """Bytes a second over that much memory: the best of reading, writing and copying it."""
    if not _loop("read") or not size:
        return math.inf
    part, buffers = size // threads, []
    for _ in range(threads):
        memory = mmap.mmap(-1, part, mmap.MAP_PRIVATE)
        memory.madvise(mmap.MADV_HUGEPAGE)
        buffers.append((ctypes.c_char * part).from_buffer(memory))

    def rate(name: str, *stream: bool) -> float:
        loop, length = _loop(name), ctypes.c_size_t(part)
        return _calls_per_second([functools.partial(loop, b, length, *stream) for b in buffers])

    # Writing comes first: until then every page is the same page of zeros.
    stores = [rate(name, stream) for name in ("write", "copy") for stream in (False, True)]
    return part * max(*stores, rate("read"))
