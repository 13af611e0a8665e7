"""Gives a PyTorch model the same bits in any batch, on any CPU and with any number of threads."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import torch
from torch.utils._contextlib import context_decorator

from widen.torch import _dispatch, _elementwise, _ordered, _products, _rows
from widen.torch._kernels import block

__all__ = ["reproducible"]

Function = TypeVar("Function", bound=Callable[..., Any])

_dispatch.install(
    _elementwise.ROUTES | _ordered.ROUTES | _products.ROUTES | _rows.ROUTES, _ordered.GUARDS
)


@contextlib.contextmanager
def _inside(pack: bool, strict: bool) -> Iterator[None]:
    outer = block.strict, block.packed, torch.backends.mha.get_fastpath_enabled()
    block.strict, block.packed = strict, {} if pack else None
    # That path of nn.MultiheadAttention is one operation, whose steps cannot be reached.
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with torch._C._IncludeDispatchKeyGuard(_dispatch.KEY):
            yield
    finally:
        block.strict, block.packed, had_fast_path = outer
        torch.backends.mha.set_fastpath_enabled(had_fast_path)


class reproducible:
    """A context manager and a decorator, in which this thread's float operations keep their bits.

    Inexact ones run in Widen. One that Widen lacks raises NotImplementedError, unless
    `strict` is false. With `pack`, a parameter is packed when it is first multiplied, and the copy
    is freed as the block ends. Until then, it must not be changed through `.data` or NumPy.
    """

    def __init__(self, *, pack: bool = False, strict: bool = True) -> None:
        self._new_block = functools.partial(_inside, pack, strict)

    def __enter__(self) -> None:
        inner = self._new_block()
        inner.__enter__()
        block.entered.append(inner)

    def __exit__(self, *exception: object) -> None:
        block.entered.pop().__exit__(None, None, None)

    def __call__(self, function: Function) -> Function:
        return cast(Function, context_decorator(self._new_block, function))
