"""Attention, softmax, norms and reductions."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from widen import _core
from widen._reductions import OPS
from widen.torch._dispatch import overload
from widen.torch._kernels import (
    FLOATS,
    UP_TO_F32,
    Routes,
    empty,
    lend,
    lend_widened,
    narrowed,
    run,
    widened,
)

Axes = Sequence[int] | None


def _hiding(mask: Tensor, dtype: torch.dtype) -> Tensor:
    """Models hide a key with the least finite value, and Widen with -inf."""
    if mask.dtype is torch.bool:
        return mask
    least = max(torch.finfo(mask.dtype).min, torch.finfo(dtype).min)
    return torch.threshold(mask.float(), least, -math.inf)


def _attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    dropout: float = 0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    dtype, rank = q.dtype, max(q.ndim, k.ndim, v.ndim)
    if dtype not in UP_TO_F32 or not dtype is k.dtype is v.dtype or dropout != 0:
        return NotImplemented
    if mask is not None:
        mask = _hiding(mask, dtype)
    queries, keys = q.shape[-2], k.shape[-2]
    # PyTorch's query i sees the keys up to i, while Widen's last query sees the last key.
    if is_causal and queries != keys:
        seen = torch.ones(queries, keys, dtype=torch.bool, device=q.device).tril()
        hidden = False if mask is None or mask.dtype is torch.bool else -math.inf
        mask, is_causal = seen if mask is None else mask.where(seen, hidden), False
    q, k, v = widened(q), widened(k), widened(v)
    is_grouped = enable_gqa and q.shape[:-3] == k.shape[:-3]
    if rank < 3 or k.shape[:-2] != v.shape[:-2] or not (is_grouped or q.shape[:-2] == k.shape[:-2]):
        q, k, v = _with_equal_heads(q, k, v, enable_gqa)
    # With Q's layout, as in PyTorch, joining the heads needs no copy.
    is_like_q = rank == 4 and q.shape[-1] == v.shape[-1] and q.stride(-1) == 1
    out = torch.empty_like(q) if is_like_q else empty((*q.shape[:-1], v.shape[-1]), q.dtype)
    options = {"mask": lend_widened(mask), "scale": scale, "causal": int(is_causal)}
    run(_core.attention, out, q=lend(q), k=lend(k), v=lend(v), **options)
    return narrowed(out[0] if rank < 3 else out, dtype)


def _with_equal_heads(q: Tensor, k: Tensor, v: Tensor, is_grouped: bool) -> list[Tensor]:
    if is_grouped:
        k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    batches = torch.broadcast_tensors(*(x[..., :0, :0] for x in (q, k, v)))[0].shape[:-2] or (1,)
    return [x.expand(*batches, -1, -1) for x in (q, k, v)]


def _softmax(x: Tensor, dim: int, half_to_float: bool) -> Any:
    if x.dtype not in FLOATS:
        return NotImplemented
    if x.dtype is torch.float64 and x.numel():
        shares = (x - x.amax(dim, keepdim=True)).exp()
        return shares / shares.sum(dim, keepdim=True)
    out = empty(x.shape, torch.float32)
    rows, results = (torch.atleast_1d(each).transpose(dim, -1) for each in (x.float(), out))
    run(_core.softmax, results, x=lend(rows))
    return out if half_to_float else narrowed(out, x.dtype)


def _norm(op: int, x: Tensor, shape: list[int], eps: float, *vectors: Tensor | None) -> Any:
    if x.dtype not in UP_TO_F32:
        return NotImplemented
    if list(x.shape[-len(shape) :]) != shape:
        raise RuntimeError(f"the input has shape {list(x.shape)}, which does not end with {shape}")
    if len(shape) > 1:
        flat = (None if each is None else each.flatten() for each in vectors)
        return _norm(op, x.flatten(-len(shape)), [math.prod(shape)], eps, *flat).view(x.shape)
    weight, bias = map(lend_widened, vectors)
    out = empty(x.shape, torch.float32)
    run(_core.norm, out, x=lend_widened(x), weight=weight, bias=bias, eps=eps, op=op)
    return narrowed(out, x.dtype)


def _rms_norm(
    x: Tensor, shape: list[int], weight: Tensor | None = None, eps: float | None = None
) -> Any:
    return _norm(1, x, shape, torch.finfo(torch.float32).eps if eps is None else eps, weight, None)


def _layer_norm(
    x: Tensor,
    shape: list[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Any:
    return _norm(2, x, shape, eps, weight, bias)


def _reduce(
    name: str, x: Tensor, dim: Axes | int = None, keepdim: bool = False, *, dtype: Any = None
) -> Any:
    dtype, op = dtype or x.dtype, OPS[name.partition(".")[0]]
    if dtype not in FLOATS:
        if not x.is_floating_point() or dtype.is_floating_point:
            return NotImplemented
        where = (dim, keepdim) if "." in name else (dim,) if name == "cumsum" else ()
        return overload(name)(x.to(dtype), *where, dtype=dtype)
    x = widened(narrowed(x, dtype))
    if x.ndim == 0:
        return x.to(dtype, copy=True)
    axes = [dim] if isinstance(dim, int) else dim or [*range(x.ndim)]
    shape = list(x.shape)
    for axis in axes if op != OPS["cumsum"] else ():
        shape[axis] = 1
    out = run(_core.reduce, empty(shape, x.dtype), x=lend(x), op=op, axis=axes)
    return narrowed(out if keepdim or op == OPS["cumsum"] else out.squeeze(axes), dtype)


def _variance_and_mean(
    x: Tensor, dim: Axes = None, *, correction: float | None = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    wide, axes = widened(x), dim or [*range(x.ndim)]
    mean = wide.mean(axes, keepdim=True)
    freedom = x.numel() // max(mean.numel(), 1) - (1 if correction is None else correction)
    variance = (wide - mean).square().sum(axes, keepdim=keepdim) / max(freedom, 0)
    return narrowed(variance, x.dtype), narrowed(mean.view(variance.shape), x.dtype)


def _variance(x: Tensor, *axes: Axes, **options: Any) -> Any:
    return _variance_and_mean(x, *axes, **options)[0] if x.dtype in FLOATS else NotImplemented


def _deviation(x: Tensor, *axes: Axes, **options: Any) -> Any:
    return narrowed(widened(x).var(*axes, **options).sqrt(), x.dtype)


ROUTES: Routes = {
    "scaled_dot_product_attention": _attention,
    "_softmax": _softmax,
    "rms_norm": _rms_norm,
    "layer_norm": _layer_norm,
    "var_mean.correction": _variance_and_mean,
    "var.correction": _variance,
    "std.correction": _deviation,
    **{
        name: functools.partial(_reduce, name)
        for name in ("sum", "sum.dim_IntList", "mean", "mean.dim", "prod", "prod.dim_int", "cumsum")
    },
}
