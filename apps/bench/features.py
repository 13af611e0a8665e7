"""What a fused epilogue and batch-reduce cost, beside the plain GEMM of the same work."""

import numpy as np
from kernels import Widen
from problem import DTYPES, Problem, Shape, aligned, copy_of
from timing import Contender, Timer

SIZE = 1024


def contenders(widen: Widen, problem: Problem) -> list[Contender]:
    a, b, out = problem.a[0], problem.stored_b[0], problem.out[0]
    spec = f"gemm a={problem.types[0]} b={problem.types[1]}"
    found = [widen.contender(problem)]

    quantized = problem.types[2] == "i32"
    narrow = "i8" if quantized else "bf16"
    fused = {
        "out": aligned(out.shape, DTYPES[narrow]),
        "bias": np.ones(SIZE, out.dtype),
        "scale": np.array(2.0**-12) if quantized else None,
    }
    for name in ("relu", "gelu"):
        keys = f" out={narrow} bias={problem.types[2]} activation={name}" + " scale" * quantized
        call = widen.product(spec + keys, a=a, b=b, **fused)
        found.append(widen.contender_for(f"bias, {name}, narrowing", spec + keys, [call], fused))

    summed = spec + " batch-reduce"
    for batches in (4, 16):
        pieces = copy_of(a.reshape(SIZE, batches, -1).swapaxes(0, 1))
        call = widen.product(summed, a=pieces, b=b.reshape(batches, -1, SIZE), out=out)
        out[...] = 0
        name = f"batch-reduce, {batches} of K={SIZE // batches}"
        found.append(widen.contender_for(name, summed, [call], pieces))
        if not problem.is_right():
            raise SystemExit(f"{name} gave a wrong result")
    return found


def measure_features(widen: Widen, timer: Timer, kind: str, rounds: int) -> dict[str, float]:
    """Each one's time, as a multiple of the plain GEMM's in the same round."""
    problem = Problem(Shape("square", SIZE, SIZE, SIZE, 1, "kn"), kind)
    plain, *others = found = contenders(widen, problem)
    timer.in_turns(found, 3 * rounds)
    return {
        other.name: float(np.median(np.divide(other.samples, plain.samples))) for other in others
    }
