"""Widen's types, as NumPy's dtypes and by their names."""

import contextlib
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from widen import _core
from widen._lazy import lazy

Dtype = np.dtype[Any]

CODES = {name: code for name, (code, _, _) in _core.TYPES.items()}
NAMES = {code: name for name, code in CODES.items()}
# tf32 is stored as f32.
_NUMPY = {
    CODES[name]: np.dtype(scalar)
    for name, scalar in {
        "tf32": np.float32,
        "f64": np.float64,
        "f32": np.float32,
        "f16": np.float16,
        "i8": np.int8,
        "u8": np.uint8,
        "i16": np.int16,
        "i32": np.int32,
        "i64": np.int64,
    }.items()
}
_CODE_OF_NUMPY = {dtype: code for code, dtype in _NUMPY.items()}
# Those of ml_dtypes go by name, since importing that can take longer than all the rest.
_NARROW = {CODES["bf16"]: "bfloat16", CODES["e4m3"]: "float8_e4m3fn", CODES["e5m2"]: "float8_e5m2"}
_CODE_OF_NARROW = {name: code for code, name in _NARROW.items()}
DTYPE_NAMES = ", ".join([*map(str, _CODE_OF_NUMPY), *_CODE_OF_NARROW])

# By DLPack's code and bits. Codes 0 to 2 are NumPy's own kinds.
_DLPACK = {(4, 16): "bf16", (10, 8): "e4m3", (12, 8): "e5m2"}


# The types that arrays have had so far, by their codes; and the codes, by each usual spelling.
DTYPES: dict[int, Dtype] = {}
SPELLINGS: dict[Any, int] = {None: 0}


def _learn(code: int, dtype: Dtype) -> None:
    DTYPES[code] = dtype
    if code != CODES["tf32"]:
        SPELLINGS.update(dict.fromkeys((NAMES[code], dtype, dtype.type, dtype.name), code))


for _each in _NUMPY.items():
    _learn(*_each)


def is_torch_dtype(given: Any) -> bool:
    return isinstance(given, getattr(sys.modules.get("torch"), "dtype", ()))


def torch_name(dtype: Any) -> str:
    """NumPy and ml_dtypes have the same names."""
    return str(dtype).removeprefix("torch.")


def is_block(code: int) -> bool:
    return code not in _NUMPY and code not in _NARROW


def dtype_of(code: int) -> Dtype:
    if code not in DTYPES:
        _learn(code, np.dtype(getattr(lazy("ml_dtypes"), _NARROW[code])))
    return DTYPES[code]


def code_of_dtype(dtype: Dtype) -> int:
    """0 if Widen lacks it, or its bytes are in the other order."""
    return _CODE_OF_NUMPY.get(dtype) or _CODE_OF_NARROW.get(dtype.type.__name__, 0) * dtype.isnative


def dlpack_dtype(code: int, bits: int) -> Dtype:
    if (code, bits) in _DLPACK:
        return dtype_of(CODES[_DLPACK[code, bits]])
    if (code, bits) == (6, 8):
        return np.dtype(bool)
    if code > 2 or bits % 8 != 0:
        raise TypeError(f"the tensor has DLPack's type {code} of {bits} bits, which Widen lacks")
    return np.dtype(f"{'iuf'[code]}{bits // 8}")


def type_code(dtype: Any, role: str) -> int:
    """None gives 0, which is the default. Widen's names win over NumPy's, so 'i8' is a byte."""
    if dtype is None:
        return 0
    if is_torch_dtype(dtype):
        dtype = torch_name(dtype)
    if isinstance(dtype, str) and (code := (CODES | _CODE_OF_NARROW).get(dtype.lower())):
        return code
    with contextlib.suppress(TypeError):
        if code := code_of_dtype(np.dtype(dtype).newbyteorder("=")):
            return code
    raise TypeError(f"{role} is {dtype!r}, but Widen has only {', '.join(CODES)}")


def choice(value: Any, role: str, choices: Mapping[Any, int]) -> int:
    key = value.lower() if isinstance(value, str) else value
    if key not in choices:
        raise ValueError(f"{role} is {value!r}; use one of {', '.join(map(repr, choices))}")
    return choices[key]
