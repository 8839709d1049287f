# SPDX-License-Identifier: MIT
"""What a file in rows/ needs in order to define its rows, and how a row is timed."""

import dataclasses
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import limits

ROUNDS = 7
ROUND_SECONDS = 0.07
#: Short calls are timed in batches of about this long.
BATCH_SECONDS = 0.002
#: Long enough for a library's idle threads to stop spinning, and leave the next one its cores.
SETTLE_SECONDS = 0.25


@dataclasses.dataclass(frozen=True)
class Case:
    """One workload, with its data in place. Each callable does the whole of it once."""

    ours: Callable[[], Any]
    #: By name. The ratio is taken against the fastest.
    peers: Mapping[str, Callable[[], Any]]
    #: Takes our result, and raises if it is wrong.
    check: Callable[[Any], object]
    #: The arithmetic or the memory traffic that the work needs, whichever bounds it.
    flops: float = 0
    bytes: float = 0
    #: How many of its operations the machine does in the time of one in float32; 2 for int16.
    density: float = 1


@dataclasses.dataclass(frozen=True)
class Row:
    area: str
    name: str
    #: The least that the peer's time divided by ours should be. Only the JSON reports it.
    target: float | None
    prepare: Callable[..., Case]
    #: Arguments of `prepare` for neighbouring odd sizes, and for ten times the work.
    odd: Mapping[str, Any] | None
    tenfold: Mapping[str, Any] | None


ROWS: list[Row] = []


def row(
    name: str,
    target: float | None = None,
    odd: Mapping[str, Any] | None = None,
    tenfold: Mapping[str, Any] | None = None,
) -> Callable[[Callable[..., Case]], None]:
    """Makes a row of a function that prepares a Case. `qrt.config()["threads"]` is set by then."""

    def register(prepare: Callable[..., Case]) -> None:
        function = getattr(prepare, "func", prepare)  # looks inside a functools.partial
        area = function.__module__.rpartition(".")[2]
        ROWS.append(Row(area, name, target, prepare, odd, tenfold))

    return register


def _time_batch(call: Callable[[], Any], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def _best_of_round(call: Callable[[], Any]) -> float:
    call()
    best = _time_batch(call, 1)
    end = time.perf_counter() + ROUND_SECONDS - best
    while time.perf_counter() < end:
        best = min(best, _time_batch(call, math.ceil(BATCH_SECONDS / best)))
    return best


def best_times(calls: Sequence[Callable[[], Any]], threads: int) -> list[float]:
    """Times the calls in turn, several times over, and keeps the best time of each."""
    best = [math.inf] * len(calls)
    for _ in range(ROUNDS):
        for i, call in enumerate(calls):
            time.sleep(SETTLE_SECONDS if threads > 1 else 0)
            best[i] = min(best[i], _best_of_round(call))
    return best


def mean_time(call: Callable[[], Any]) -> float:
    """For a busy machine, where the best time would hide every stall."""
    count = math.ceil(ROUNDS * ROUND_SECONDS / _best_of_round(call))
    return _time_batch(call, count)


def measure(workload: Row, threads: int) -> dict[str, Any]:
    """Checks our result, and then times us and the peers."""
    case = workload.prepare()
    case.check(case.ours())

    best = best_times([case.ours, *case.peers.values()], threads)
    ours, peers = best[0], dict(zip(case.peers, best[1:], strict=True))
    peer = min(peers, key=peers.__getitem__)
    return {
        "seconds": ours,
        "peer": peer,
        "peer_seconds": peers,
        "ratio": peers[peer] / ours,
        "flops": case.flops,
        "bytes": case.bytes,
        "share": case.flops / ours / (case.density * limits.fma_rate(threads))
        if case.flops
        else case.bytes / ours / limits.bandwidth(int(case.bytes), threads),
    }
