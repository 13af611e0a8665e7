"""Measures the error that rounding A adds on a real model's weights, in Widen and in ggml."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
from ggml import FORMATS, Ggml, GgmlWeights
from huggingface_hub import hf_hub_download
from kernels import Widen, block_tensor
from problem import Array, aligned, copy_of
from runs import Row, parser_of, print_table, save
from safetensors.numpy import load_file
from timing import Timer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BLOCKS = [0, 10, 20, 29]
ROWS, OUTLIERS, OUTLIER_SCALE = 64, 4, 20
SOURCES = ["Widen", "ggml", "weights"]


def linear_layers() -> list[Array]:
    tensors = load_file(hf_hub_download(MODEL, "model.safetensors"))
    starts = tuple(f"model.layers.{block}." for block in BLOCKS)
    return [
        tensors[name].astype(np.float32)
        for name in sorted(tensors)
        if name.startswith(starts) and name.endswith("_proj.weight")
    ]


def activations(seed: int, k: int) -> Array:
    """A few channels are large in every row, as in a transformer."""
    random = np.random.default_rng(seed)
    a = random.standard_normal((ROWS, k), np.float32)
    a[:, random.choice(k, OUTLIERS, replace=False)] *= OUTLIER_SCALE
    return copy_of(a)


def relative_rms(found: Array, expected: Array) -> float:
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def errors(widen: Widen, ggml: Ggml, name: str, weights: Array, a: Array) -> list[float]:
    """One for each of SOURCES."""
    n, k = weights.shape
    rows, wide = ggml.quantize(name, weights), a.astype(np.float64)
    expected = wide @ ggml.dequantize(name, rows, k).T
    own, theirs = aligned((ROWS, n), np.float32), aligned((ROWS, n), np.float32)
    spec = f"gemm a=f32 b={name} quantize-a"
    widen.run(widen.product(spec, block_tensor(rows, name, k), a=a, out=own))
    with ExitStack() as cleanup:
        peer = GgmlWeights(ggml, ggml.plain, name, rows, k, 1, cleanup)
        Timer(widen.c).run(peer.contender(a, theirs, cleanup), 1)
    pairs = (own, expected), (theirs, expected), (expected, wide @ weights.T)
    return [relative_rms(*pair) for pair in pairs]


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--ggml", type=Path, default=Path(".deps/llama/bin"))
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    options = parser.parse_args()
    widen, ggml, layers = Widen(options.build), Ggml(options.ggml), linear_layers()
    ggml.use_threads(1)

    run: Row = {"model": MODEL, "blocks": BLOCKS, "peer": ggml.version, "formats": {}}
    run["activations"] = {"rows": ROWS, "outliers": OUTLIERS, "outlier_scale": OUTLIER_SCALE}
    lines = []
    for name in options.formats:
        found = [
            errors(widen, ggml, name, weights, activations(seed, weights.shape[1]))
            for seed, weights in enumerate(layers)
            if ggml.suits(name, weights.shape[1])
        ]
        figures = {
            source: {"mean": round(float(each.mean()), 5), "worst": round(float(each.max()), 5)}
            for source, each in zip(SOURCES, np.transpose(found), strict=True)
        }
        run["formats"][name] = {"layers": len(found), **figures}
        texts = (f"{each['mean']:.2%} ({each['worst']:.2%})" for each in figures.values())
        lines.append([name, str(len(found)), *texts])
    print(f"Relative RMS error on {MODEL}, beside {ggml.version}: the mean (and worst) layer.")
    print_table(["format", "layers", "Widen's quantize-a", "ggml", "quantizing the weights"], lines)
    save(options, run)


if __name__ == "__main__":
    main()
