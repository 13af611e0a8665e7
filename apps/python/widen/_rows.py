"""Softmax, norms and attention.

They work in float32. Wider types are rounded to it, unless that would spoil the result.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from widen import _core
from widen._arrays import Array, Output, as_array, as_float32, code_of, context
from widen._foreign import as_ndarray, as_real
from widen._lazy import run
from widen._shortcuts import shortcut
from widen._types import CODES

_TAKEN = {CODES[name] for name in ("f32", "f16", "bf16")}
_WIDER = {CODES[name] for name in ("f64", "i32", "i64")}


def _floats(array: Array, role: str, prepare: Callable[[Array], Array] = np.asarray) -> Array:
    if code_of(array) in _TAKEN:
        return array
    if code_of(array) not in _WIDER or array.size == 0:
        return array.astype(np.float32)
    with np.errstate(all="ignore"):
        return as_float32(prepare(array), role)


def _less_largest(rows: Array, is_far: Callable[[Array], Array]) -> Array:
    """Takes the largest value out of each row that is far from 0, before rounding can blur it."""
    largest = rows.max(-1, keepdims=True)
    if rows.dtype.kind == "f":
        below = rows - largest
    else:
        below = -(largest.astype(np.uint64) - rows.astype(np.uint64)).astype(np.float64)
    return np.where(np.isfinite(largest) & is_far(np.abs(largest, dtype=float)), below, rows)


def _scores(rows: Array) -> Array:
    """Rounding one below 128 moves its share by less than 2^-17. A vast negative one is -inf."""
    return _less_largest(rows, lambda largest: largest >= 128).astype(np.float32)


def _mask(rows: Array, queries: int, keys: int, causal: bool, lengths: Any) -> Array:
    """Only vast values move, by the largest among the keys that their query sees."""
    if (causal or lengths is not None) and (np.abs(rows[np.isfinite(rows)]) >= 2**14).any():
        ends = np.asarray(keys) if lengths is None else np.asarray(lengths)[..., None, None, None]
        ends = ends - np.arange(queries)[::-1, None] if causal else ends
        rows = np.where(np.arange(keys) < ends, rows, -np.inf)
    return _less_largest(np.atleast_1d(rows), lambda largest: largest >= 2**14).astype(np.float32)


def _in_range(rows: Array) -> Array:
    largest = np.abs(rows, dtype=float).max(-1)
    if (lost := largest[(largest > 0) & (largest < np.finfo(np.float32).tiny)]).size:
        raise ValueError(f"a row of x reaches only {lost[0]}, which is too small for float32")
    return rows


def _centred(rows: Array) -> Array:
    spread = np.ptp(rows.astype(float), -1, keepdims=True)
    return _in_range(_less_largest(rows, lambda largest: largest > 2 * spread))


def _along_rows(
    kind: str, x: Any, output: Output, prepare: Callable[[Array], Array], **arguments: Any
) -> Any:
    array, axis = as_array(x, "x"), arguments.pop("axis", -1)
    if array.ndim == 0:
        raise ValueError(f"x has shape (), but {kind} needs at least one axis")
    rows = _floats(array.swapaxes(axis, -1), "x", prepare)
    keys = {"in": code_of(rows), "out": output.code, "op": arguments.get("op", 0)}
    return output.fill(
        array.shape,
        _core.result_type(kind, **keys),
        [rows, arguments.get("weight"), arguments.get("bias")],
        lambda to: run(getattr(_core, kind), x=rows, out=to.swapaxes(axis, -1), **arguments),
    )


@shortcut("softmax")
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
    return _along_rows("softmax", x, output, _scores, axis=axis, **context(threads, target))


def _norm(op: int, x: Any, weight: Any, bias: Any, eps: float, output: Output, **where: int) -> Any:
    vectors = {"weight": weight, "bias": bias}
    vectors = {
        name: _floats(as_array(each, name), name)
        for name, each in vectors.items()
        if each is not None
    }
    prepare = _centred if op == 2 else _in_range
    return _along_rows("norm", x, output, prepare, op=op, eps=as_real(eps), **vectors, **where)


@shortcut("norm", op=1)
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


@shortcut("norm", op=2)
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


def _check_rounding(q: Array, k: Array, scale: float | None) -> None:
    """Refuses a wide Q or K whose rounding could move a score, and so a share, by a thousandth."""

    def longest(rows: Array) -> float:
        lengths = np.linalg.norm(rows, axis=-1)
        return float(lengths[np.isfinite(lengths)].max(initial=0))

    for name, wide, other in ("q", q, k), ("k", k, q):
        if code_of(wide) not in _WIDER:
            continue
        with np.errstate(all="ignore"):
            lost = wide - wide.astype(np.float32).astype(wide.dtype)
            moved = longest(lost) * longest(other.astype(float))
        moved *= 1 / math.sqrt(q.shape[-1] or 1) if scale is None else abs(scale)
        if moved > 2**-10:
            raise ValueError(
                f"{name} is {wide.dtype}, but attention works in float32, and rounding could move "
                f"a score by {moved:.2g}; convert it yourself if that will do"
            )


@shortcut("attention")
def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    causal: bool = False,
    scale: float | None = None,
    mask: Any = None,
    key_lengths: Any = None,
    softcap: float | None = None,
    sinks: Any = None,
    out_dtype: Any = None,
    out: Any = None,
    threads: int | None = None,
    target: str | None = None,
) -> Any:
    """softmax(q k' scale + mask) v, for q [..., H, M, D], k [..., G, L, D] and v [..., G, L, E].

    G divides H, and three matrices are one head. With `causal`, query i sees the keys up to
    L - M + i. In a mask, -inf or False hides a key. `key_lengths` gives each batch its own L.
    Before the mask, a score s becomes softcap tanh(s / softcap). `sinks` [..., H] gives each head
    one more score, which has no value.

    >>> import numpy as np, widen
    >>> widen.attention(np.zeros((2, 1)), np.ones((4, 1)), [[3], [6], [9], [12]], causal=True)
    array([[6. ],
           [7.5]], dtype=float32)
    """
    exact = {"q": as_array(q, "q"), "k": as_array(k, "k"), "v": as_array(v, "v")}
    given = {name: _floats(each, name) for name, each in exact.items()}
    scale = None if scale is None else as_real(scale)
    shapes = ", ".join(f"{name} has shape {each.shape}" for name, each in given.items())
    if min(each.ndim for each in given.values()) < 2:
        raise ValueError(f"{shapes}, but each needs at least two axes")
    _check_rounding(exact["q"], exact["k"], scale)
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
        sizes = shape[-2], tensors["k"].shape[-2]

        def prepare(rows: Array) -> Array:
            # A sink would have to move with its row.
            return rows if sinks is not None else _mask(rows, *sizes, causal, key_lengths)

        is_boolean = mask.dtype == bool
        tensors["mask"] = mask if is_boolean else _floats(as_array(mask, "mask"), "mask", prepare)
    if sinks is not None:
        tensors["sinks"] = _floats(as_array(sinks, "sinks"), "sinks")
    output = Output(out, out_dtype, "out_dtype")
    types = {name: code_of(each) or CODES["u8"] for name, each in tensors.items()}
    code = _core.result_type("attention", out=output.code, **types)
    if key_lengths is not None:
        tensors["key_lengths"] = as_array(key_lengths, "key_lengths")
    scalars = {"scale": scale, "causal": int(bool(causal))}
    scalars["softcap"] = None if softcap is None else as_real(softcap)
    arguments = {**tensors, **scalars, **context(threads, target)}
    return output.fill(
        shape[is_one_head:],
        code,
        tensors.values(),
        lambda to: run(_core.attention, out=to[None] if is_one_head else to, **arguments),
    )
