"""What callers pass, as arrays that the kernels can use where they lie."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widen import _core
from widen._foreign import as_ndarray, as_writable, note_written
from widen._types import (
    CODES,
    DTYPE_NAMES,
    NAMES,
    choice,
    code_of_dtype,
    dtype_of,
    is_block,
    type_code,
)

Array = NDArray[Any]
Shape = tuple[int, ...]

# Types that Widen lacks, and those that hold their values.
_HOLDERS = {"u2": np.int32, "u4": np.int64, "u8": np.int64}


class Blocks:
    """A tensor in a block format, such as q4_0, from `load` or `cast`.

    `records` holds its bytes, with each row's records along the last axis.

    >>> import numpy as np, widen
    >>> w = widen.cast(np.ones((3, 64), np.float32), "q4_0")
    >>> w, w.T.shape, w.records.shape
    (Blocks(q4_0, shape=(3, 64)), (64, 3), (3, 36))
    """

    def __init__(self, records: Any, dtype: str, *, transposed: bool = False) -> None:
        code = type_code(dtype, "dtype")
        self.records, self.dtype, self.transposed = as_ndarray(records), NAMES[code], transposed
        _, weights, size = _core.TYPES[self.dtype]
        if not is_block(code):
            raise TypeError(f"{self.dtype} is no block format")
        shape = self.records.shape
        if self.records.dtype != np.uint8 or len(shape) < 1 + transposed or shape[-1] % size != 0:
            raise ValueError(
                f"records are {self.records.dtype}{list(shape)}, but {self.dtype} needs uint8 rows "
                f"of a multiple of {size} bytes"
            )
        if self.records.strides[-1] != 1 or any(step % size for step in self.records.strides[:-1]):
            self.records = self.records.copy()
        self.shape: Shape = self._in_order((*shape[:-1], shape[-1] // size * weights))
        self.ndim = len(shape)
        outer = (step // size * weights for step in self.records.strides[:-1])
        self._strides = self._in_order((*outer, 1))

    def _in_order(self, axes: Shape) -> Shape:
        return (*axes[:-2], axes[-1], axes[-2]) if self.transposed else axes

    @property
    def T(self) -> "Blocks":
        """The same weights, with the last two axes exchanged."""
        return Blocks(self.records, self.dtype, transposed=self.ndim > 1 and not self.transposed)

    def __getitem__(self, rows: Any) -> "Blocks":
        """Indexes the first axis, as in looking up embeddings or choosing an expert."""
        if isinstance(rows, tuple) or self.ndim < 2 + self.transposed:
            raise TypeError(f"only whole rows of records can be taken from {self}; cast it first")
        return Blocks(self.records[rows], self.dtype, transposed=self.transposed)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        raise TypeError(f"{self} is no array; decode it with widen.cast(x, 'f32')")

    def __repr__(self) -> str:
        return f"Blocks({self.dtype}, shape={self.shape})"


def as_array(given: Any, role: str) -> Array:
    """It is aligned, of this machine's byte order, and of a type that Widen has."""
    array = as_ndarray(given)
    if array.ndim > _core.MAX_RANK:
        raise ValueError(f"{role} has shape {array.shape}, but the limit is {_core.MAX_RANK} axes")
    if code_of_dtype(array.dtype) and array.flags.aligned:
        return array
    if array.dtype == bool:
        # To NumPy, any byte but 0 is true.
        stored = array.view(np.uint8)
        return stored if stored.max(initial=0) <= 1 else np.asarray(stored != 0).view(np.uint8)
    holder = _HOLDERS.get(array.dtype.str[1:], array.dtype.newbyteorder("="))
    if not code_of_dtype(np.dtype(holder)):
        raise TypeError(f"{role} has dtype {array.dtype}, but Widen takes only {DTYPE_NAMES}")
    if array.dtype.kind == "u" and int(array.max(initial=0)) >= 2**63:
        raise OverflowError(f"{role} is uint64 and holds {array.max()}, which int64 cannot")
    return array.astype(holder)


def as_float32(array: Array, role: str) -> Array:
    with np.errstate(over="ignore"):
        rounded = array.astype(np.float32)
    if (lost := array[np.isinf(rounded) & np.isfinite(array)]).size:
        raise OverflowError(f"{role} holds {lost[0]}, but this works in float32, which cannot")
    return rounded


def as_tensor(given: Any, role: str) -> Array | Blocks:
    return given if isinstance(given, Blocks) else as_array(given, role)


def code_of(tensor: Array | Blocks | None) -> int:
    if tensor is None:
        return 0
    return CODES[tensor.dtype] if isinstance(tensor, Blocks) else code_of_dtype(tensor.dtype)


def native(tensor: Array | Blocks, code: int = 0) -> Any:
    """What the native functions take. `code` may say that an f32 array is tf32."""
    if isinstance(tensor, Blocks):
        return tensor.records, CODES[tensor.dtype], tensor.shape, tensor._strides
    if code in (0, code_of(tensor)):
        return tensor
    return tensor, code, tensor.shape, [step // tensor.itemsize for step in tensor.strides]


def dense_bytes(shape: Sequence[int]) -> NDArray[np.uint8]:
    """Aligned to a cache line."""
    size = math.prod(shape)
    memory = np.empty(size + 63, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].reshape(shape)


def context(threads: int | None, target: str | None) -> dict[str, int]:
    if threads is not None and not 0 <= operator.index(threads) < 2**31:
        raise ValueError(f"threads is {threads}; give a count, or None for the default")
    return {
        "threads": operator.index(threads or 0),
        "target": choice(target or "host", "target", _core.TARGETS),
    }


class Output:
    """Where a result goes: a new array, or `out`."""

    def __init__(self, out: Any, dtype: Any, role: str, *, of_booleans: bool = False) -> None:
        self.given, self.code = out, type_code(dtype, role)
        self.array = None if out is None else as_writable(out)
        self.is_boolean = of_booleans and dtype is None
        if self.array is None:
            return
        if self.is_boolean and self.array.dtype == bool:
            self.array = self.array.view(np.uint8)
        own = type_code(self.array.dtype, "the dtype of out")
        self.code = self.code or own
        if is_block(self.code) or dtype_of(self.code) != dtype_of(own):
            raise TypeError(f"{role} is {NAMES[self.code]}, but out is {NAMES[own]}")

    def fill(
        self, shape: Shape, code: int, inputs: Iterable[Any], write: Callable[..., Any]
    ) -> Any:
        """Calls write(array). If that could not use `out` where it lies, it gets a stand-in."""
        if self.array is not None and self.array.shape != shape:
            raise ValueError(f"out has shape {self.array.shape}, but the result has {shape}")
        is_usable = self.array is not None and self._is_usable(self.array, inputs)
        result: Any = self.array if is_usable else np.empty(shape, dtype_of(code))
        write(result)
        if self.array is None:
            result = result.view(bool) if self.is_boolean else result
            return result if shape else result[()]
        if not is_usable:
            self.array[...] = result
        note_written(self.given)
        return self.given

    @staticmethod
    def _is_usable(array: Array, inputs: Iterable[Any]) -> bool:
        memories = (each.records if isinstance(each, Blocks) else each for each in inputs)
        overlaps = any(m is not None and np.may_share_memory(array, m) for m in memories)
        return array.flags.aligned and array.dtype.isnative and not overlaps
