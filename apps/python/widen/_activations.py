"""Activations on their own. They work in float32, and wider types are rounded to it."""

from typing import Any

import numpy as np

from widen import _core
from widen._arrays import Array, Output, as_array, as_float32, code_of, context, native
from widen._lazy import run
from widen._operands import ACTIVATIONS, GELUS
from widen._shortcuts import shortcut
from widen._types import CODES, choice

_TAKEN = {CODES[name] for name in ("f32", "f16", "bf16", "e4m3", "e5m2")}
_FAR = 1e30  # every activation has reached its limit, if it has one


def _floats(given: Any, role: str, least: float = -np.inf, most: float = np.inf) -> Array:
    array = as_array(given, role)
    if code_of(array) in _TAKEN:
        return array
    return as_float32(np.asarray(array.clip(least, most)), role)


def _activate(
    activation: int, x: Array, gate: Any, output: Output, threads: int | None, target: str | None
) -> Any:
    factor = None if gate is None else _floats(gate, "gate")
    keys = {"in": code_of(x), "out": output.code, "gate": code_of(factor)}
    code = _core.result_type("cast", activation=activation, **keys)
    arguments = {"x": x, "gate": factor, "activation": activation, **context(threads, target)}
    return output.fill(
        x.shape, code, [x, factor], lambda to: run(_core.cast, out=native(to, code), **arguments)
    )


@shortcut("cast", activation=ACTIVATIONS["silu"])
def silu(
    x: Any,
    *,
    gate: Any = None,
    out_dtype: Any = None,
    out: Any = None,
    threads: int | None = None,
    target: str | None = None,
) -> Any:
    """x * sigmoid(x), times `gate`, which broadcasts to x. It has the bits of `matmul`'s.

    >>> import widen
    >>> widen.silu([0.0, 20.0], gate=0.5)
    array([ 0., 10.], dtype=float32)
    """
    values, output = _floats(x, "x", -_FAR), Output(out, out_dtype, "out_dtype")
    return _activate(ACTIVATIONS["silu"], values, gate, output, threads, target)


@shortcut("cast", activation=ACTIVATIONS["gelu"])
def gelu(
    x: Any,
    approximate: str = "none",
    *,
    gate: Any = None,
    out_dtype: Any = None,
    out: Any = None,
    threads: int | None = None,
    target: str | None = None,
) -> Any:
    """GELU times `gate`, in its erf form unless `approximate="tanh"`. It has `matmul`'s bits.

    >>> import widen
    >>> widen.gelu([0.0, 20.0], approximate="tanh")
    array([ 0., 20.], dtype=float32)
    """
    values, output = _floats(x, "x", -_FAR), Output(out, out_dtype, "out_dtype")
    return _activate(
        choice(approximate, "approximate", GELUS), values, gate, output, threads, target
    )


@shortcut("cast", activation=ACTIVATIONS["tanh"])
def tanh(
    x: Any,
    *,
    gate: Any = None,
    out_dtype: Any = None,
    out: Any = None,
    threads: int | None = None,
    target: str | None = None,
) -> Any:
    """The hyperbolic tangent, within 2 ulp, times `gate`.

    >>> import widen
    >>> widen.tanh([50.0, -1e300])
    array([ 1., -1.], dtype=float32)
    """
    values, output = _floats(x, "x", -_FAR, _FAR), Output(out, out_dtype, "out_dtype")
    return _activate(ACTIVATIONS["tanh"], values, gate, output, threads, target)


@shortcut("cast", activation=ACTIVATIONS["sigmoid"])
def sigmoid(
    x: Any,
    *,
    gate: Any = None,
    out_dtype: Any = None,
    out: Any = None,
    threads: int | None = None,
    target: str | None = None,
) -> Any:
    """1 / (1 + exp(-x)), within 3 ulp, times `gate`.

    >>> import widen
    >>> widen.sigmoid([0.0, 50.0], gate=[4.0, 3.0])
    array([2., 3.], dtype=float32)
    """
    values, output = _floats(x, "x", -_FAR, _FAR), Output(out, out_dtype, "out_dtype")
    return _activate(ACTIVATIONS["sigmoid"], values, gate, output, threads, target)


@shortcut("cast", activation=ACTIVATIONS["exp"])
def exp(
    x: Any,
    *,
    gate: Any = None,
    out_dtype: Any = None,
    out: Any = None,
    threads: int | None = None,
    target: str | None = None,
) -> Any:
    """The exponential, within 2 ulp, times `gate`. Past 88.72 it overflows to infinity.

    >>> import widen
    >>> widen.exp([0.0, -200.0])
    array([1., 0.], dtype=float32)
    """
    values, output = _floats(x, "x", -_FAR, _FAR), Output(out, out_dtype, "out_dtype")
    return _activate(ACTIVATIONS["exp"], values, gate, output, threads, target)
