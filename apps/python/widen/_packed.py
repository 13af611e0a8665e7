from typing import Any

import numpy as np

from widen import _core
from widen._arrays import Array, Blocks, Shape, as_tensor, code_of, context, dense_bytes, native
from widen._lazy import run
from widen._types import CODES, NAMES, dtype_of, is_block, type_code


class Packed:
    """Weights from `pack`. They own their memory, and can be pickled for any machine."""

    ndim = 2

    def __init__(self, data: Array, dtype: str, shape: Shape) -> None:
        self.data, self.dtype, self.shape = data, dtype, shape

    def unpack(self) -> Array | Blocks:
        """The [K, N] matrix that was packed, with the same bytes.

        >>> import numpy as np, widen
        >>> widen.pack(np.int8([[1, 2, 3]])).unpack()
        array([[1, 2, 3]], dtype=int8)
        >>> w = widen.cast(np.arange(96, dtype=np.float32).reshape(3, 32), "q4_0")
        >>> np.array_equal(widen.pack(w.T).unpack().records, w.records)
        True
        """
        code, (k, n) = CODES[self.dtype], self.shape
        _, weights, size = _core.TYPES[self.dtype]
        b = (
            Blocks(dense_bytes((n, k // weights * size)), self.dtype, transposed=True)
            if is_block(code)
            else np.empty(self.shape, dtype_of(code))
        )
        run(_core.unpack, packed=self.data, b=native(b, code), **context(None, None))
        return b

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (self.data.tobytes(), self.dtype, self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        raise TypeError(f"{self} is no array; it can only be the second operand of widen.matmul")

    def __repr__(self) -> str:
        return f"Packed({self.dtype}, shape={self.shape})"


def _from_bytes(stored: bytes, dtype: str, shape: Shape) -> Packed:
    data = dense_bytes((len(stored),))
    data.data[:] = stored
    return Packed(data, dtype, shape)


def packed_bytes(**arguments: Any) -> Array:
    room = dense_bytes((run(_core.pack, **arguments),))
    run(_core.pack, room=room, **arguments)
    room.flags.writeable = False
    return room


def pack(
    b: Any, *, a_dtype: Any = None, threads: int | None = None, target: str | None = None
) -> Packed:
    """Lays out a [K, N] matrix once, for fast products with any number of rows.

    `a_dtype` is the type that it will be multiplied by. A product that needs another layout packs
    it again, once.

    >>> import numpy as np, widen
    >>> weights = widen.pack(np.ones((64, 3), np.float32))
    >>> widen.matmul(np.ones(64, np.float32), weights)
    array([64., 64., 64.], dtype=float32)
    """
    weights = as_tensor(b, "b")
    if weights.ndim != 2:
        raise ValueError(f"b has shape {weights.shape}, but only a matrix can be packed")
    if isinstance(weights, Blocks) and not weights.transposed:
        raise ValueError(f"b is {weights}, whose records must lie along K; pass b.T")
    code = code_of(weights)
    if NAMES[code] in ("i32", "i64"):
        raise TypeError(f"b is {weights.dtype}, but only integers of up to 16 bits can be packed")
    a_type = type_code(a_dtype, "a_dtype") or (CODES["f32"] if isinstance(b, Blocks) else code)
    _core.result_type("gemm", a=a_type, b=code)
    data = packed_bytes(b=native(weights), a_type=a_type, **context(threads, target))
    return Packed(data, NAMES[code], weights.shape)
