"""Products, and convolutions as products."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from widen import _core
from widen._packed import packed_bytes
from widen.torch._kernels import (
    FLOATS,
    TEAM,
    Routes,
    block,
    empty,
    lend,
    lend_widened,
    narrowed,
    run,
)

# A convolution gathers about this many elements at a time.
_PATCH_ELEMENTS = 2**24


def _packed(b: Tensor) -> Any:
    """None, unless the block packs, and b is a matrix in a parameter."""
    copies, owner = block.packed, b if b._base is None else b._base
    if copies is None or not isinstance(owner, torch.nn.Parameter) or b.ndim != 2 or not b.numel():
        return None
    place, version = (b.data_ptr(), b.shape, b.stride(), b.dtype), b.is_inference() or b._version
    found = copies.get(place)
    if found is None or found[0] != version:
        data = packed_bytes(b=lend(b), threads=torch.get_num_threads(), team=TEAM)
        # While it keeps the memory, no other weight can take that place.
        found = copies[place] = version, data, b.untyped_storage()
    return found[1]


def _product(
    a: Tensor, b: Tensor, c: Tensor | None = None, *, beta: float = 1, alpha: float = 1
) -> Any:
    """alpha a b + beta c, rounded once, with the rules of matmul for vectors and batches."""
    dtype = a.dtype
    if dtype not in FLOATS or b.dtype is not dtype or (c is not None and c.dtype is not dtype):
        return NotImplemented
    if min(a.ndim, b.ndim) < 2:
        return _with_vector(a, b, c, beta=beta, alpha=alpha)
    batches = a.shape[:-2]
    if b.ndim > 2 and b.shape[:-2] != batches:
        batches = torch.broadcast_tensors(a[..., :0, :0], b[..., :0, :0])[0].shape[:-2]
    shape = *batches, a.shape[-2], b.shape[-1]
    packed = _packed(b)
    # B needs no alignment.
    operands = {"a": lend(a), "b": torch.to_dlpack(b) if packed is None else None, "packed": packed}
    # Each form has a kernel in the catalogue. They have the same bits.
    if alpha == 1 and c is None:
        return run(_core.gemm, empty(shape, dtype), **operands)
    if alpha == beta == 1 and c is not None and c.ndim == 1 and dtype is not torch.float64:
        bias = lend(c.float() if dtype is torch.bfloat16 else c)
        return run(_core.gemm, empty(shape, dtype), bias=bias, **operands)
    out = empty(shape, torch.promote_types(dtype, torch.float32))
    run(_core.gemm, out, c=lend_widened(c), beta=beta, alpha=alpha, **operands)
    return narrowed(out, dtype)


def _with_vector(a: Tensor, b: Tensor, c: Tensor | None, **factors: float) -> Any:
    if min(a.ndim, b.ndim) == 0:
        raise RuntimeError("both operands of a product need at least one axis")
    if a.ndim == 1 and b.ndim > 1:
        return _product(a[None], b, c, **factors).squeeze(-2)
    return _product(a, b[:, None], None if c is None else c[..., None], **factors).squeeze(-1)


def _of_ranks(*ranks: int) -> Callable[..., Any]:
    """For mm(a, b), addmm(c, a, b) and their like, which broadcast nothing but c."""

    def route(*operands: Tensor, **factors: float) -> Any:
        *c, a, b = operands
        if (a.ndim, b.ndim) != ranks or a.shape[:-2] != b.shape[:-2]:
            raise RuntimeError(f"a product of ranks {ranks} cannot take {a.shape} and {b.shape}")
        return _product(a, b, *c, **factors)

    return route


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    return _product(x, weight.t(), bias)


def _einsum(equation: str, operands: list[Tensor], *, path: Any = None) -> Any:
    """From left to right, since the cheapest path depends on the size of the batch."""
    return torch.ops.aten.einsum.default.decompose(equation, operands)


def _patches(x: Tensor, kernel: Any, stride: Any, dilation: Any) -> Tensor:
    """A view of [N, C, *size] as [N, C, *kernel, *places]."""
    axes = len(kernel)
    for axis, (size, step, gap) in enumerate(zip(kernel, stride, dilation, strict=True)):
        x = x.unfold(2 + axis, (size - 1) * gap + 1, step)[..., ::gap]
    return x.permute(0, 1, *range(2 + axes, 2 + 2 * axes), *range(2, 2 + axes))


def _convolution(x: Tensor, weight: Tensor, bias: Tensor | None, *options: Any) -> Any:
    stride, padding, dilation, is_transposed, extra, groups = options
    if x.dtype not in FLOATS or any(t.dtype != x.dtype for t in (weight, bias) if t is not None):
        return NotImplemented
    kernel, axes = weight.shape[2:], range(2, weight.ndim)
    stride, padding, dilation, extra = (
        each * (len(kernel) // len(each)) for each in (stride, padding, dilation, extra)
    )
    ends = [(each, each) for each in padding]
    weight = weight.unflatten(0, (groups, -1))
    if is_transposed:
        # An ordinary one, by the reversed kernel, of an input with zeros between its elements.
        sizes = ((size - 1) * step + 1 for size, step in zip(x.shape[2:], stride, strict=True))
        spread = x.new_zeros(*x.shape[:2], *sizes)
        spread[(..., *(slice(None, None, step) for step in stride))] = x
        x, stride = spread, [1] * len(kernel)
        weight = weight.transpose(1, 2).flip([axis + 1 for axis in axes])
        reach = ((n - 1) * gap - pad for n, gap, pad in zip(kernel, dilation, padding, strict=True))
        ends = [(each, each + more) for each, more in zip(reach, extra, strict=True)]
    if x.shape[1] != groups * weight.shape[2]:
        raise RuntimeError(f"the input has {x.shape[1]} channels, not {groups * weight.shape[2]}")
    x = torch.nn.functional.pad(x, [each for pair in reversed(ends) for each in pair])
    patches, rows = _patches(x, kernel, stride, dilation), weight.flatten(2)
    places = patches.shape[weight.ndim - 1 :]
    c = None if bias is None else bias.reshape(groups, -1, 1)
    parts = [
        _product(rows, part.reshape(len(part), groups, rows.shape[2], math.prod(places)), c)
        for part in patches.split(max(1, _PATCH_ELEMENTS // math.prod(patches.shape[1:])))
    ]
    return (parts[0] if len(parts) == 1 else torch.cat(parts)).flatten(1, 2).unflatten(2, places)


ROUTES: Routes = {
    "linear": _linear,
    "matmul": _product,
    "einsum": _einsum,
    "convolution": _convolution,
    "dot": _of_ranks(1, 1),
    **dict.fromkeys(("mv", "addmv"), _of_ranks(2, 1)),
    **dict.fromkeys(("mm", "addmm"), _of_ranks(2, 2)),
    **dict.fromkeys(("bmm", "baddbmm"), _of_ranks(3, 3)),
}
