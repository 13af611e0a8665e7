"""Times libwiden_blas.so beside OpenBLAS and MKL, in turns. docs/blas.md has the method."""

import argparse
import ctypes
import json
import os
import re
import statistics
import subprocess
import sys
from ctypes import c_char, c_double, c_float, c_int
from pathlib import Path

import numpy as np
from kernels import Widen
from peers import Blas, Mkl, OpenBlas
from problem import Array, copy_of
from runs import Row, parser_of, print_ratios, save
from timing import Call, Contender, Timer

# A routine, its transposes and its extents, as Fortran takes them.
CASES = {
    "tiny": [
        f"{real}gemm {form} {side} {side} {side}"
        for real in "sd"
        for form in ("NN", "NT", "TN")
        for side in (2, 4, 7, 8, 16, 23, 32)
    ],
    "thin": [
        "dgemv T 1000000 4",
        "dgemv T 200 200",
        "dgemm NN 2 2 4000000",
        "dgemm NN 1 1 4000000",
        "dgemm NN 3 1000000 3",
        "dgemm NN 8 20000 8",
        "dgemm NN 1000000 3 3",
        *(f"dgemm NN 20000 {side} {side}" for side in (3, 4, 5, 8)),
        "dgemm NN 20000 64 16",
        "dgemm NT 1000 1000 32",
    ],
    "other": [
        "dgemv N 200 200",
        "dgemv N 2000 2000",
        "dgemv T 2000 2000",
        "dgemm TN 2 2 4000000",
        "dgemm NT 2 2 4000000",
        "dgemm TN 32 2000 2000",
        "dgemm TN 2000 32 2000",
        "dgemm NT 2000 2000 32",
        "sgemm NT 32 32 100000",
        "sgemm NT 768 768 512",
        "sgemm NN 64 20000 16",
        "dsyrk N 500 500",
        "dsyrk T 64 20000",
        "ddot - 100",
        "ddot - 10000",
        "sdot - 4000000",
    ],
}
FACTORIZATIONS = """
import json, sys, time
import numpy as np
a = np.random.default_rng(1).standard_normal((int(sys.argv[1]),) * 2)
work = {"qr": lambda: np.linalg.qr(a), "svd": lambda: np.linalg.svd(a),
        "eigh": lambda: np.linalg.eigh(a + a.T), "lstsq": lambda: np.linalg.lstsq(a, a[0], None)}
seconds = {}
for name, run in work.items():
    start, count = time.perf_counter(), 0
    while count == 0 or time.perf_counter() < start + 0.3:
        run()
        count += 1
    seconds[name] = (time.perf_counter() - start) / count
print(json.dumps(seconds))
"""


def prepare(case: str) -> tuple[str, Call, Array | None]:
    """The routine's symbol, its arguments, and the array that it writes. Alpha and beta are 1."""
    routine, form, *numbers = case.split()
    sizes = [int(number) for number in numbers]
    dtype, one = (np.float64, c_double(1)) if routine[0] == "d" else (np.float32, c_float(1))
    random, unit = np.random.default_rng(1), c_int(1)

    def matrix(rows: int, columns: int, letter: str = "N") -> tuple[Array, c_int]:
        rows, columns = (rows, columns) if letter == "N" else (columns, rows)
        return copy_of(random.standard_normal((columns, rows), dtype)), c_int(rows)

    head = (*(c_char(letter.encode()) for letter in form), *map(c_int, sizes), one)
    if routine.endswith("dot"):
        x, y = (matrix(sizes[0], 1)[0] for _ in range(2))
        return routine + "_", (c_int(sizes[0]), x, unit, y, unit), None
    if routine.endswith("gemv"):
        inner, outer = sizes if form == "T" else sizes[::-1]
        out = matrix(outer, 1)[0]
        call = (*head, *matrix(sizes[0], sizes[1]), matrix(inner, 1)[0], unit, one, out, unit)
    elif routine.endswith("syrk"):
        out, leading = matrix(sizes[0], sizes[0])
        call = (c_char(b"U"), *head, *matrix(sizes[0], sizes[1], form), one, out, leading)
    else:
        (m, n, k), (out, leading) = sizes, matrix(sizes[0], sizes[1])
        call = (*head, *matrix(m, k, form[0]), *matrix(k, n, form[1]), one, out, leading)
    return routine + "_", call, out


def time_calls(options: argparse.Namespace, threads: int) -> list[Row]:
    timer = Timer(Widen(options.build).c)
    peers: list[Blas] = [OpenBlas(options.peers / "lib"), Mkl()]
    libraries = {"Widen": ctypes.CDLL(str(options.library))} | {p.name: p.c for p in peers}
    for peer in peers:
        peer.use_threads(threads)
    rows = []
    for group, case in ((name, each) for name, cases in CASES.items() for each in cases):
        if not re.search(options.only, f"{group} {case}"):
            continue
        symbol, call, out = prepare(case)
        contenders = [Contender(n, [[(getattr(c, symbol), *call)]]) for n, c in libraries.items()]
        if out is not None:
            results = []
            for each in contenders:
                out[...] = 1
                timer.run(each, 1)
                results.append(out.copy())
            np.testing.assert_allclose(results[0], results[1], atol=1e-4 * abs(results[1]).max())
        timer.in_turns(contenders, options.rounds)
        seconds = {each.name: each.seconds for each in contenders}
        rows.append({"group": group, "case": case, "threads": threads, "seconds": seconds})
        print(f"{case:24} {threads}t", seconds, file=sys.stderr)
    return rows


def time_numpy(options: argparse.Namespace, threads: int, side: int) -> list[Row]:
    """The system's NumPy, over its own OpenBLAS, in processes that take turns."""
    samples: dict[str, list[dict[str, float]]] = {"Widen": [], "OpenBLAS": []}
    for _ in range(3 if side < 1000 else 1):
        for name, preload in ("Widen", str(options.library)), ("OpenBLAS", ""):
            variables = {"LD_PRELOAD": preload, "OMP_NUM_THREADS": str(threads)}
            command = ["/usr/bin/python3", "-c", FACTORIZATIONS, str(side)]
            samples[name].append(json.loads(subprocess.check_output(command, env=variables)))
    return [
        {
            "group": "NumPy",
            "case": f"{case} {side}",
            "threads": threads,
            "seconds": {
                name: float(f"{statistics.median(each[case] for each in found):.4g}")
                for name, found in samples.items()
            },
        }
        for case in samples["Widen"][0]
    ]


def print_summary(rows: list[Row]) -> None:
    for group in dict.fromkeys(row["group"] for row in rows):
        cells = [
            (row["case"], peer, row["threads"], seconds / row["seconds"]["Widen"])
            for row in rows
            for peer, seconds in row["seconds"].items()
            if row["group"] == group and peer != "Widen"
        ]
        print_ratios(f"{group}: speed over that of", cells)


def main() -> None:
    parser = parser_of(__doc__, rounds=7)
    parser.add_argument("--peers", type=Path, default=Path(".deps/peers"))
    parser.add_argument("--only", default="", metavar="REGEX", help="cases whose label matches")
    parser.add_argument("--saved", type=Path, help="only print this run")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.library = (options.build / "lib/libwiden_blas.so").resolve()
    if options.saved:
        return print_summary(json.loads(options.saved.read_text())["rows"])
    if options.child:
        return print(json.dumps(time_calls(options, int(os.environ["WIDEN_NUM_THREADS"]))))
    rows = []
    # The drop-in reads its thread count once.
    for threads in options.threads:
        variables = os.environ | {"WIDEN_NUM_THREADS": str(threads)}
        command = [sys.executable, *sys.argv, "--child"]
        rows += json.loads(subprocess.check_output(command, env=variables))
        for side in (side for side in (500, 2000) if re.search(options.only, f"NumPy {side}")):
            rows += time_numpy(options, threads, side)
    print_summary(rows)
    save(options, {"rows": rows})


if __name__ == "__main__":
    main()
