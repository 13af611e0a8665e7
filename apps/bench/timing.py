"""Times C functions in turns."""

import contextlib
import ctypes
import statistics
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

ARGUMENT_SLOTS = 13
TURN_SECONDS = 0.01

# A C function and its arguments: integers, NumPy arrays, or ctypes objects to pass by address.
Call = tuple[Any, ...]


def address(value: Any) -> int:
    if isinstance(value, int):
        return value
    if isinstance(value, np.ndarray):
        return int(value.ctypes.data)
    return ctypes.addressof(value)


@dataclass
class Contender:
    """Each step is the calls that make one result. The steps are taken in rotation."""

    name: str
    steps: list[list[Call]]
    kernel: str = ""
    keep: Any = None  # whatever the calls point into
    results_per_step: int = 1
    samples: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        calls = [call for step in self.steps for call in step]
        self.table = np.zeros((len(calls), 1 + ARGUMENT_SLOTS), np.uint64)
        for row, (function, *arguments) in zip(self.table, calls, strict=True):
            row[0] = ctypes.cast(function, ctypes.c_void_p).value or 0
            row[1 : 1 + len(arguments)] = [address(argument) for argument in arguments]
        self.next_call = 0
        self.last_seconds = 0.0

    @property
    def seconds(self) -> float:
        """For one result. The samples are of whole steps."""
        return float(f"{statistics.median(self.samples) / self.results_per_step:.4g}")

    @property
    def spread(self) -> float:
        """The interquartile range, as a part of the median."""
        low, high = np.percentile(self.samples, [25, 75])
        return round(float(high - low) / statistics.median(self.samples), 3)


class Timer:
    def __init__(self, module: ctypes.CDLL) -> None:
        self.time = module.bench_time
        self.time.restype = ctypes.c_double
        self.time.argtypes = [ctypes.c_void_p] + 3 * [ctypes.c_int64]

    def run(self, contender: Contender, steps: int) -> float:
        """Returns the seconds for one step."""
        calls, length = steps * len(contender.steps[0]), len(contender.table)
        seconds = self.time(contender.table.ctypes.data, length, contender.next_call, calls)
        contender.next_call = (contender.next_call + calls) % length
        contender.last_seconds = float(seconds) / steps
        return contender.last_seconds

    def in_turns(self, contenders: list[Contender], rounds: int) -> None:
        estimates = []
        wait_until_idle()
        for contender in contenders:
            # A long call that has been checked need not run again to show that it is long.
            seconds = contender.last_seconds
            if seconds < 10 * TURN_SECONDS:
                seconds = self.run(contender, 1)
            if seconds < TURN_SECONDS:
                seconds = self.run(contender, int(TURN_SECONDS / 10 / seconds) + 1)
            estimates.append(seconds)
            wait_until_idle()
        for _ in range(rounds):
            for contender, seconds in zip(contenders, estimates, strict=True):
                steps = max(1, round(TURN_SECONDS / seconds))
                # This wakes its threads and fills the caches. A long call needs neither.
                if seconds < 5 * TURN_SECONDS:
                    self.run(contender, steps // 3 + 1)
                contender.samples.append(self.run(contender, steps))
                wait_until_idle()


def wait_until_idle() -> None:
    """Lets the last library's threads stop spinning, so that they take no time from the next."""
    for _ in range(1000):
        # A library may end a thread at any time.
        with contextlib.suppress(OSError):
            stats = [path.read_text() for path in Path("/proc/self/task").glob("*/stat")]
            if sum(stat.rpartition(") ")[2].startswith("R") for stat in stats) <= 1:
                return
        time.sleep(0.001)


def seconds_queued() -> dict[str, float]:
    """How long each living thread has waited for a core, where the kernel tells."""
    queued = {}
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with contextlib.suppress(OSError):
            queued[path.parent.name] = int(path.read_text().split()[1]) / 1e9
    return queued
