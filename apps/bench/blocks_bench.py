"""Times products by block-quantized weights beside ggml's, in turns, with weights from memory."""

import argparse
import time
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from blocks_report import cells, print_summary
from ggml import FORMATS, Ggml, GgmlWeights
from kernels import Widen, block_tensor
from problem import Array, Problem, Shape, aligned, copy_of, pool, uncached_bytes
from runs import Row, parser_of, save
from timing import Contender, Timer, seconds_queued

# N x K of a linear layer of a 135M model, and of two of a 1B model.
SHAPES = ["576x1536", "2048x2048", "2048x8192"]
# Each mode, and the M that it runs at unless it is asked for.
MODES = {"packed": None, "unpacked": 1, "exact": 512}
DENSE = "gemm a=f32 b=f32"
ROOMS: dict[str, Array] = {}


def copies_needed(weights: Array) -> int:
    return -(-uncached_bytes() // weights.nbytes)


def rotation(weights: Array, mode: str) -> Array:
    """Copies, as the rows of one array, which is large enough for NumPy to give it huge pages.

    They overwrite the mode's last ones, since touching new memory can take longer than the timing.
    """
    count, stride = copies_needed(weights), -(-weights.nbytes // 64) * 64
    if mode not in ROOMS or ROOMS[mode].size < count * stride:
        ROOMS[mode] = aligned((2 * count * stride,), np.uint8)
    copies = ROOMS[mode][: count * stride].reshape(count, stride)[:, : weights.nbytes]
    copies[...] = weights.reshape(-1)
    return copies


class Layer:
    """One matrix of weights, in each form that is multiplied."""

    def __init__(self, ggml: Ggml, name: str, n: int, k: int, cleanup: ExitStack) -> None:
        self.name, self.n, self.k = name, n, k
        # Quantizing is slow, so a prime number of pieces repeats.
        pieces = ggml.quantize(name, 0.02 * pool("f32")[: 1021 * 256].reshape(-1, 256))
        self.rows = copy_of(np.resize(pieces, (n, pieces.shape[1] * k // 256)))
        self.peers = [
            GgmlWeights(ggml, kind, name, self.rows, k, copies_needed(self.rows), cleanup)
            for kind in ggml.kinds
            if ggml.can_hold(kind, name, n, k)
        ]
        self.copies: dict[str, Array] = {}

    def contender(self, widen: Widen, mode: str, a: Array, out: Array) -> Contender:
        spec = f"gemm a=f32 b={self.name}" + " quantize-a" * (mode != "exact")
        if mode not in self.copies:
            b = block_tensor(self.rows, self.name, self.k)
            weights = self.rows if mode == "unpacked" else widen.packed(spec, b)
            self.copies[mode] = rotation(weights, mode)
        copies: list[Any] = list(self.copies[mode])
        if mode == "unpacked":
            copies = [block_tensor(b.reshape(self.n, -1), self.name, self.k) for b in copies]
        return widen.contender_for(
            mode, spec, [widen.product(spec, b, a=a, out=out) for b in copies]
        )


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.widen, self.ggml = options, Widen(options.build), Ggml(options.ggml)
        self.timer = Timer(self.widen.c)
        self.dense = lru_cache(1)(self.make_dense)

    def make_dense(self, m: int, n: int, k: int) -> tuple[Problem, Array]:
        problem = Problem(Shape("layer", m, n, k, 1, "packed"), "f32")
        packed = self.widen.packed(DENSE, problem.as_kn(problem.stored_b)[0])
        return problem, rotation(packed, "f32")

    def dense_contender(self, m: int, n: int, k: int) -> Contender:
        problem, copies = self.dense(m, n, k)
        a, out = problem.a[0], problem.out[0]
        out[...] = np.nan
        calls = [self.widen.product(DENSE, b, a=a, out=out) for b in copies]
        contender = self.widen.contender_for("f32", DENSE, calls)
        if not problem.is_right():
            raise SystemExit(f"Widen's result is wrong: {DENSE}, {problem.shape}")
        return contender

    def check(self, contenders: list[Contender], out: Array, label: str) -> None:
        """Rounding A moves an output by under 1% of a typical one, and a fault by about 100%."""
        expected = None
        for contender in contenders:
            out[...] = np.nan
            self.timer.run(contender, 1)
            expected = out.copy() if expected is None else expected
            difference = abs(out - expected) / np.sqrt(np.mean(expected**2))
            if not (difference.max() < 0.1 and difference.mean() < 0.015):
                raise SystemExit(
                    f"{label}: {contender.name} and {contenders[0].name} differ by "
                    f"{difference.mean():.2g} of a typical output, and up to {difference.max():.2g}"
                )

    def measure(self, layer: Layer, m: int, threads: int) -> Row:
        n, k = layer.n, layer.k
        row: Row = {"format": layer.name, "m": m, "n": n, "k": k, "threads": threads}
        modes = self.options.modes or [mode for mode, at in MODES.items() if at in (None, m)]
        a = copy_of(np.resize(pool("f32")[::-1], (m, k)))
        out = aligned((m, n), np.float32)
        with ExitStack() as cleanup:
            contenders = [peer.contender(a, out, cleanup) for peer in layer.peers]
            contenders += [layer.contender(self.widen, mode, a, out) for mode in modes]
            self.check(contenders, out, f"{layer.name} {m}x{n}x{k}")
            if "exact" in modes:
                contenders.append(self.dense_contender(m, n, k))
            # The last cell began with the same copies, and may have left them in a cache.
            reader = self.widen.reader(self.widen.memory)
            self.timer.run(reader, 1)
            contenders += [reader] if m == 1 else []
            rounds = self.options.rounds or (5 if m == 1 else 3 if m * n * k < 5e9 else 2)
            start, before = time.perf_counter(), seconds_queued()
            self.timer.in_turns(contenders, rounds)
            queued = sum(now - before.get(thread, 0) for thread, now in seconds_queued().items())
            row["queued"] = round(queued / (time.perf_counter() - start), 2)
        row["seconds"] = {each.name: each.seconds for each in contenders}
        row["spread"] = {each.name: each.spread for each in contenders}
        row["read_over_weights"] = round(self.widen.memory.nbytes / layer.rows.nbytes, 2)
        return row


def n_by_k(text: str) -> tuple[int, int]:
    n, k = map(int, text.split("x"))
    return n, k


def main() -> None:
    parser = parser_of(__doc__, rounds=0)
    parser.epilog = (
        "By default, packed weights run at every M, unpacked at 1 and exact at 512. "
        "There are 5 rounds at M = 1, 2 of a long product, and else 3."
    )
    parser.add_argument("--ggml", type=Path, default=Path(".deps/llama/bin"))
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--m", nargs="+", type=int, default=[1, 4, 16, 512])
    parser.add_argument("--shapes", nargs="+", default=SHAPES, metavar="NxK")
    parser.add_argument("--modes", nargs="+", choices=MODES, help="run these at every M")
    options = parser.parse_args()
    benchmark = Benchmark(options)
    ggml = benchmark.ggml
    run: Row = {"target": benchmark.widen.target, "peer": ggml.version, "rows": []}
    run["peer_features"] = ggml.features
    for n, k in map(n_by_k, options.shapes):
        for name in (name for name in options.formats if ggml.suits(name, k)):
            with ExitStack() as cleanup:
                layer = Layer(ggml, name, n, k, cleanup)
                for threads in options.threads:
                    benchmark.widen.use_threads(threads)
                    ggml.use_threads(threads)
                    for m in options.m:
                        run["rows"].append(benchmark.measure(layer, m, threads))
                        for _, column, _, ratio in cells(run["rows"][-1:]):
                            print(f"{name} {n}x{k} {threads}t {column}: {ratio:.2f}", flush=True)
    if not run["rows"]:
        raise SystemExit("no shape has a K that is a whole number of these formats' records")
    save(options, run)
    print_summary(run)


if __name__ == "__main__":
    main()
