"""Times the Python package beside NumPy, the C call and, if it is installed, PyTorch."""

import importlib.util
import os
import statistics
import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import widen
from kernels import Widen
from problem import DTYPES, Array
from runs import Row, parser_of, print_table, save
from timing import TURN_SECONDS

Work = dict[str, Callable[[], Any]]


def in_turns(work: Work, rounds: int) -> dict[str, float]:
    """The median seconds of each. One that takes over a second runs once."""
    samples = {name: [timeit.timeit(each, number=1)] for name, each in work.items()}
    for _ in range(rounds):
        for name, each in work.items():
            count = int(TURN_SECONDS / samples[name][-1]) + 1
            if samples[name][-1] < 1:
                samples[name].append(timeit.timeit(each, number=count) / count)
    return {name: float(f"{statistics.median(each):.4g}") for name, each in samples.items()}


def beside_c(build: Path, a: Array) -> Work:
    c, out = Widen(build), np.empty_like(a)
    call = c.call(c.c.widen_gemm, "gemm", a=a, b=a, out=out)
    return {"Widen": lambda: widen.matmul(a, a, out), "C": lambda: c.run(call)}


def narrow_work(name: str, op: str, x: Array) -> Work:
    """The others keep their default result types, in which NumPy's and PyTorch's bytes wrap."""
    operands = (x, x) if op == "matmul" else (x,)
    work: Work = {
        who: partial(getattr(module, op), *operands)
        for who, module in (("Widen", widen), ("NumPy", np))
    }
    if importlib.util.find_spec("torch") is not None:
        torch = importlib.import_module("torch")
        dtype = {"f16": torch.float16, "bf16": torch.bfloat16, "i8": torch.int8}[name]
        tensor = torch.from_numpy(x.astype(np.float32)).to(dtype)
        work["PyTorch"] = partial(getattr(torch, op), *(tensor for _ in operands))
    return work


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--rounds", type=int, default=41)
    options = parser.parse_args()
    if os.environ.get("OMP_NUM_THREADS") != "1":
        raise SystemExit("set OMP_NUM_THREADS=1, which holds every library to one thread")
    normal = np.random.default_rng(1).standard_normal((4096, 4096), np.float32)
    tiny = normal[:4, :4].copy()
    cases: dict[str, Work] = {
        "f32 matmul, 4 x 4": {
            "Widen": partial(widen.matmul, tiny, tiny),
            "NumPy": partial(np.matmul, tiny, tiny),
        },
        "f32 matmul, 1024 x 1024": beside_c(options.build, normal[:1024, :1024].copy()),
    }
    for op, side in ("matmul", 512), ("sum", 4096):
        for name in "f16", "bf16", "i8":
            x = normal[:side, :side].astype(DTYPES[name])
            cases[f"{name} {op}, {side} x {side}"] = narrow_work(name, op, x)
    run: Row = {"seconds": {name: in_turns(work, options.rounds) for name, work in cases.items()}}
    run["peers"] = {n: sys.modules[n].__version__ for n in ("numpy", "torch") if n in sys.modules}
    peers = ["NumPy", "PyTorch", "C"]
    lines = [
        [name, *(f"{each[p] / each['Widen']:.3g}" if p in each else "" for p in peers)]
        for name, each in run["seconds"].items()
    ]
    print_table(["speed over that of", *peers], lines)
    save(options, run)


if __name__ == "__main__":
    main()
