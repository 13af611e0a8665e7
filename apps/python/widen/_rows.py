"""Softmax, norms and attention. They work in float32, so other types are rounded to it first."""

from typing import Any

import numpy as np

from widen import _core
from widen._arrays import Array, Output, as_array, as_ndarray, code_of, context
from widen._types import CODES

_TAKEN = {CODES[name] for name in ("f32", "f16", "bf16")}


def _floats(given: Any, role: str) -> Array:
    array = as_array(given, role)
    return array if code_of(array) in _TAKEN else array.astype(np.float32)


def _along_rows(kind: str, x: Any, output: Output, **arguments: Any) -> Any:
    array = _floats(x, "x")
    axis = arguments.pop("axis", -1)
    if array.ndim == 0:
        raise ValueError(f"x has shape (), but {kind} needs at least one axis")
    keys = {"in": code_of(array), "out": output.code, "op": arguments.get("op", 0)}
    rows, run = array.swapaxes(axis, -1), getattr(_core, kind)
    inputs = [array, arguments.get("weight"), arguments.get("bias")]
    return output.fill(
        array.shape,
        _core.result_type(kind, **keys),
        inputs,
        lambda to: run(x=rows, out=to.swapaxes(axis, -1), **arguments),
    )


def softmax(
    x: Any,
    axis: int = -1,
    *,
    out_dtype: Any = None,
    out: Any = None,
    threads: int | None = None,
    target: str | None = None,
) -> Any:
    """exp(x - max(x)), over its sum.

    >>> import widen
    >>> widen.softmax([1000.0, 1000.0])
    array([0.5, 0.5], dtype=float32)
    """
    output = Output(out, out_dtype, "out_dtype")
    return _along_rows("softmax", x, output, axis=axis, **context(threads, target))


def _norm(op: int, x: Any, weight: Any, bias: Any, eps: float, output: Output, **where: int) -> Any:
    vectors = {"weight": weight, "bias": bias}
    vectors = {name: _floats(each, name) for name, each in vectors.items() if each is not None}
    return _along_rows("norm", x, output, op=op, eps=float(eps), **vectors, **where)


def rms_norm(
    x: Any,
    weight: Any = None,
    bias: Any = None,
    *,
    eps: float = 1e-5,
    out_dtype: Any = None,
    out: Any = None,
    threads: int | None = None,
    target: str | None = None,
) -> Any:
    """x / sqrt(mean(x^2) + eps) * weight + bias, along the last axis.

    >>> import numpy as np, widen
    >>> widen.rms_norm(np.float16([300, -400, 0, 0]), eps=0)
    array([ 1.2, -1.6,  0. ,  0. ], dtype=float32)
    """
    output = Output(out, out_dtype, "out_dtype")
    return _norm(1, x, weight, bias, eps, output, **context(threads, target))


def layer_norm(
    x: Any,
    weight: Any = None,
    bias: Any = None,
    *,
    eps: float = 1e-5,
    out_dtype: Any = None,
    out: Any = None,
    threads: int | None = None,
    target: str | None = None,
) -> Any:
    """`rms_norm` of x less its mean.

    >>> import widen
    >>> widen.layer_norm([30000.0, 30002.0], eps=0)
    array([-1.,  1.], dtype=float32)
    """
    output = Output(out, out_dtype, "out_dtype")
    return _norm(2, x, weight, bias, eps, output, **context(threads, target))


def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    causal: bool = False,
    scale: float | None = None,
    mask: Any = None,
    key_lengths: Any = None,
    out_dtype: Any = None,
    out: Any = None,
    threads: int | None = None,
    target: str | None = None,
) -> Any:
    """softmax(q k' scale + mask) v, for q [..., H, M, D], k [..., G, L, D] and v [..., G, L, E].

    G divides H, and three matrices are one head. With `causal`, query i sees the keys up to
    L - M + i. In a mask, -inf or False hides a key. `key_lengths` gives each batch its own L.

    >>> import numpy as np, widen
    >>> widen.attention(np.zeros((2, 1)), np.ones((4, 1)), [[3], [6], [9], [12]], causal=True)
    array([[6. ],
           [7.5]], dtype=float32)
    """
    given = {"q": _floats(q, "q"), "k": _floats(k, "k"), "v": _floats(v, "v")}
    shapes = ", ".join(f"{name} has shape {each.shape}" for name, each in given.items())
    if min(each.ndim for each in given.values()) < 2:
        raise ValueError(f"{shapes}, but each needs at least two axes")
    is_one_head = all(each.ndim == 2 for each in given.values())
    tensors = {name: each[None] if each.ndim == 2 else each for name, each in given.items()}
    try:
        batches = np.broadcast_shapes(*(each.shape[:-3] for each in tensors.values()))
    except ValueError:
        raise ValueError(f"{shapes}, whose batches do not broadcast") from None
    shape = (*batches, *tensors["q"].shape[-3:-1], tensors["v"].shape[-1])
    if mask is not None:
        mask = as_ndarray(mask)
        if mask.dtype.kind in "iu":
            raise TypeError(f"mask is {mask.dtype}; give booleans, or floats to add to the scores")
        added = np.where(mask, np.float32(0), np.float32("-inf")) if mask.dtype == bool else mask
        tensors["mask"] = _floats(added, "mask")
    output = Output(out, out_dtype, "out_dtype")
    types = {name: code_of(each) for name, each in tensors.items()}
    code = _core.result_type("attention", out=output.code, **types)
    if key_lengths is not None:
        tensors["key_lengths"] = as_array(key_lengths, "key_lengths")
    scalars = {"scale": None if scale is None else float(scale), "causal": int(bool(causal))}
    arguments = {**tensors, **scalars, **context(threads, target)}
    return output.fill(
        shape[is_one_head:],
        code,
        tensors.values(),
        lambda to: _core.attention(out=to[None] if is_one_head else to, **arguments),
    )
