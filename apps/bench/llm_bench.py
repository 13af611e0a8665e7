"""Times llama-bench with Widen's back end and without it, in turns, on the same files."""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path
from statistics import median

from llm_models import model_file
from runs import Row, parser_of, print_ratios, save

PROGRAMS = Path(".deps/llama/bin")
COMMON = ["Q8_0", "Q4_0", "Q4_K_M"]
FILES = [
    *(f"135M-{each}" for each in COMMON),
    *(f"1B-{each}" for each in [*COMMON, "Q6_K", "Q5_K_M", "IQ4_XS", "Q3_K_M", "Q2_K"]),
    "MoE-Q4_K_M",
]
# A warm-up would double a prompt's time, of which page faults are a small part.
CASES = {"prompt": "-p 512 -n 0 --no-warmup", "generating": "-p 0 -n 16"}


def tokens_a_second(path: Path, case: str, threads: list[int], backend: Path | None) -> list[float]:
    """For each count of threads."""
    options = f"{CASES[case]} -t {','.join(map(str, threads))} -r 1 -o json"
    variables = os.environ | ({"GGML_BACKEND_PATH": str(backend)} if backend else {})
    command = [str(PROGRAMS / "llama-bench"), "-m", str(path), *options.split()]
    done = subprocess.run(command, env=variables, check=True, capture_output=True)
    results = json.loads(done.stdout)
    if ("Widen" in results[0]["backends"]) != bool(backend):
        raise SystemExit(f"llama-bench ran on {results[0]['backends']}: {done.stderr.decode()}")
    return [round(each["avg_ts"], 2) for each in results]


def measure(path: Path, case: str, options: argparse.Namespace) -> list[Row]:
    backends = {"llama.cpp": None, "Widen": options.build / "lib/libggml-widen.so"}
    turns: dict[str, list[list[float]]] = {name: [] for name in backends}
    start = time.perf_counter()
    for _ in range(options.rounds):
        for name, backend in backends.items():
            turns[name].append(tokens_a_second(path, case, options.threads, backend))
        if time.perf_counter() - start > options.seconds:
            break
    return [
        {"file": path.stem, "case": case, "threads": threads}
        | {name: [turn[at] for turn in own] for name, own in turns.items()}
        for at, threads in enumerate(options.threads)
    ]


def print_summary(rows: list[Row]) -> None:
    ratios = [median(row["Widen"]) / median(row["llama.cpp"]) for row in rows]
    places = [(row["file"], row["case"], row["threads"]) for row in rows]
    cells = [(*place, ratio) for place, ratio in zip(places, ratios, strict=True)]
    print_ratios("speed over llama.cpp's", cells)


def main() -> None:
    parser = parser_of(__doc__, rounds=5)
    parser.add_argument("--files", nargs="+", default=FILES, metavar="MODEL-TYPE")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seconds", type=float, default=60, help="no round starts after these")
    options = parser.parse_args()
    rows = []
    for name in options.files:
        path = model_file(options.build / "models", PROGRAMS, *name.split("-"))
        for case in options.cases:
            rows += measure(path, case, options)
            print(*rows[-len(options.threads) :], sep="\n", flush=True)
    release = next(PROGRAMS.parent.glob("*.tar.gz")).name.removesuffix(".tar.gz")
    save(options, {"peer": f"llama.cpp of {release}", "rows": rows})
    print_summary(rows)


if __name__ == "__main__":
    main()
