"""Times Widen's reductions beside a streaming read and NumPy, in turns. Prints Markdown."""

import argparse
import ctypes
import os
import random
import re
import statistics
import time
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Case = tuple[tuple[int, int], int | None]

TYPES: dict[str, Any] = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "i8": np.int8,
}
OPS = ["sum", "sumsq", "min", "max", "argmax"]
SUITES: dict[str, list[Case]] = {
    "square": [((8192, 8192), axis) for axis in (1, 0, None)],
    "awkward": [(shape, axis) for shape in ((10**7, 3), (3, 10**7)) for axis in (1, 0)],
}
# NumPy can take a second for one call, so it sits out the rounds after it has used this long.
NUMPY_SECONDS = 0.25


class Widen:
    def __init__(self, module: Path) -> None:
        self.c = ctypes.CDLL(str(module.resolve()))
        text, address = ctypes.c_char_p, ctypes.c_void_p
        i32, i64 = ctypes.c_int32, ctypes.c_int64
        self.c.bench_read.argtypes = [address, i64]
        self.c.bench_reduce.argtypes = [text, text, address, i64, i64, i32, address]
        for function in (self.c.bench_host, self.c.bench_configure, self.c.bench_reduce):
            function.restype = text

    @staticmethod
    def check(message: bytes | None) -> None:
        if message is not None:
            raise SystemExit(message.decode())

    def configure(self, target: str, threads: int) -> None:
        self.check(self.c.bench_configure(target.encode(), threads))

    def read(self, x: Array) -> None:
        self.c.bench_read(x.ctypes.data, x.nbytes)

    def reduce(self, op: str, name: str, x: Array, axis: int | None, out: Array) -> None:
        which = -1 if axis is None else axis
        self.check(
            self.c.bench_reduce(
                op.encode(), name.encode(), x.ctypes.data, *x.shape, which, out.ctypes.data
            )
        )


def with_numpy(op: str, x: Array, axis: int | None) -> Any:
    """The same result, in the same types."""
    wide = np.int64 if x.dtype == np.int8 else np.float32
    if op == "sumsq":
        kept = {0: "j", 1: "i", None: ""}[axis]
        return np.einsum(f"ij,ij->{kept}", x, x, dtype=wide)
    if op == "sum":
        return np.sum(x, axis, dtype=wide)
    return getattr(np, op)(x, axis)


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


class Cell:
    """One reduction, and the times of those who take turns at it."""

    def __init__(self, widen: Widen, op: str, name: str, x: Array, axis: int | None) -> None:
        expected = np.asarray(with_numpy(op, x, axis))
        out = np.zeros_like(expected)
        widen.reduce(op, name, x, axis, out)
        # This only shows that both do the same job. NumPy's long sums stall.
        if x.size // expected.size <= 8192:
            np.testing.assert_allclose(out.astype(float), expected.astype(float), 1e-3, 1e-2)
        self.actions: dict[str, Callable[[], object]] = {
            "read": lambda: widen.read(x),
            "widen": lambda: widen.reduce(op, name, x, axis, out),
            "numpy": lambda: with_numpy(op, x, axis),
        }
        self.times: dict[str, list[float]] = {who: [] for who in self.actions}

    def take_turns(self, order: random.Random) -> None:
        # Each leaves the caches differently for the next, so their order is drawn.
        for who in order.sample(list(self.actions), len(self.actions)):
            if who != "numpy" or sum(self.times[who]) < NUMPY_SECONDS:
                self.times[who].append(seconds(self.actions[who]))

    def speed_over(self, who: str) -> float:
        pairs = zip(self.times[who], self.times["widen"], strict=False)
        return statistics.median(other / own for other, own in pairs)

    def __str__(self) -> str:
        return f"{self.speed_over('read'):.2f}, {self.speed_over('numpy'):.1f}x"


def print_table(widen: Widen, cases: list[Case], options: argparse.Namespace) -> None:
    titles = [f"{list(shape)} " + ("both" if a is None else f"axis {a}") for shape, a in cases]
    print("| op | type |", " | ".join(titles), "| read, GB/s |")
    print("| --- " * (len(cases) + 3) + "|")
    size = cases[0][0][0] * cases[0][0][1]
    normal = np.random.default_rng(1).standard_normal(size, np.float32)
    order = random.Random(1)
    for name in options.types:
        values = (np.clip(normal * 25, -128, 127) if name == "i8" else normal).astype(TYPES[name])
        rows = {
            op: [Cell(widen, op, name, values.reshape(shape), axis) for shape, axis in cases]
            for op in options.ops
        }
        # Each round visits every cell, so that a busy spell on the machine spoils none.
        for _ in range(options.rounds):
            for cell in chain(*rows.values()):
                cell.take_turns(order)
        for op, cells in rows.items():
            read = statistics.median(chain(*(cell.times["read"] for cell in cells)))
            rate = values.nbytes / read / 1e9
            print(f"| {op} | {name} |", " | ".join(map(str, cells)), f"| {rate:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", type=Path, help="libwiden_reduce_bench.so")
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--types", nargs="+", choices=TYPES, default=list(TYPES))
    parser.add_argument("--ops", nargs="+", choices=OPS, default=OPS)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--target", help="default: the best here")
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()
    widen = Widen(options.module)
    target = options.target or widen.c.bench_host().decode()
    widen.configure(target, options.threads)
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{cpu[1] if cpu else 'Unnamed CPU'}, {target}, threads: {options.threads}.")
    print(f"Share of a streaming read's speed, and speed over NumPy {np.__version__}.")
    for suite in options.suites:
        print()
        print_table(widen, SUITES[suite], options)


if __name__ == "__main__":
    main()
