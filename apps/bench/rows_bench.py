"""Times softmax and norms beside oneDNN, and attention beside the machine's limits, in turns."""

import argparse
import json
from ctypes import c_float
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from gemm_bench import PEAK_INSTRUCTIONS, PEAK_ROUNDS, PEAKS
from kernels import Widen
from module import Module, cpu_name
from peers import OneDnn
from problem import Array, aligned, copy_of, pool, uncached_bytes
from report import print_table
from timing import Contender, Timer

ROW_SPECS = {
    "softmax": "softmax in=f32",
    "rms": "norm op=rms in=f32 weight=f32",
    "layer": "norm op=layer in=f32 weight=f32 bias=f32",
}
LENGTHS = [64, 576, 4096, 50_000]
ELEMENTS = 1 << 19
ATTENTION = "attention q=f32 k=f16"
# H, G and D: of SmolLM2-135M, Llama 3.2 1B and Llama 3 8B, and without shared keys.
HEADS = [(9, 3, 64), (32, 8, 64), (32, 8, 128), (16, 16, 128)]
CONTEXT = 2048


def values(*shape: int, dtype: Any = np.float32) -> Array:
    return copy_of(np.resize(pool("f32").astype(dtype), shape))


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
        self.module = Module(options.build / "lib/libwiden_bench.so")
        self.timer, self.rounds = Timer(self.module.c), options.rounds
        self.widen = Widen(options.build, self.module.host, self.module)
        self.peer = OneDnn(options.peers / "lib")
        self.memory = values(uncached_bytes() // 2, dtype=np.float16)

    def rows(self, name: str, length: int) -> float:
        spec, x = ROW_SPECS[name], values(ELEMENTS // length, length)
        out, vectors = copy_of(x), [values(length) for key in ("weight", "bias") if key in spec]
        kind, function = spec.split()[0], self.widen.library(spec).product
        call = self.module.call(function, kind, spec, x, out, *[*vectors, None, None][:2])
        own = self.widen.contender_for("Widen", spec, [call], None)
        expected, theirs = out.copy(), onednn_rows(self.peer, name, x, out, vectors)
        out[...] = np.nan
        self.timer.run(theirs, 1)
        np.testing.assert_allclose(out, expected, 1e-3, 1e-4 * abs(expected).max())
        self.timer.in_turns([own, theirs], self.rounds)
        return theirs.seconds / own.seconds

    def attention(self, heads: int, groups: int, depth: int, queries: int) -> float:
        """A prompt's share of the f32 peak, or one query's of the read bandwidth."""
        size = 2 * groups * CONTEXT * depth
        count = len(self.memory) // size if queries == 1 else 1
        caches = self.memory[: count * size].reshape(count, 2, groups, CONTEXT, depth)
        q = values(heads, queries, depth)
        out, function = aligned(q.shape, np.float32), self.widen.library(ATTENTION).product
        calls = [self.module.call(function, "attention", ATTENTION, q, *kv, out) for kv in caches]
        own = self.widen.contender_for("Widen", ATTENTION, calls, None)
        if queries == 1:
            limit, share = self.module.reader(self.memory), size / len(self.memory)
        else:
            loop, operations = PEAKS[self.module.host]["f32"]
            peak, rounds = self.module.c[f"bench_peak_{loop}"], 20 * PEAK_ROUNDS
            limit = self.module.on_threads("peak", peak, rounds)
            seen = 2 * q.size * (CONTEXT + 1)
            share = seen / (self.threads * rounds * PEAK_INSTRUCTIONS * operations)
        self.timer.in_turns([own, limit], self.rounds)
        return share * limit.seconds / own.seconds

    def measure(self, threads: int) -> dict[str, dict[str, float]]:
        self.threads = threads
        self.module.configure(threads)
        self.peer.use_threads(threads)
        found = {name: {str(n): self.rows(name, n) for n in LENGTHS} for name in ROW_SPECS}
        for name, queries in ("prompt", CONTEXT), ("one query", 1):
            found[name] = {str(shape): self.attention(*shape, queries) for shape in HEADS}
        return {name: {k: round(v, 2) for k, v in each.items()} for name, each in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--peers", type=Path, default=Path(".deps/peers"))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    benchmark = Benchmark(options)
    runs = {threads: benchmark.measure(threads) for threads in options.threads}
    if options.json:
        saved = {"cpu": cpu_name(), "peer": benchmark.peer.version, "threads": runs}
        options.json.write_text(json.dumps(saved) + "\n")
    for title, names in ("over oneDNN", list(ROW_SPECS)), ("H, G, D", ["prompt", "one query"]):
        lines = []
        for name in names:
            each = [
                [*run[name].values(), geometric_mean(run[name].values())] for run in runs.values()
            ]
            lines.append(
                [name, *(" / ".join(f"{x:.2f}" for x in c) for c in zip(*each, strict=True))]
            )
        print_table([title, *runs[options.threads[0]][names[0]], "geometric mean"], lines)


if __name__ == "__main__":
    main()
