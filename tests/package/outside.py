"""Builds the CMake projects of docs/cmake.md outside the checkout. CTest sets the variables."""

import os
import re
import shutil
from pathlib import Path

from toolchain import ROOT, run

BUILD = Path(os.environ["WIDEN_BUILD"])
CMAKE = Path(os.environ["CMAKE"])
HALIDE_DIR = Path(os.environ["HALIDE_DIR"])
WITH_HALIDE = [f"-DHalide_DIR={HALIDE_DIR}", f"-DHalideHelpers_DIR={HALIDE_DIR}Helpers"]
FOR_ARM = ["--toolchain", ROOT / "cmake/aarch64-linux-gnu.cmake"]
APP = ROOT / "tests/binaries/programs/alone.c"


def example(words):
    """The manual's code block that has these words."""
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/cmake.md").read_text(), re.DOTALL)
    (block,) = [block for block in blocks if words in block]
    return block


def build_project(folder, lists, source, *options):
    """Returns the build folder."""
    folder.mkdir(exist_ok=True)
    (folder / "CMakeLists.txt").write_text(lists)
    shutil.copy(source, folder / f"app{source.suffix}")
    generator = ["-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={os.environ['NINJA']}"]
    run(CMAKE, "-S", folder, "-B", folder / "build", *generator, *options)
    run(CMAKE, "--build", folder / "build")
    return folder / "build"
