"""Times softmax and norms beside oneDNN, and attention beside the machine's limits, in turns."""

import argparse
from ctypes import c_float
from pathlib import Path

import numpy as np
from kernels import Widen
from peers import OneDnn
from problem import Array, aligned, copy_of, normal, pool, uncached_bytes
from runs import parser_of, print_ratios, save
from timing import Contender, Timer

ROW_SPECS = {
    "softmax": "softmax in=f32",
    "rms": "norm op=rms in=f32 weight=f32",
    "layer": "norm op=layer in=f32 weight=f32 bias=f32",
}
LENGTHS = [64, 576, 4096, 50_000]
ELEMENTS = 1 << 19
ATTENTION = "attention q=f32 k=f16 mask=f16"
# H, G and D: of SmolLM2-135M, Llama 3.2 1B and Llama 3 8B, and without shared keys.
HEADS = [(9, 3, 64), (32, 8, 64), (32, 8, 128), (16, 16, 128)]
CONTEXT = 2048
# Each has its queries, the keys that a mask shows each, and whether heads lie inside positions.
CASES = {
    "prompt": (CONTEXT, 0, False),
    "window": (CONTEXT, 512, False),
    "one query": (1, 0, False),
    "heads inside": (1, 0, True),
}
PEAK_ROUNDS, PEAK_INSTRUCTIONS = 200_000, 12


def onednn_rows(peer: OneDnn, name: str, x: Array, out: Array, vectors: list[Array]) -> Contender:
    """The numbers are those of dnnl_types.h."""
    inference, accurate, scale, shift = 96, 0x30000, 51, 52
    layout, line = peer.describe(x, "f32"), peer.describe(x[0], "f32")
    if name == "softmax":
        kind, arguments = "softmax", [accurate, layout, layout, 1]
    else:
        flags = {"rms": 0x22, "layer": 0x6}[name]
        kind, arguments = "layer_normalization", [layout, layout, None, c_float(1e-5), flags]
    create = f"{kind}_forward_primitive_desc_create"
    plan = peer.make(create, peer.engine, inference, *arguments, None)
    operands = {peer.SOURCE: (layout, x), peer.DESTINATION: (layout, out)}
    operands |= {role: (line, each) for role, each in zip((scale, shift), vectors, strict=False)}
    return Contender("oneDNN", [[peer.call(peer.make("primitive_create", plan), operands)]])


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.widen, self.peer = Widen(options.build), OneDnn(options.peers / "lib")
        self.timer, self.rounds = Timer(self.widen.c), options.rounds
        self.memory = copy_of(np.resize(pool("f16"), uncached_bytes() // 2))

    def rows(self, name: str, length: int) -> float:
        spec, x = ROW_SPECS[name], normal(ELEMENTS // length, length)
        out, named = copy_of(x), {key: normal(length) for key in ("weight", "bias") if key in spec}
        call = self.widen.call(
            self.widen.library(spec).product, spec.split()[0], x=x, out=out, **named
        )
        own, vectors = self.widen.contender_for("Widen", spec, [call]), list(named.values())
        expected, theirs = out.copy(), onednn_rows(self.peer, name, x, out, vectors)
        out[...] = np.nan
        self.timer.run(theirs, 1)
        np.testing.assert_allclose(out, expected, 1e-3, 1e-4 * abs(expected).max())
        self.timer.in_turns([own, theirs], self.rounds)
        return theirs.seconds / own.seconds

    def attention(self, heads: int, groups: int, depth: int, case: str) -> float:
        """A prompt's share of the f32 peak, or one query's of the read bandwidth."""
        queries, window, has_heads_inside = CASES[case]
        size = 2 * groups * CONTEXT * depth
        count = len(self.memory) // size if queries == 1 else 1
        caches = self.memory[: count * size].reshape(count, 2, groups, CONTEXT, depth)
        if has_heads_inside:
            caches = caches.reshape(count, 2, CONTEXT, groups, depth).swapaxes(2, 3)
        seen = np.tri(queries, CONTEXT, CONTEXT - queries, bool)
        hiding: dict[str, Array | int] = {"causal": 1}
        if window:
            seen &= ~np.tri(queries, CONTEXT, -window, bool)
            hiding = {"mask": np.where(seen, 0, -np.inf).astype(np.float16)}
        q = normal(heads, queries, depth)
        out, function = aligned(q.shape, np.float32), self.widen.library(ATTENTION).product
        calls = [
            self.widen.call(function, "attention", q=q, k=k, v=v, out=out, **hiding)
            for k, v in caches
        ]
        own = self.widen.contender_for("Widen", ATTENTION, calls)
        if queries == 1:
            limit, share = self.widen.reader(self.memory), size / len(self.memory)
        else:
            bits = 512 if "512" in self.widen.target else 256
            limit = self.widen.peak(f"fma{bits}", PEAK_ROUNDS)
            peak = self.widen.threads * PEAK_ROUNDS * PEAK_INSTRUCTIONS * bits // 16
            share = 4 * heads * depth * int(seen.sum()) / peak
        self.timer.in_turns([own, limit], self.rounds)
        return share * limit.seconds / own.seconds

    def measure(self, threads: int) -> dict[str, dict[str, float]]:
        self.widen.use_threads(threads)
        self.peer.use_threads(threads)
        found = {name: {str(n): self.rows(name, n) for n in LENGTHS} for name in ROW_SPECS}
        for name in CASES:
            found[name] = {str(shape): self.attention(*shape, name) for shape in HEADS}
        return {name: {k: round(v, 2) for k, v in each.items()} for name, each in found.items()}


def main() -> None:
    parser = parser_of(__doc__, rounds=7)
    parser.add_argument("--peers", type=Path, default=Path(".deps/peers"))
    options = parser.parse_args()
    benchmark = Benchmark(options)
    runs = {threads: benchmark.measure(threads) for threads in options.threads}
    save(options, {"peer": benchmark.peer.version, "threads": runs})
    for title, names in ("over oneDNN", list(ROW_SPECS)), ("H, G, D", list(CASES)):
        cells = [
            (case, name, threads, ratio)
            for threads, run in runs.items()
            for name in names
            for case, ratio in run[name].items()
        ]
        print_ratios(title, cells)


if __name__ == "__main__":
    main()
