"""Times Widen's GEMM beside the vendor libraries, in turns. docs/performance.md has the method."""

import re
from pathlib import Path

import numpy as np
from kernels import Widen
from peers import Peer, load_peers
from problem import KINDS, Problem, read_shapes
from report import print_row, print_summary
from runs import Row, parser_of, save
from timing import Contender, Timer


def measure(widen: Widen, peers: list[Peer], problems: list[Problem], rounds: int) -> Row:
    shape, timer = problems[0].shape, Timer(widen.c)
    row: Row = {"shape": vars(shape), "threads": widen.threads, "results": {}, "wrong": []}
    entries: list[tuple[str, Contender]] = []
    for problem in problems:
        own = [widen.contender(problem)]
        if shape.group == "decode" and shape.b_layout == "nk":
            own.append(widen.contender(problem, any_order=True))
        if shape.group == "small" and shape.b_layout == "kn":
            own.append(widen.bare(problem, own[0].kernel))
        for contender in own + [c for peer in peers if (c := peer.contender(problem))]:
            problem.out.view(np.uint8)[...] = 0xFF
            timer.run(contender, 1)
            if problem.is_right():
                entries.append((problem.kind, contender))
            elif contender.name.startswith("Widen"):
                raise SystemExit(f"Widen's result is wrong: {contender.kernel}, {shape}")
            else:
                row["wrong"].append(f"{contender.name} {problem.kind}")
    timer.in_turns([c for _, c in entries], rounds if shape.operations < 3e10 else min(rounds, 3))
    for kind, each in entries:
        result = {"seconds": each.seconds, "spread": each.spread, "kernel": each.kernel}
        row["results"].setdefault(kind, {})[each.name] = result
    return row


def main() -> None:
    parser = parser_of(__doc__, rounds=7)
    parser.add_argument("--peers", type=Path, help="a conda prefix that holds the peers")
    parser.add_argument("--shapes", type=Path, default=Path(__file__).with_name("shapes.csv"))
    parser.add_argument("--only", default="", metavar="REGEX", help="shapes whose label matches")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--target", help="x86-avx2 also holds the peers to AVX2")
    options = parser.parse_args()
    widen = Widen(options.build, options.target)
    peers = load_peers(options.peers / "lib", widen.target) if options.peers else []
    run: Row = {"target": widen.target, "peers": [peer.version for peer in peers], "rows": []}
    print(widen.target, *run["peers"], sep="; ")
    for shape in read_shapes(options.shapes):
        if re.search(options.only, str(shape)):
            problems = [Problem(shape, kind) for kind in options.kinds]
            for threads in options.threads:
                widen.use_threads(threads)
                for peer in peers:
                    peer.use_threads(threads)
                run["rows"].append(measure(widen, peers, problems, options.rounds))
                print_row(run["rows"][-1])
    save(options, run)
    print_summary(run)


if __name__ == "__main__":
    main()
