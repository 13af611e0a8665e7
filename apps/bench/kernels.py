"""Widen's side: libraries made by `widen gen`, called as any program would call them."""

import ctypes
import re
import subprocess
from ctypes import byref, c_char_p, c_int32, c_int64, c_void_p
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from problem import DTYPES, Array, Problem, aligned, copy_of, uncached_bytes
from timing import Call, Contender, address

HEADER = (Path(__file__).parents[2] / "runtime/include/widen_types.h").read_text()
TYPE_NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}


@cache
def number(name: str) -> int:
    """Of an enum value, such as "reduce_sum"."""
    found = re.search(rf"WIDEN_{name.replace('-', '_')} = (\d+)", HEADER, re.IGNORECASE)
    if found is None:
        raise SystemExit(f"Widen has no {name.replace('_', ' ')}")
    return int(found[1])


@cache
def struct(name: str) -> Any:
    body = HEADER.split(f"struct widen_{name} {{")[1].split("}")[0]
    types: dict[str, Any] = {"size_t": c_int64, "int64_t": c_int64}
    types |= {} if name == "tensor" else {"widen_tensor": struct("tensor")}
    fields = [
        (field, c_void_p if star else types.get(kind, c_int32))
        for kind, star, field in re.findall(r"(?m)^  (?:const )?(\w+) ([(*]*)(\w+)", body)
    ]
    return type(name, (ctypes.Structure,), {"_fields_": fields})


@cache
def shared_axes(shape: tuple[int, ...], strides: tuple[int, ...]) -> Array:
    """Calls that go round copies of their weights find these in the cache, as a program's would."""
    return np.array([shape, strides], np.int64)


def tensor(array: Array, block_format: str = "") -> Any:
    axes = shared_axes(array.shape, tuple(step // array.itemsize for step in array.strides))
    kind = number(block_format or TYPE_NAMES[array.dtype])
    made = struct("tensor")(address(array), kind, array.ndim, address(axes), address(axes[1]))
    made.keep = array
    return made


def block_tensor(rows: Array, block_format: str, k: int) -> Any:
    """B, from N rows of records. The view counts weights, not bytes, so NumPy must not read it."""
    return tensor(np.lib.stride_tricks.as_strided(rows, (k, len(rows)), (1, k)), block_format)


class Widen:
    def __init__(self, build: Path, target: str | None = None) -> None:
        self.build, self.library = build, cache(self.generate)
        self.c = ctypes.CDLL(str((build / "lib/libwiden_bench.so").resolve()))
        self.c.bench_host.restype = c_char_p
        self.target: str = target or self.c.bench_host().decode()
        self.context = c_void_p()
        self.use_threads(1)

    def use_threads(self, threads: int) -> None:
        """Calls that were made before are of no more use."""
        self.c.widen_context_destroy(self.context)
        if self.c.widen_context_create(threads, byref(self.context), None) != 0:
            raise SystemExit(f"Widen cannot use {threads} threads")
        struct("context").from_address(self.context.value).target = number(f"target_{self.target}")
        self.threads = threads

    @cached_property
    def memory(self) -> Array:
        """More than the caches hold."""
        return copy_of(np.broadcast_to(np.uint8(1), uncached_bytes()))

    def reader(self, array: Array) -> Contender:
        """A streaming read, by the threads of the context."""
        return Contender("read", [[(self.c.bench_read, self.context.value, array, array.nbytes)]])

    def peak(self, loop: str, rounds: int) -> Contender:
        """Each of the context's threads runs the whole loop of loops.cpp."""
        function = ctypes.cast(self.c[f"bench_peak_{loop}"], c_void_p).value
        return Contender(loop, [[(self.c.bench_on_threads, self.context.value, function, rounds)]])

    def generate(self, spec: str) -> ctypes.CDLL:
        generator = self.build / "bin/widen-gen"
        folder = (self.build / "bench" / re.sub(r"\W", "_", f"{spec} {self.target}")).absolute()
        shared = folder / "libproduct.so"
        if not shared.exists() or shared.stat().st_mtime < generator.stat().st_mtime:
            options = ["--kernel", f"product: {spec}", "--name", "product", "--target", self.target]
            options += ["--bare"] if "a-layout=mk b-layout=kn" in spec and " m=" in spec else []
            subprocess.check_output([str(generator), "gen", *options, "-o", str(folder)])
            link = ["-u", "product", str(folder / "libproduct.a"), "-lpthread", "-ldl", "-lm"]
            subprocess.run(["cc", "-shared", "-o", str(shared), *link], check=True)
        return ctypes.CDLL(str(shared))

    def call(self, function: Any, kind: str, **fields: Any) -> Call:
        """`fields` are those of widen_KIND_args, with `x` for `in`. They are kept alive."""
        args, kinds = struct(f"{kind}_args")(), dict(struct(f"{kind}_args")._fields_)
        args.struct_size, args.context, args.keep = ctypes.sizeof(args), self.context, []
        for name, value in fields.items():
            field = "in" if name == "x" else name
            if isinstance(value, np.ndarray) and kinds[field] is not c_void_p:
                value = tensor(value)
            args.keep.append(value)
            setattr(args, field, address(value) if kinds[field] is c_void_p else value)
        return function, args, 0

    def run(self, call: Call) -> None:
        """Exits with Widen's message if it refuses."""
        error = ctypes.create_string_buffer(512)
        if call[0](byref(call[1]), error) != 0:
            raise SystemExit(error.value.decode())

    def product(self, spec: str, b: Any, **fields: Any) -> Call:
        """A vector of bytes for `b` is packed weights."""
        is_packed = isinstance(b, np.ndarray) and b.ndim == 1
        fields |= {"packed_b": b, "packed_b_size": b.nbytes} if is_packed else {"b": b}
        fields |= {"order": "order=any" in spec, "quantize_a": "quantize-a" in spec}
        return self.call(self.library(spec).product, "gemm", **fields)

    def packed(self, spec: str, b: Any) -> Array:
        pack, size = self.library(spec).product_pack, np.zeros((), np.int64)
        self.run(self.call(pack, "pack", b=b, packed_size=size))
        room = aligned((int(size),), np.uint8)
        self.run(
            self.call(pack, "pack", b=b, packed_size=size, packed=room, packed_capacity=room.size)
        )
        return room

    def contender_for(self, name: str, spec: str, calls: list[Call]) -> Contender:
        self.run(calls[0])
        return Contender(name, [[call] for call in calls], spec)

    def contender(self, problem: Problem, any_order: bool = False) -> Contender:
        shape = problem.shape
        spec = f"gemm a={problem.types[0]} b={problem.types[1]}" + " order=any" * any_order
        if shape.group == "small":
            spec += f" m={shape.m} n={shape.n} k={shape.k} a-layout=mk b-layout={shape.b_layout}"
        batches = 0 if shape.batch == 1 else slice(None)
        if shape.b_layout == "packed":
            copies = problem.rotation(self.packed(spec, problem.as_kn(problem.stored_b)[0]))
        else:
            copies = [problem.as_kn(b)[batches] for b in problem.rotation(problem.stored_b)]
        calls = [
            self.product(spec, b, a=problem.a[batches], out=problem.out[batches]) for b in copies
        ]
        return self.contender_for("Widen any" if any_order else "Widen", spec, calls)

    def bare(self, problem: Problem, spec: str) -> Contender:
        call = (self.library(spec).product_bare, problem.a, problem.stored_b, problem.out)
        return Contender("Widen bare", [[call]], spec)
