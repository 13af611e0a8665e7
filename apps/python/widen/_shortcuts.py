"""Sends ordinary calls straight to C++, since checking them in Python takes longer than small work.

The function that is wrapped says what a call means, and gets every call that C++ declines.
"""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, ParamSpec

import numpy as np

from widen import _core
from widen._arrays import Blocks, native
from widen._foreign import as_torch, note_written
from widen._operands import EPILOGUES, GELUS, ORDERS
from widen._packed import Packed
from widen._types import DTYPES, SPELLINGS, is_torch_dtype, torch_name

Parameters = ParamSpec("Parameters")
Function = Callable[Parameters, Any]


class _Retyped(tuple[Any, ...]):
    """What `native` gives, told apart from a caller's tuple of numbers."""


_CAPSULE = type(np.empty(0).__dlpack__())
_ARRAY: set[type] = {np.ndarray, _CAPSULE, _Retyped}
_FLAG = {False: 0, True: 1}
# The types that each parameter may have, or the codes of its values. The others are arrays.
_ACCEPTED: dict[str, set[type] | dict[Any, int]] = {
    **dict.fromkeys(("alpha", "beta", "scale", "eps", "softcap"), {float, int, np.float32}),
    **dict.fromkeys(("out_dtype", "dtype", "accumulator"), SPELLINGS),
    **dict.fromkeys(("quantize_a", "batch_reduce", "keepdims", "causal"), _FLAG),
    **dict.fromkeys(("threads", "out_zero"), {int}),
    "b": {*_ARRAY, Packed},
    "axis": {int, tuple},
    "clamp": {tuple},
    "activation": EPILOGUES,
    "approximate": GELUS,
    "order": ORDERS,
    "target": _core.TARGETS | {None: 0},
}
_SYNONYMS = {"dtype": "out_dtype", "approximate": "activation"}


def _rule(parameter: inspect.Parameter) -> tuple[str, Any]:
    accepted = _ACCEPTED.get(parameter.name, _ARRAY)
    if isinstance(accepted, set) and parameter.default is None:
        accepted = accepted | {type(None)}
    return _SYNONYMS.get(parameter.name, parameter.name), accepted


def _lend(given: Any) -> Any:
    """Blocks, and PyTorch's plain tensors and dtypes, as C++ takes them."""
    kind = type(given)
    if kind is Blocks:
        return _Retyped(native(given))
    if not kind.__module__.startswith("torch"):
        return given
    torch = sys.modules["torch"]
    if kind is torch.dtype:
        return torch_name(given)
    if kind is not torch.Tensor and kind is not torch.nn.Parameter:
        return given
    if given.is_neg() or (given.requires_grad and torch.is_grad_enabled()) or not given.is_cpu:
        return given
    try:
        return torch.to_dlpack(given)
    except (RuntimeError, BufferError):
        return given


def shortcut(kind: str, **fixed: int) -> Callable[[Function[Parameters]], Function[Parameters]]:
    """`fixed` are the arguments that tell the function from others of its kind."""

    def decorate(function: Function[Parameters]) -> Function[Parameters]:
        parameters = inspect.signature(function).parameters.values()
        positions = tuple(each.name for each in parameters if each.kind != each.KEYWORD_ONLY)
        required = sum(each.default is each.empty for each in parameters)
        rules = {each.name: _rule(each) for each in parameters}
        signature = kind, positions, required, rules, fixed, DTYPES

        @functools.wraps(function)
        def call(*operands: Parameters.args, **options: Parameters.kwargs) -> Any:
            result = _core.shortcut(signature, operands, options)
            if result is not None:
                return result
            given = dict(zip(positions, operands, strict=False), **options)
            out, dtype = given.get("out"), given.get("out_dtype")
            dtype = given.get("dtype") if dtype is None else dtype
            if not getattr(out, "requires_grad", False):
                lent = {name: _lend(each) for name, each in options.items()}
                result = _core.shortcut(signature, tuple(map(_lend, operands)), lent)
            if result is None:
                result = function(*operands, **options)
            elif out is not None:
                note_written(result := out)
            return as_torch(result, dtype) if out is None and is_torch_dtype(dtype) else result

        return call

    return decorate
