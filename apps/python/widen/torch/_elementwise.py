"""Activations and elementary functions. PyTorch's own differ between instruction sets."""

import functools
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from widen import _core
from widen._operands import ACTIVATIONS, GELUS
from widen._types import choice
from widen.torch._dispatch import overload
from widen.torch._kernels import FLOATS, UP_TO_F32, Routes, lend, narrowed, run, widened


def _as_float(x: Tensor) -> Tensor:
    return x if x.is_floating_point() or x.is_complex() else x.to(torch.get_default_dtype())


def _activate(activation: int, x: Tensor) -> Any:
    if (x := _as_float(x)).dtype not in UP_TO_F32:
        return NotImplemented
    wide = widened(x)
    out = run(_core.cast, torch.empty_like(wide), x=lend(wide), activation=activation)
    return narrowed(out, x.dtype)


def _gelu(x: Tensor, *, approximate: str = "none") -> Any:
    return _activate(choice(approximate, "approximate", GELUS), x)


def _elementary(name: str, x: Tensor, y: Tensor | None = None) -> Any:
    if (x := _as_float(x)).dtype not in FLOATS:
        return NotImplemented
    wide = widened(x).contiguous()
    out, first = torch.empty_like(wide), lend(wide)
    _core.elementary(name, first, first if y is None else lend(y.contiguous()), lend(out))
    return narrowed(out, x.dtype)


def _exp(x: Tensor) -> Any:
    return _elementary("exp", x) if x.dtype is torch.float64 else _activate(ACTIVATIONS["exp"], x)


def _pow(x: Any, y: Any) -> Any:
    """Either may be a number."""
    dtype = torch.result_type(x, y)
    if dtype not in FLOATS:
        return NotImplemented
    if not isinstance(y, Tensor) and y in (2, 3):
        x = narrowed(x, dtype)
        return x * x if y == 2 else narrowed((wide := widened(x)) * wide * wide, dtype)
    both = (torch.as_tensor(each, dtype=torch.float64, device="cpu") for each in (x, y))
    return _elementary("pow", *torch.broadcast_tensors(*both)).to(dtype)


_ELEMENTARY = "cos erf expm1 log log10 log1p log2 rsqrt sin sqrt"
# These take PyTorch's own decompositions, whose steps are dispatched in turn.
_DECOMPOSED = """
    addcdiv addcmul celu elu glu hardsigmoid hardswish leaky_relu lerp.Scalar lerp.Tensor
    linalg_vector_norm log_sigmoid_forward logsumexp mish nan_to_num native_batch_norm
    native_group_norm nll_loss_forward softplus _log_softmax _prelu_kernel _weight_norm_interface
"""

ROUTES: Routes = {
    "gelu": _gelu,
    "exp": _exp,
    "exp2": lambda x: _pow(2, _as_float(x)),
    **{
        name: functools.partial(_activate, ACTIVATIONS[name])
        for name in ("sigmoid", "silu", "tanh")
    },
    **{name: functools.partial(_elementary, name) for name in _ELEMENTARY.split()},
    **dict.fromkeys(("pow.Tensor_Scalar", "pow.Tensor_Tensor", "pow.Scalar"), _pow),
    **{name: decomposition_table[overload(name)] for name in _DECOMPOSED.split()},
}
