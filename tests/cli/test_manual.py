"""Runs the `widen` commands of the manual. tests/package builds its CMake examples."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from gguf_files import records, write_gguf
from harness import ROOT, random, widen

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
# These take timings, need a GPU, or compile and check a whole GEMM.
LEFT_OUT = re.compile(r"^(bench|tune|verify(?! .?cast))|--tuning|cuda|vulkan")


def commands_of(page):
    for block in re.findall(r"```\w*\n(.*?)```", page.read_text(), re.DOTALL):
        for line in re.findall(
            r"(?m)^(?:\$ )?(?:build/bin/)?widen (.*)", block.replace("\\\n", "")
        ):
            words = shlex.split(line, comments=True)
            if not LEFT_OUT.search(" ".join(words)):
                yield words


def make_inputs(words):
    """A bias or a scale is a vector, and any other file that is not there yet a square matrix."""
    weights = {}
    for flag, word in zip(words, words[1:], strict=False):
        path, _, tensor = word.partition(":")
        values = random(32 if re.search("-(bias|scale)$", flag) else (32, 32))
        if flag != "-o" and path.endswith(".npy") and not Path(path).exists():
            np.save(path, values)
        if flag != "-o" and path.endswith(".safetensors"):
            tensors = safetensors.numpy.load_file(path) if Path(path).exists() else {}
            safetensors.numpy.save_file({tensor or "x": values} | tensors, path)
        if flag != "-o" and path.endswith(".gguf"):
            weights[tensor or "x"] = ("q4_0", records("q4_0", values.shape))
            write_gguf(path, weights)


@pytest.mark.parametrize("page", [p for p in PAGES if any(commands_of(p))], ids=lambda p: p.name)
def test_the_commands_work(page):
    for words in commands_of(page):
        make_inputs(words)
        if words[0] == "gen":  # every level of a GEMM would take many seconds
            words = ["reference" if word in ("x86", "arm") else word for word in words]
        if words[0] == "check":  # it is given Widen's own result
            at = words.index("--got")
            widen("run", *words[1:at], *words[at + 2 :], "-o", words[at + 1])
        widen("", *words)
