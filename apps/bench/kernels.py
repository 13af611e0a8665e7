"""Widen's side: libraries made by `widen gen`, called as any program would call them."""

import ctypes
import re
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from module import Module
from problem import Array, Problem, aligned
from timing import Call, Contender, address


def as_blocks(rows: Array, k: int) -> Array:
    """Describes N rows of records as B. It counts weights, not bytes, so NumPy must not read it."""
    return np.lib.stride_tricks.as_strided(rows, (k, len(rows)), (1, k), writeable=False)


class Widen:
    def __init__(self, build: Path, target: str, module: Module) -> None:
        self.build, self.target, self.module = build, target, module
        self.library = cache(self.generate)

    def generate(self, spec: str) -> ctypes.CDLL:
        generator = self.build / "bin/widen-gen"
        folder = (self.build / "bench" / re.sub(r"\W", "_", f"{spec} {self.target}")).absolute()
        shared = folder / "libproduct.so"
        if not shared.exists() or shared.stat().st_mtime < generator.stat().st_mtime:
            options = ["--kernel", f"product: {spec}", "--name", "product", "--target", self.target]
            options += ["--bare"] if "a-layout=mk b-layout=kn" in spec and " m=" in spec else []
            subprocess.run(
                [str(generator), "gen", *options, "-o", str(folder)],
                check=True,
                stdout=subprocess.DEVNULL,
            )
            link = ["-u", "product", str(folder / "libproduct.a"), "-lpthread", "-ldl", "-lm"]
            subprocess.run(["cc", "-shared", "-o", str(shared), *link], check=True)
        return ctypes.CDLL(str(shared))

    def product(self, spec: str, **arrays: Array | None) -> Call:
        ordered = map(arrays.get, ("a", "b", "out", "packed", "bias", "scale"))
        return self.module.call(self.library(spec).product, "gemm", spec, *ordered)

    def packed(self, spec: str, b: Array) -> Array:
        pack, size = self.library(spec).product_pack, np.zeros((), np.uint64)
        self.module.run(self.module.call(pack, "pack", spec, b, size, None))
        packed = aligned((int(size),), np.uint8)
        self.module.run(self.module.call(pack, "pack", spec, b, size, packed))
        return packed

    def contender_for(self, name: str, spec: str, calls: list[Call], keep: Any) -> Contender:
        self.module.run(calls[0])
        return Contender(name, [[call] for call in calls], spec, keep)

    def going_round(self, name: str, spec: str, copies: Array, **arrays: Array) -> Contender:
        """The product of `arrays`, with each row of `copies` in turn as its weights."""
        function, first, _ = self.product(spec, **arrays)
        copy = self.module.c.bench_gemm_copy
        copy.restype, copy.argtypes = ctypes.c_void_p, 2 * [ctypes.c_void_p]
        calls: list[Call] = [(function, copy(first, address(each)), 0) for each in copies]
        return self.contender_for(name, spec, calls, (copies, arrays))

    def contender(self, problem: Problem, any_order: bool = False) -> Contender:
        shape = problem.shape
        spec = f"gemm a={problem.types[0]} b={problem.types[1]}" + (
            " order=any" if any_order else ""
        )
        if shape.group == "small":
            spec += f" m={shape.m} n={shape.n} k={shape.k} a-layout=mk b-layout={shape.b_layout}"
        batches = 0 if shape.batch == 1 else slice(None)
        a, out = problem.a[batches], problem.out[batches]
        if shape.b_layout == "packed":
            copies = problem.rotation(self.packed(spec, problem.as_kn(problem.stored_b)[0]))
            calls = [self.product(spec, a=a, packed=b, out=out) for b in copies]
        else:
            copies = problem.rotation(problem.stored_b)
            calls = [self.product(spec, a=a, b=problem.as_kn(b)[batches], out=out) for b in copies]
        return self.contender_for("Widen any" if any_order else "Widen", spec, calls, copies)

    def bare(self, problem: Problem, spec: str) -> Contender:
        call = (self.library(spec).product_bare, problem.a, problem.stored_b, problem.out)
        return Contender("Widen bare", [[call]], spec)
