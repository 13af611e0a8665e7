"""Widen's side: libraries made by `widen gen`, called as any program would call them."""

import ctypes
import re
import subprocess
from ctypes import byref, c_int32, c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from problem import DTYPES, Array, Problem, aligned
from timing import Contender, address

TYPE_CODES = {"f32": 2, "f16": 3, "bf16": 4, "e4m3": 6, "i8": 8, "u8": 9, "i32": 11}


def structure(**fields: Any) -> Any:
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


# As in widen_types.h. Arguments may leave out the fields at their end.
Tensor = structure(
    data=c_void_p, type=c_int32, rank=c_int32, shape=c_void_p, strides=c_void_p, device=c_int32
)
GemmArgs = structure(
    struct_size=c_size_t,
    context=c_void_p,
    a=Tensor,
    b=Tensor,
    out=Tensor,
    packed_b=c_void_p,
    packed_b_size=c_size_t,
    accumulator=c_int32,
    order=c_int32,
    batch_reduce=c_int32,
    activation=c_int32,
    alpha=c_void_p,
    beta=c_void_p,
    c=Tensor,
    bias=Tensor,
    scale=c_void_p,
)
PackArgs = structure(
    struct_size=c_size_t,
    context=c_void_p,
    b=Tensor,
    source=c_void_p,
    source_size=c_size_t,
    a_type=c_int32,
    accumulator=c_int32,
    packed=c_void_p,
    packed_capacity=c_size_t,
    packed_size=c_void_p,
)


def require(function: Any, arguments: Any) -> None:
    message = ctypes.create_string_buffer(512)
    if function(byref(arguments), message) != 0:
        raise SystemExit(message.value.decode())


class Widen:
    def __init__(self, build: Path, target: str, module: ctypes.CDLL) -> None:
        self.build, self.target, self.module = build, target, module
        self.context = c_void_p()
        self.kept: list[Any] = []
        self.library = cache(self.generate)

    def use_threads(self, threads: int) -> None:
        self.module.widen_context_destroy(self.context)
        self.module.widen_context_create(threads, byref(self.context), None)

    def generate(self, spec: str) -> ctypes.CDLL:
        generator = self.build / "bin/widen-gen"
        folder = (self.build / "bench" / re.sub(r"\W", "_", f"{spec} {self.target}")).absolute()
        shared = folder / "libproduct.so"
        if not shared.exists() or shared.stat().st_mtime < generator.stat().st_mtime:
            options = ["--kernel", f"product: {spec}", "--name", "product", "--target", self.target]
            subprocess.run(
                [str(generator), "gen", *options, "-o", str(folder)],
                check=True,
                stdout=subprocess.DEVNULL,
            )
            link = ["-u", "product", str(folder / "libproduct.a"), "-lpthread", "-ldl", "-lm"]
            subprocess.run(["cc", "-shared", "-o", str(shared), *link], check=True)
        return ctypes.CDLL(str(shared))

    def tensor(self, array: Array) -> Any:
        shape = (c_int64 * array.ndim)(*array.shape)
        strides = (c_int64 * array.ndim)(*(stride // array.itemsize for stride in array.strides))
        self.kept += [shape, strides]
        code = next(code for name, code in TYPE_CODES.items() if DTYPES[name] == array.dtype)
        return Tensor(address(array), code, array.ndim, address(shape), address(strides))

    def arguments(self, **fields: Any) -> Any:
        tensors = {k: self.tensor(v) if isinstance(v, np.ndarray) else v for k, v in fields.items()}
        return GemmArgs(ctypes.sizeof(GemmArgs), self.context, **tensors)

    def packed(self, library: ctypes.CDLL, b: Array) -> Array:
        size = c_size_t()
        arguments = PackArgs(
            ctypes.sizeof(PackArgs), self.context, self.tensor(b), packed_size=address(size)
        )
        require(library.product_pack, arguments)
        packed = aligned((size.value,), np.uint8)
        arguments.packed, arguments.packed_capacity = address(packed), size.value
        require(library.product_pack, arguments)
        return packed

    def contender_for(self, name: str, spec: str, calls: list[Any], keep: Any) -> Contender:
        product = self.library(spec).product
        require(product, calls[0])
        return Contender(name, [[(product, arguments, 0)] for arguments in calls], spec, keep)

    def contender(self, problem: Problem, any_order: bool = False) -> Contender:
        shape = problem.shape
        spec = f"gemm a={problem.types[0]} b={problem.types[1]}" + (
            " order=any" if any_order else ""
        )
        if shape.group == "small":
            spec += f" m={shape.m} n={shape.n} k={shape.k} a-layout=mk b-layout={shape.b_layout}"
        batches = 0 if shape.batch == 1 else slice(None)
        common = {"a": problem.a[batches], "out": problem.out[batches], "order": int(any_order)}
        if shape.b_layout == "packed":
            copies = problem.rotation(
                self.packed(self.library(spec), problem.as_kn(problem.stored_b)[0])
            )
            calls = [
                self.arguments(packed_b=address(b), packed_b_size=b.size, **common) for b in copies
            ]
        else:
            copies = problem.rotation(problem.stored_b)
            calls = [self.arguments(b=problem.as_kn(b)[batches], **common) for b in copies]
        return self.contender_for("Widen any" if any_order else "Widen", spec, calls, copies)
