"""Calls Widen's kernels on tensors, with PyTorch's threads."""

import contextlib
import ctypes
import threading
from collections.abc import Callable
from typing import Any

import torch

from widen import _core
from widen._lazy import lazy

Routes = dict[str, Callable[..., Any]]

_CPU = torch.device("cpu")
NARROW = {torch.bfloat16, torch.float16}
UP_TO_F32 = NARROW | {torch.float32}
FLOATS = UP_TO_F32 | {torch.float64}


class Block(threading.local):
    """The options of this thread's innermost block."""

    def __init__(self) -> None:
        self.strict = True
        self.packed: dict[Any, Any] | None = None
        self.entered: list[contextlib.AbstractContextManager[None]] = []


block = Block()


def _openmp() -> int | None:
    """OpenMP's threads spin between PyTorch's operations, and would hold up Widen's own."""
    start = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    return None if start is None else ctypes.cast(start, ctypes.c_void_p).value


TEAM = _openmp()


def lend(x: torch.Tensor) -> Any:
    """A file of weights, such as GPT-2's, may leave them unaligned."""
    return torch.to_dlpack(x.clone() if x.data_ptr() % x.itemsize else x)


def run(kernel: Callable[..., None], out: torch.Tensor, **arguments: Any) -> torch.Tensor:
    """The other tensors have been lent."""
    try:
        kernel(out=torch.to_dlpack(out), threads=torch.get_num_threads(), team=TEAM, **arguments)
    except _core.NeedsCompiler:
        _core.set_compiler(lazy("widen._tools").MAKE)
        return run(kernel, out, **arguments)
    return out


def widened(x: torch.Tensor) -> torch.Tensor:
    """Working in f32 and then narrowing gives the bits of a kernel for the narrow type."""
    return x.float() if x.dtype in NARROW else x


def narrowed(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return x if x.dtype is dtype else x.to(dtype)


def lend_widened(x: torch.Tensor | None) -> Any:
    return None if x is None else lend(widened(x))


def empty(shape: Any, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty(shape, dtype=dtype, device=_CPU)
