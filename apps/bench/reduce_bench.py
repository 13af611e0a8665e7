"""Times Widen's reductions beside a streaming read and NumPy, in turns. Prints Markdown."""

import argparse
import ctypes
import os
import random
import re
import statistics
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from module import Module
from problem import DTYPES, Array
from timing import Contender, Timer

Case = tuple[tuple[int, int], int | None]

TYPES = ["f32", "f16", "bf16", "i8"]
OPS = ["sum", "sumsq", "min", "max", "argmax"]
SUITES: dict[str, list[Case]] = {
    "square": [((8192, 8192), axis) for axis in (1, 0, None)],
    "awkward": [(shape, axis) for shape in ((10**7, 3), (3, 10**7)) for axis in (1, 0)],
    "rows": [((3 * 2**23 // length, length), 1) for length in (3, 8, 16, 24, 64)],
}
# NumPy can take a second for one call, so it sits out the rounds after it has used this long.
NUMPY_SECONDS = 0.25


def with_numpy(op: str, x: Array, axis: int | None) -> Any:
    """The same result, in the same types."""
    wide = np.int64 if x.dtype == np.int8 else np.float32
    if op == "sumsq":
        kept = {0: "j", 1: "i", None: ""}[axis]
        return np.einsum(f"ij,ij->{kept}", x, x, dtype=wide)
    if op == "sum":
        return np.sum(x, axis, dtype=wide)
    return getattr(np, op)(x, axis)


class Cell:
    """One reduction, and the times of those who take turns at it."""

    def __init__(self, module: Module, op: str, name: str, x: Array, axis: int | None) -> None:
        expected = np.asarray(with_numpy(op, x, axis))
        out = np.zeros_like(expected)
        arrays = x, out, None if axis is None else np.array(axis, np.int32)
        call = module.call(module.c.bench_reduce, "reduce", f"reduce op={op} in={name}", *arrays)
        module.run(call)
        # This only shows that both do the same job. NumPy's long sums stall.
        if x.size // expected.size <= 8192:
            np.testing.assert_allclose(out.astype(float), expected.astype(float), 1e-3, 1e-2)
        self.read = module.reader(x)
        self.widen = Contender("Widen", [[call]], keep=arrays)
        callback = ctypes.CFUNCTYPE(None)(lambda: with_numpy(op, x, axis))
        self.numpy = Contender("NumPy", [[(callback,)]])

    def take_turns(self, timer: Timer, order: random.Random) -> None:
        # Each leaves the caches differently for the next, so their order is drawn.
        for who in order.sample([self.read, self.widen, self.numpy], 3):
            if who is not self.numpy or sum(who.samples) < NUMPY_SECONDS:
                who.samples.append(timer.run(who, 1))

    def speed_over(self, who: Contender) -> float:
        pairs = zip(who.samples, self.widen.samples, strict=False)
        return statistics.median(other / own for other, own in pairs)

    def __str__(self) -> str:
        return f"{self.speed_over(self.read):.2f}, {self.speed_over(self.numpy):.1f}x"


def print_table(module: Module, cases: list[Case], options: argparse.Namespace) -> None:
    titles = [f"{list(shape)} " + ("both" if a is None else f"axis {a}") for shape, a in cases]
    print("| op | type |", " | ".join(titles), "| read, GB/s |")
    print("| --- " * (len(cases) + 3) + "|")
    size = cases[0][0][0] * cases[0][0][1]
    normal = np.random.default_rng(1).standard_normal(size, np.float32)
    timer, order = Timer(module.c), random.Random(1)
    for name in options.types:
        values = (np.clip(normal * 25, -128, 127) if name == "i8" else normal).astype(DTYPES[name])
        rows = {
            op: [Cell(module, op, name, values.reshape(shape), axis) for shape, axis in cases]
            for op in options.ops
        }
        # Each round visits every cell, so that a busy spell on the machine spoils none.
        for _ in range(options.rounds):
            for cell in chain(*rows.values()):
                cell.take_turns(timer, order)
        for op, cells in rows.items():
            read = statistics.median(chain(*(cell.read.samples for cell in cells)))
            rate = values.nbytes / read / 1e9
            print(f"| {op} | {name} |", " | ".join(map(str, cells)), f"| {rate:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", type=Path, help="libwiden_bench.so")
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--types", nargs="+", choices=TYPES, default=TYPES)
    parser.add_argument("--ops", nargs="+", choices=OPS, default=OPS)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--target", help="default: the best here")
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()
    module = Module(options.module)
    target = options.target or module.host
    module.configure(options.threads, target)
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{cpu[1] if cpu else 'Unnamed CPU'}, {target}, threads: {options.threads}.")
    print(f"Share of a streaming read's speed, and speed over NumPy {np.__version__}.")
    for suite in options.suites:
        print()
        print_table(module, SUITES[suite], options)


if __name__ == "__main__":
    main()
