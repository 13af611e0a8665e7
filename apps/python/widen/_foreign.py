"""Other libraries' arrays, as NumPy's. What would lose its meaning on the way is refused."""

import math
import sys
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widen import _core
from widen._types import dlpack_dtype


def _is_torch(given: Any) -> bool:
    return isinstance(given, getattr(sys.modules.get("torch"), "Tensor", ()))


def _has_mask(given: Any) -> bool:
    if isinstance(given, np.ndarray):
        return hasattr(given, "mask")
    if not isinstance(given, Sequence) or isinstance(given, (str, bytes, memoryview)):
        return False
    return not set(map(type, given)) <= {int, float} and any(map(_has_mask, given))


def _from_dlpack(tensor: Any) -> NDArray[Any]:
    try:
        capsule = tensor.__dlpack__(max_version=(1, 0), copy=False)
        is_own_memory = True
    except (TypeError, BufferError):
        capsule, is_own_memory = tensor.__dlpack__(), False
    # Before version 1 a capsule could not say that it is read-only, as JAX's arrays are.
    may_write = _is_torch(tensor) or (is_own_memory and "versioned" in repr(capsule))
    (owner, address, code, bits, shape, strides), is_read_only = _core.read_dlpack(capsule)
    dtype = dlpack_dtype(code, bits)
    if math.prod(shape) == 0:
        return np.empty(shape, dtype)
    if address == 0:
        raise ValueError("the tensor has no memory; copy it first")
    interface = {
        "version": 3,
        "data": (address, is_read_only or not may_write),
        "typestr": f"V{dtype.itemsize}",
        "shape": tuple(shape),
        "strides": tuple(step * dtype.itemsize for step in strides),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).view(dtype)


def as_ndarray(given: Any) -> NDArray[Any]:
    """Without a copy, if it has memory."""
    if type(given) is np.ndarray:
        return given
    if _has_mask(given):
        raise TypeError("the mask of a masked array would be lost; pass x.filled(...)")
    if _is_torch(given):
        if given.requires_grad and sys.modules["torch"].is_grad_enabled():
            raise ValueError(
                "an input requires a gradient, which Widen does not compute; "
                "pass x.detach(), or call it under torch.no_grad()"
            )
        # PyTorch may keep a sign aside, which DLPack does not carry.
        return _from_dlpack(given.detach().resolve_neg())
    if not isinstance(given, np.ndarray) and hasattr(given, "__dlpack__"):
        return _from_dlpack(given)
    return np.asarray(given)


def as_real(given: Any) -> float:
    return float(as_ndarray(given).item() if _is_torch(given) else given)


def as_writable(out: Any) -> NDArray[Any]:
    if not isinstance(out, np.ndarray) and not hasattr(out, "__dlpack__"):
        raise TypeError(f"out is a {type(out).__name__}, but must be an array")
    if _is_torch(out) and (out.is_neg() or out.requires_grad):
        raise ValueError("out is a negated view or requires a gradient; pass a plain tensor")
    array = as_ndarray(out)
    if not array.flags.writeable:
        raise ValueError("out is read-only, or its DLPack is too old to say that it is not")
    return array


def as_torch(result: Any, dtype: Any) -> Any:
    """A tensor of PyTorch on the same memory. That library takes no array of ml_dtypes."""
    array, torch = np.asarray(result), sys.modules["torch"]
    if array.dtype.type.__module__ == "numpy":
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(dtype)


def note_written(out: Any) -> None:
    """Autograd must know if a tensor that it saved has changed."""
    if _is_torch(out) and not out.is_inference():
        sys.modules["torch"].autograd.graph.increment_version(out)
