"""Times widen-llm's model beside llama.cpp, in turns, on the same files."""

import argparse
import ctypes
import re
import subprocess
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from statistics import median

import gguf
import numpy as np
from llama import CHUNK, FILE_TYPES, LlamaContext, LlamaModel, model_file, version
from problem import Array
from runs import Row, parser_of, print_ratios, print_table, save
from timing import wait_until_idle

# Each case's position, the tokens of one call, and its calls. Going down, the cache is filled once.
CASES = {"context 2048": (2048, 1, 8), "context 128": (128, 1, 8), "prompt": (0, CHUNK, 1)}
MOST_TOKENS = 2304
TOKENS = np.random.default_rng(1).integers(100, 49000, MOST_TOKENS, np.int32)


class WidenContext:
    name = "Widen"

    def __init__(self, build: Path, path: Path, vocabulary: int) -> None:
        self.c, self.vocabulary = ctypes.CDLL(str(build / "lib/libwiden_llm_bench.so")), vocabulary
        self.c.llm_advance.restype = ctypes.POINTER(ctypes.c_float)
        self.c.llm_load(bytes(path), MOST_TOKENS)

    def prepare(self, threads: int, position: int, tokens: Array) -> None:
        self.arguments = threads, position, ctypes.c_void_p(tokens.ctypes.data), len(tokens)

    def advance(self) -> Array:
        return np.ctypeslib.as_array(self.c.llm_advance(*self.arguments), (1, self.vocabulary))


Runner = WidenContext | LlamaContext


def take_turn(runner: Runner, threads: int, position: int, count: int, calls: int) -> list[float]:
    """The seconds of each call."""
    wait_until_idle()
    seconds = []
    for first in range(position, position + count * calls, count):
        runner.prepare(threads, first, TOKENS[first : first + count])
        start = time.perf_counter()
        runner.advance()
        seconds.append(time.perf_counter() - start)
    return seconds


def fill_caches(runners: list[Runner], threads: int) -> None:
    """Also shows that all run the same model."""
    logits = []
    for runner in runners:
        take_turn(runner, threads, 0, CHUNK, 2048 // CHUNK)
        runner.prepare(threads, 2048, TOKENS[2048:2049])
        logits.append(runner.advance()[0].copy())
    if np.corrcoef(logits).min() < 0.95:
        raise SystemExit(f"the logits disagree: {np.corrcoef(logits)}")


def peak_memory(build: Path, path: Path) -> float:
    """Of widen-llm itself, on a prompt and 8 more tokens, less its cache, over the file's size."""
    tokens = ",".join(map(str, TOKENS[:CHUNK]))
    command = [str(build / "bin/widen-llm"), str(path), "--tokens", tokens, "-n", "8"]
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            with suppress(OSError, IndexError):
                status = Path(f"/proc/{child.pid}/status").read_text()
                peak = 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
            time.sleep(0.005)
    keys = [each for each in gguf.GGUFReader(path).tensors if "attn_k" in each.name]
    cache = 2 * 2 * (CHUNK + 8) * sum(int(each.shape[1]) for each in keys)
    return round((peak - cache) / path.stat().st_size, 3)


def measure(path: Path, options: argparse.Namespace) -> list[Row]:
    rows = []
    with ExitStack() as cleanup:
        model = cleanup.enter_context(closing(LlamaModel(path)))
        runners: list[Runner] = [WidenContext(options.build.resolve(), path, model.vocabulary)]
        for flash in False, True:
            runners.append(cleanup.enter_context(closing(LlamaContext(model, MOST_TOKENS, flash))))
        fill_caches(runners, max(options.threads))
        for case, (position, count, calls) in CASES.items():
            for threads in options.threads:
                samples: dict[str, list[float]] = {runner.name: [] for runner in runners}
                start = time.perf_counter()
                for _ in range(options.rounds):
                    for runner in runners:
                        samples[runner.name] += take_turn(runner, threads, position, count, calls)
                    if time.perf_counter() - start > options.seconds:
                        break
                rates = {name: round(count / median(each), 1) for name, each in samples.items()}
                rounds = len(samples["Widen"]) // calls
                rows.append({"case": case, "threads": threads, "rounds": rounds, "rates": rates})
                print(path.name, rows[-1], flush=True)
    return rows


def ratio(row: Row) -> float:
    rates = dict(row["rates"])
    return float(rates.pop("Widen") / max(rates.values()))


def print_summary(run: Row) -> None:
    cells = [
        (file["name"], row["case"], row["threads"], ratio(row))
        for file in run["files"]
        for row in file["rows"]
    ]
    print_ratios("speed over llama.cpp's", cells)
    memories = [[file["name"], f"{file['memory']:.2f}"] for file in run["files"]]
    print_table(["model", "memory over the file's size"], memories)


def main() -> None:
    parser = parser_of(__doc__, rounds=5)
    parser.add_argument("--models", nargs="+", choices=["135M", "1B"], default=["135M", "1B"])
    parser.add_argument("--types", nargs="+", choices=FILE_TYPES, default=FILE_TYPES)
    parser.add_argument("--seconds", type=float, default=10, help="no round starts after these")
    options = parser.parse_args()
    run: Row = {"peer": version(), "files": []}
    for model in options.models:
        for file_type in options.types:
            path = model_file(options.build / "bench/models", model, file_type)
            memory, rows = peak_memory(options.build, path), measure(path, options)
            run["files"].append({"name": f"{model} {file_type}", "memory": memory, "rows": rows})
    save(options, run)
    print_summary(run)


if __name__ == "__main__":
    main()
