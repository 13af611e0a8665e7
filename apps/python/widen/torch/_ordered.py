"""Operations of exact steps, which PyTorch fuses or orders to suit the CPU and the shape."""

import functools
from typing import Any

import torch
from torch import Tensor

from widen.torch._dispatch import in_pytorch, overload, unrouted
from widen.torch._kernels import FLOATS, Routes, widened


def _add(op: Any, x: Any, y: Any, alpha: Any = 1, **out: Tensor) -> Any:
    """Vectors would fuse the product by alpha, and the elements after them would not."""
    return in_pytorch(op, x, y if alpha == 1 else y * alpha, **out)


def _arange(op: Any, start: float, end: float, step: float = 1, *, out: Tensor) -> Tensor:
    """Each vector would count from its own first element."""
    in_pytorch(op, start, end, step, out=out)
    if out.is_floating_point():
        counts = torch.arange(out.numel(), device=out.device).double()
        out.copy_((counts * step + start).view(out.shape))
    return out


def _linspace(op: Any, start: float, end: float, steps: int, *, out: Tensor) -> Tensor:
    in_pytorch(op, start, end, steps, out=out)
    counts = torch.arange(steps, device=out.device).double()
    step = (end - start) / max(steps - 1, 1)
    values = torch.where(counts < steps / 2, start + counts * step, end - counts.flip(0) * step)
    return out.copy_(values.view(out.shape))


def _sort(op: Any, x: Tensor, **options: Any) -> Any:
    return in_pytorch(op, x, **options | {"stable": True})


def _index_put(op: Any, x: Tensor, indices: Any, values: Tensor, *flags: bool) -> Any:
    """Threads accumulate in any order."""
    accumulates = bool(flags and flags[0])
    return (unrouted if accumulates else in_pytorch)(op, x, indices, values, *flags)


def _index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Any:
    """In the order of the indices. Each round adds to a place at most once."""
    if x.dtype not in FLOATS or source.dtype != x.dtype:
        return NotImplemented
    if index.numel() != source.shape[dim]:
        raise IndexError(f"index_add has {index.numel()} indices for {source.shape[dim]} slices")
    total, terms = widened(x).clone(), widened(source) * alpha
    places, order = index.flatten().long().sort(stable=True)
    rounds = torch.arange(len(places), device=x.device) - torch.searchsorted(places, places)
    for each in range(int(rounds.max()) + 1 if len(places) else 0):
        now = rounds == each
        sums = total.index_select(dim, places[now]) + terms.index_select(dim, order[now])
        total.index_copy_(dim, places[now], sums)
    return total.to(x.dtype)


def _extreme(op: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Which of +0 and -0 wins depends on the instruction, so both become +0."""
    result = in_pytorch(op, *args, **kwargs)
    return in_pytorch(result.add_, 0) if result.is_floating_point() else result


def _floored(op: Any, x: Any, y: Any, **options: Any) -> Any:
    """In f64, since the vectors and the scalars of narrower types take different steps."""
    dtype = torch.result_type(x, y)
    if dtype not in FLOATS:
        return NotImplemented
    x, y = (each.double() if isinstance(each, Tensor) else each for each in (x, y))
    return in_pytorch(op, x, y, **options).to(dtype)


def _uniform(op: Any, x: Tensor, *ends: float, **options: Any) -> Any:
    """From 0 to 1, it only moves random bits. Models draw so even where they drop no layer."""
    return (unrouted if ends else in_pytorch)(op, x, *ends, **options)


_EXTREMES = """
    amax amin clamp clamp.Tensor clamp_max clamp_max.Tensor clamp_min clamp_min.Tensor max maximum
    min minimum relu
"""
_FLOORED = "div.Tensor_mode floor_divide fmod.Scalar fmod.Tensor remainder.Scalar remainder.Tensor"
_ADDS = "add.Tensor add_.Tensor add.out sub.Tensor sub_.Tensor sub.out"

ROUTES: Routes = {
    "index_add": _index_add,
    **{name: functools.partial(_extreme, overload(name)) for name in _EXTREMES.split()},
    **{name: functools.partial(_floored, overload(name)) for name in _FLOORED.split()},
}
GUARDS: Routes = {
    "arange.start_out": _arange,
    "linspace.out": _linspace,
    "_index_put_impl_": _index_put,
    "uniform_": _uniform,
    **dict.fromkeys(("sort.stable", "sort.values_stable"), _sort),
    **dict.fromkeys(_ADDS.split(), _add),
}
