"""Widen's types, as NumPy's dtypes and by their names."""

from collections.abc import Mapping
from typing import Any

import ml_dtypes
import numpy as np

from widen import _core

Dtype = np.dtype[Any]

CODES = {name: code for name, (code, _, _) in _core.TYPES.items()}
NAMES = {code: name for name, code in CODES.items()}
# A block format has no dtype, and tf32 is stored as f32.
DTYPES: dict[int, Dtype] = {
    CODES[name]: np.dtype(scalar)
    for name, scalar in {
        "tf32": np.float32,
        "f64": np.float64,
        "f32": np.float32,
        "f16": np.float16,
        "bf16": ml_dtypes.bfloat16,
        "e4m3": ml_dtypes.float8_e4m3fn,
        "e5m2": ml_dtypes.float8_e5m2,
        "i8": np.int8,
        "u8": np.uint8,
        "i16": np.int16,
        "i32": np.int32,
        "i64": np.int64,
    }.items()
}
CODE_OF_DTYPE = {dtype: code for code, dtype in DTYPES.items()}

# By DLPack's code and bits. Codes 0 to 2 are NumPy's own kinds.
_DLPACK = {(4, 16): "bf16", (10, 8): "e4m3", (12, 8): "e5m2"}


def dlpack_dtype(code: int, bits: int) -> Dtype:
    if (code, bits) in _DLPACK:
        return DTYPES[CODES[_DLPACK[code, bits]]]
    if (code, bits) == (6, 8):
        return np.dtype(bool)
    if code > 2 or bits % 8 != 0:
        raise TypeError(f"the tensor has DLPack's type {code} of {bits} bits, which Widen lacks")
    return np.dtype(f"{'iuf'[code]}{bits // 8}")


def type_code(dtype: Any, role: str) -> int:
    """None gives 0, which is the default. Widen's names win over NumPy's, so 'i8' is a byte."""
    if dtype is None:
        return 0
    if isinstance(dtype, str) and dtype.lower() in CODES:
        return CODES[dtype.lower()]
    try:
        return CODE_OF_DTYPE[np.dtype(dtype).newbyteorder("=")]
    except (KeyError, TypeError):
        raise TypeError(f"{role} is {dtype!r}, but Widen has only {', '.join(CODES)}") from None


def choice(value: Any, role: str, choices: Mapping[Any, int]) -> int:
    key = value.lower() if isinstance(value, str) else value
    if key not in choices:
        raise ValueError(f"{role} is {value!r}; use one of {', '.join(map(repr, choices))}")
    return choices[key]
