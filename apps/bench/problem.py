"""The shapes, and the data that every library multiplies."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

DTYPES: dict[str, Any] = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "u8": np.uint8,
    "i8": np.int8,
    "i32": np.int32,
    "i64": np.int64,
}
# The types of A, B and the output.
KINDS = {
    "f32": ("f32", "f32", "f32"),
    "f64": ("f64", "f64", "f64"),
    "bf16": ("bf16", "bf16", "f32"),
    "u8i8": ("u8", "i8", "i32"),
    "i8i8": ("i8", "i8", "i32"),
    "f16": ("f16", "f16", "f32"),
    "e4m3": ("e4m3", "e4m3", "f32"),
}


@dataclass(frozen=True)
class Shape:
    group: str
    m: int
    n: int
    k: int
    batch: int
    b_layout: str
    a_layout: str = "mk"

    def __str__(self) -> str:
        batch = f"{self.batch} x " if self.batch > 1 else ""
        layouts = self.b_layout if self.a_layout == "mk" else f"{self.a_layout} {self.b_layout}"
        return f"{self.group} {batch}{self.m}x{self.n}x{self.k} {layouts}"

    @property
    def operations(self) -> int:
        return 2 * self.batch * self.m * self.n * self.k


def read_shapes(path: Path) -> list[Shape]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [
            Shape(
                r["group"],
                int(r["m"]),
                int(r["n"]),
                int(r["k"]),
                int(r["batch"]),
                r["b_layout"],
                r.get("a_layout") or "mk",
            )
            for r in csv.DictReader(file)
        ]


@cache
def uncached_bytes() -> int:
    """More memory than the caches hold."""
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    largest = max((int(size.read_text().strip(" K\n")) << 10 for size in sizes), default=0)
    return max(4 * largest, 256 << 20)


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    array: Array = memory[start : start + size].view(dtype).reshape(shape)
    return array


def copy_of(array: Array) -> Array:
    copy = aligned(array.shape, array.dtype)
    copy[...] = array
    return copy


@cache
def pool(name: str) -> Array:
    """Seeded values: standard normal, or the whole range of a byte. The length is prime."""
    random = np.random.default_rng(1)
    values: Array
    if name in ("u8", "i8"):
        values = random.integers(0, 256, 1_000_003, dtype=np.uint8).view(DTYPES[name])
    else:
        values = random.standard_normal(1_000_003, dtype=np.float32).astype(DTYPES[name])
    return values


def normal(*shape: int) -> Array:
    return copy_of(np.resize(pool("f32"), shape))


class Problem:
    """`a` is [batch, M, K]. `stored_b` is [batch, K, N] for layout kn, and else [batch, N, K]."""

    def __init__(self, shape: Shape, kind: str) -> None:
        self.shape, self.kind, self.types = shape, kind, KINDS[kind]
        self.transposed = shape.b_layout != "kn"
        b_shape = (shape.n, shape.k) if self.transposed else (shape.k, shape.n)
        self.a = copy_of(np.resize(pool(self.types[0])[::-1], (shape.batch, shape.m, shape.k)))
        if shape.a_layout == "km":
            self.a = copy_of(self.a.swapaxes(1, 2)).swapaxes(1, 2)
        self.stored_b = copy_of(np.resize(pool(self.types[1]), (shape.batch, *b_shape)))
        self.out = aligned((shape.batch, shape.m, shape.n), DTYPES[self.types[2]])

    def as_kn(self, stored: Array) -> Array:
        return stored.swapaxes(-1, -2) if self.transposed else stored

    def rotation(self, weights: Array) -> list[Array]:
        """Decoding never meets its weights in a cache, so it goes round copies of them."""
        copies = -(-uncached_bytes() // weights.nbytes) if self.shape.group == "decode" else 1
        return [weights] + [copy_of(weights) for _ in range(copies - 1)]

    def is_right(self) -> bool:
        """Checks a grid of outputs, corners included, against the bound for any order of sums."""
        rows = np.linspace(0, self.shape.m - 1, 23).astype(int)
        columns = np.linspace(0, self.shape.n - 1, 67).astype(int)
        a = self.a[:, rows].astype(np.float64)
        b = self.as_kn(self.stored_b)[:, :, columns].astype(np.float64)
        # Without `optimize`, einsum wakes no BLAS threads.
        error = abs(self.out[:, rows][:, :, columns] - np.einsum("bmk,bkn->bmn", a, b))
        scale = 0 if self.types[2] == "i32" else self.shape.k * 2.0**-23
        return bool((error <= scale * np.einsum("bmk,bkn->bmn", abs(a), abs(b))).all())
