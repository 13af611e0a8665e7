"""Times Widen's GEMM beside the vendor libraries, in turns. docs/performance.md has the method."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from features import measure_features
from kernels import Widen
from module import Module, cpu_name
from peers import Peer, load_peers
from problem import KINDS, Problem, Shape, aligned, read_shapes, uncached_bytes
from report import print_row, print_summary
from timing import Contender, Timer

# For each level, the instruction that bounds each kind, and the operations in one of them.
FMA_512 = {"f32": ("fma512", 32)}
VNNI = {**FMA_512, "u8i8": ("vnni", 128)}
PEAKS = {
    "x86-avx2": {"f32": ("fma256", 16)},
    "x86-avx512": FMA_512,
    "x86-avx512-vnni": VNNI,
    "x86-avx512-dot": {**VNNI, "bf16": ("bf16", 64)},
}
PEAK_ROUNDS, PEAK_INSTRUCTIONS = 10_000, 12


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.module = Module(options.build / "lib/libwiden_bench.so")
        options.target = options.target or self.module.host
        self.timer = Timer(self.module.c)
        self.widen = Widen(options.build, options.target, self.module)
        self.peers: list[Peer] = (
            load_peers(options.peers / "lib", options.target) if options.peers else []
        )
        self.memory = aligned((uncached_bytes(),), np.uint8)
        self.memory[...] = 1

    def limits(self, shape: Shape, threads: int) -> list[tuple[Contender, int]]:
        """The machine's limits that bear on a shape, each with its operations or bytes."""
        if shape.group == "decode":
            return [(self.module.reader(self.memory), self.memory.size)]
        peaks = (
            PEAKS.get(self.options.target, {}) if shape.group == "square" and threads == 1 else {}
        )
        return [
            (
                Contender(kind, [[(getattr(self.module.c, f"bench_peak_{name}"), PEAK_ROUNDS)]]),
                PEAK_ROUNDS * PEAK_INSTRUCTIONS * operations,
            )
            for kind, (name, operations) in peaks.items()
        ]

    def is_right(self, contender: Contender, problem: Problem) -> bool:
        problem.out.view(np.uint8)[...] = 0xFF
        self.timer.run(contender, 1)
        return problem.is_right()

    def measure(self, shape: Shape, problems: list[Problem], threads: int) -> dict[str, Any]:
        self.module.configure(threads)
        for peer in self.peers:
            peer.use_threads(threads)
        entries: list[tuple[str, Contender]] = []
        wrong = []
        for problem in problems:
            own = [self.widen.contender(problem)]
            if shape.group == "decode" and shape.b_layout == "nk":
                own.append(self.widen.contender(problem, any_order=True))
            if shape.group == "small" and shape.b_layout == "kn":
                own.append(self.widen.bare(problem, own[0].kernel))
            for contender in own + [c for peer in self.peers if (c := peer.contender(problem))]:
                if self.is_right(contender, problem):
                    entries.append((problem.kind, contender))
                elif contender.name.startswith("Widen"):
                    raise SystemExit(f"Widen's result is wrong: {contender.kernel}, {shape}")
                else:
                    wrong.append(f"{contender.name} {problem.kind}")
        limits = self.limits(shape, threads)
        rounds = self.options.rounds if shape.operations < 3e10 else min(self.options.rounds, 3)
        self.timer.in_turns([c for _, c in entries] + [c for c, _ in limits], rounds)

        results: dict[str, dict[str, Any]] = {}
        for kind, each in entries:
            result = {
                "seconds": float(f"{each.seconds:.4g}"),
                "spread": round(each.spread, 3),
                "kernel": each.kernel,
            }
            results.setdefault(kind, {})[each.name] = result
        rates = {each.name: round(amount / each.seconds) for each, amount in limits}
        return {
            "shape": vars(shape),
            "threads": threads,
            "results": results,
            "wrong": wrong,
            "limits": rates,
        }


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--peers", type=Path, help="a conda prefix that holds the peers")
    parser.add_argument("--shapes", type=Path, default=Path(__file__).with_name("shapes.csv"))
    parser.add_argument("--only", default="", metavar="REGEX", help="shapes whose label matches")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--target", help="x86-avx2 also holds the peers to AVX2")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", type=Path)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    benchmark = Benchmark(options)
    cpu = cpu_name()
    run: dict[str, Any] = {"cpu": cpu, "target": options.target, "rows": [], "features": {}}
    run["peers"] = [peer.version for peer in benchmark.peers]
    print(f"{cpu}; {options.target}; {', '.join(run['peers'])}")

    for shape in read_shapes(options.shapes):
        if re.search(options.only, str(shape)):
            problems = [Problem(shape, kind) for kind in options.kinds]
            for threads in options.threads:
                run["rows"].append(benchmark.measure(shape, problems, threads))
                print_row(run["rows"][-1])
    if re.search(options.only, "features"):
        benchmark.module.configure(1)
        for kind in (kind for kind in ("f32", "bf16", "u8i8") if kind in options.kinds):
            run["features"][kind] = measure_features(
                benchmark.widen, benchmark.timer, kind, options.rounds
            )
    print_summary(run)
    if options.json:
        options.json.write_text(json.dumps(run) + "\n")


if __name__ == "__main__":
    main()
