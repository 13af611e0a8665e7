"""How far SmolLM2's logits lie from those of `--exact`, and how far settings move them."""

import subprocess
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from llama import CHUNK, FILE_TYPES, LlamaContext, LlamaModel, model_file, version
from problem import Array
from runs import parser_of, print_table, save

TEXT = Path("/usr/share/common-licenses/GPL-3")
LENGTH, MOVED_LENGTH = 2048, 64
# Chunks and threads.
SETTINGS = [(CHUNK, 1), (CHUNK, 2), (CHUNK, 7), (7, 2), (1, 2)]


def widen_llm(build: Path, path: Path, *words: Any) -> str:
    command = [str(word) for word in (build / "bin/widen-llm", path, *words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def own_logits(build: Path, path: Path, tokens: Array, *words: Any) -> Array:
    out = build / "bench/logits.npy"
    widen_llm(build, path, "--tokens", ",".join(map(str, tokens)), "--logits", out, *words)
    logits: Array = np.load(out)
    out.unlink()
    return logits


def their_logits(context: LlamaContext, tokens: Array, chunk: int, threads: int) -> Array:
    parts = []
    for first in range(0, len(tokens), chunk):
        context.prepare(threads, first, tokens[first : first + chunk], every=True)
        parts.append(context.advance().copy())
    return np.concatenate(parts)


def divergence(logits: Array, exact: Array) -> float:
    """The mean over the tokens of KL(exact || logits), in nats."""

    def logs(row: Array) -> Array:
        shifted: Array = row.astype(np.float64) - row.max()
        return shifted - float(np.log(np.exp(shifted).sum()))

    pairs = zip(map(logs, exact), map(logs, logits), strict=True)
    return float(f"{np.mean([np.exp(right) @ (right - other) for right, other in pairs]):.3g}")


def movement(results: list[Array]) -> float:
    """The greatest change of any logit."""
    return round(float(max(abs(each - results[0]).max() for each in results)), 3)


def measure(build: Path, path: Path) -> dict[str, dict[str, float]]:
    ids = widen_llm(build, path, "-p", TEXT.read_text(), "--print-tokens").split(",")
    tokens = np.array(ids[:LENGTH], np.int32)
    few, exact = tokens[:MOVED_LENGTH], own_logits(build, path, tokens, "--exact")
    moved = [own_logits(build, path, few, "--chunk", c, "--threads", t) for c, t in SETTINGS]
    own = divergence(own_logits(build, path, tokens), exact)
    found = {"Widen": {"divergence": own, "movement": movement(moved)}}
    with closing(LlamaModel(path)) as model:
        for flash in False, True:
            with closing(LlamaContext(model, LENGTH, flash)) as context:
                found[context.name] = {
                    "divergence": divergence(their_logits(context, tokens, CHUNK, 2), exact),
                    "movement": movement([their_logits(context, few, *each) for each in SETTINGS]),
                }
    return found


def main() -> None:
    options = parser_of(__doc__).parse_args()
    paths = {name: model_file(options.build / "bench/models", "135M", name) for name in FILE_TYPES}
    files = {name: measure(options.build, path) for name, path in paths.items()}
    save(options, {"peer": version(), "files": files})
    lines = [
        [name, who, *map(str, figures.values())]
        for name, found in files.items()
        for who, figures in found.items()
    ]
    print_table(["file", "program", "KL divergence from --exact", "a logit moves by"], lines)


if __name__ == "__main__":
    main()
