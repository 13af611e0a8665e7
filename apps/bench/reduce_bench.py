"""Times Widen's reductions beside a streaming read and NumPy, in turns."""

import argparse
import ctypes
import random
import statistics
from typing import Any

import numpy as np
from kernels import Widen, number
from problem import DTYPES, Array
from runs import parser_of, print_ratios, save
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


class Reduction:
    """The times of those who take turns at it."""

    def __init__(self, widen: Widen, op: str, x: Array, axis: int | None) -> None:
        expected = np.asarray(with_numpy(op, x, axis))
        out = np.zeros_like(expected)
        axes = np.array([] if axis is None else [axis], np.int32)
        fields = {"op": number(f"reduce_{op}"), "axes": axes, "axis_count": axes.size}
        call = widen.call(widen.c.widen_reduce, "reduce", x=x, out=out, **fields)
        widen.run(call)
        # This only shows that both do the same job. NumPy's long sums stall.
        if x.size // expected.size <= 8192:
            np.testing.assert_allclose(out.astype(float), expected.astype(float), 1e-3, 1e-2)
        self.read = widen.reader(x)
        self.widen = Contender("Widen", [[call]])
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


def measure(widen: Widen, cases: list[Case], name: str, options: argparse.Namespace) -> list[Any]:
    """Each result is a line, a column, the threads, and the speeds over the read's and NumPy's."""
    normal = np.random.default_rng(1).standard_normal(np.prod(cases[0][0]), np.float32)
    values = (np.clip(normal * 25, -128, 127) if name == "i8" else normal).astype(DTYPES[name])
    found = {
        (f"{op} {name}", f"{list(shape)} axis {axis}"): Reduction(
            widen, op, values.reshape(shape), axis
        )
        for op in options.ops
        for shape, axis in cases
    }
    timer, order = Timer(widen.c), random.Random(1)
    # Each round visits every case, so that a busy spell on the machine spoils none.
    for each in [*found.values()] * options.rounds:
        each.take_turns(timer, order)
    read = statistics.median(each.read.seconds for each in found.values())
    print(
        f"{name}, threads: {widen.threads}; the read runs at {values.nbytes / read / 1e9:.0f} GB/s"
    )
    return [
        (*place, widen.threads, each.speed_over(each.read), each.speed_over(each.numpy))
        for place, each in found.items()
    ]


def main() -> None:
    parser = parser_of(__doc__, rounds=21)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--types", nargs="+", choices=TYPES, default=TYPES)
    parser.add_argument("--ops", nargs="+", choices=OPS, default=OPS)
    parser.add_argument("--target", help="default: the best here")
    options = parser.parse_args()
    widen = Widen(options.build, options.target)
    run: dict[str, list[Any]] = {suite: [] for suite in options.suites}
    for suite, results in run.items():
        for threads in options.threads:
            widen.use_threads(threads)
            for name in options.types:
                results += measure(widen, SUITES[suite], name, options)
        print_ratios("share of a streaming read", (each[:4] for each in results))
        print_ratios(f"over NumPy {np.__version__}", (each[:3] + each[4:] for each in results))
    save(options, {"target": widen.target, **run})


if __name__ == "__main__":
    main()
