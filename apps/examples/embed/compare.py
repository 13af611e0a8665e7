"""Usage: compare.py EMBED. Prints that program's cosines, times and size beside ONNX Runtime's."""

import os
import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from token_ids import MODEL, as_lines, token_ids

Rows = NDArray[np.float32]
PRECISIONS = ("f32", "bf16", "int8")
SENTENCES = [
    "The cat sat on the mat.",
    "A kernel generator rounds once, after it has widened its operands.",
    "Où est la gare ? 東京駅はどこですか。",
    "",
    "Quarterly revenue rose by 4.2%, although shipping costs doubled in March.",
    "The river floods each spring, and the farmers plant rice as soon as it falls. " * 20,
]


class Onnx:
    def __init__(self) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def __call__(self, sentences: list[list[int]]) -> Rows:
        """The sentences have equal lengths, so there is no padding."""
        ids = np.array(sentences)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        means = self.session.run(None, inputs)[0].mean(axis=1)
        return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True))


def embed(program: str, sentences: list[list[int]], *options: str) -> tuple[Rows, str]:
    """The embeddings, and what went to standard error."""
    command = [program, hf_hub_download(MODEL, "model.safetensors"), *options]
    done = subprocess.run(command, input=as_lines(sentences), capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return np.loadtxt(done.stdout.splitlines(), np.float32, ndmin=2), done.stderr


def least_cosine(program: str, onnx: Onnx, precision: str) -> float:
    sentences = token_ids(SENTENCES)
    ours = embed(program, sentences, precision)[0].astype(float)
    theirs = np.concatenate([onnx([ids]) for ids in sentences]).astype(float)
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    return float(((ours * theirs).sum(axis=1) / lengths).min())


def main(program: str) -> None:
    os.environ["WIDEN_NUM_THREADS"] = "1"
    onnx = Onnx()
    for precision in PRECISIONS:
        print(f"{precision}: least cosine {least_cosine(program, onnx, precision):.8f}")
    ids = token_ids(SENTENCES)[-1]
    for count, length, runs in (1, 16, 30), (1, 128, 8), (16, 32, 3):
        batch = [ids[:length]] * count
        times: dict[str, list[float]] = {name: [] for name in ("ONNX Runtime", *PRECISIONS)}
        for _ in range(3):
            times["ONNX Runtime"] += timeit.repeat(partial(onnx, batch), number=1, repeat=runs)
            for precision in PRECISIONS:
                report = embed(program, batch, precision, "host", str(runs))[1]
                times[precision].append(float(report.split()[0]) / 1000)
        best = ", ".join(f"{name} {1000 * min(each):.2f} ms" for name, each in times.items())
        print(f"{count} x {length} tokens: {best}")
    (library,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    for path in Path(program), library:
        print(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(sys.argv[1])
