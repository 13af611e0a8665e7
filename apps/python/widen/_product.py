import functools
import math
from typing import Any

import numpy as np

from widen import _core
from widen._arrays import Array, Output, code_of, context, native
from widen._cast import cast
from widen._integers import exact_product
from widen._lazy import run
from widen._operands import OPTIONS, Product, is_integer, is_wide
from widen._packed import packed_bytes
from widen._shortcuts import shortcut
from widen._types import CODES, NAMES, is_block


@shortcut("gemm")
def matmul(
    a: Any,
    b: Any,
    out: Any = None,
    *,
    out_dtype: Any = None,
    bias: Any = None,
    activation: str | None = None,
    quantize_a: bool = False,
    alpha: float | None = None,
    beta: float | None = None,
    c: Any = None,
    gate: Any = None,
    scale: float | None = None,
    a_scale: Any = None,
    b_scale: Any = None,
    a_zero: Any = None,
    b_zero: Any = None,
    out_zero: int | None = None,
    clamp: tuple[float | None, float | None] | None = None,
    accumulator: Any = None,
    order: str = "fixed",
    batch_reduce: bool = False,
    threads: int | None = None,
    target: str | None = None,
) -> Any:
    """The product, with NumPy's rules for vectors and batches. `b` may be `Blocks` or `Packed`.

    The sum of (a - a_zero) (b - b_zero) is multiplied by the scales and `alpha`. Then come
    `beta * c`, `bias`, the activation ("relu", "gelu", "gelu-tanh" or "silu"), `gate` and
    `clamp`. The result is rounded once, to `out_dtype`, which by default is as wide as the sum.

    >>> import numpy as np, widen
    >>> a = np.full(2, 300, np.float16)
    >>> widen.matmul(a, a)  # NumPy's own is inf
    np.float32(180000.0)
    >>> widen.matmul([[1.0, 2.0]], np.eye(2), bias=[-3.0, 0.5], activation="relu")
    array([[0. , 2.5]])
    """
    given = locals()
    product = Product(a, b, {name: given[name] for name in OPTIONS})
    output, where = Output(out, out_dtype, "out_dtype"), context(threads, target)
    if is_wide(product.a) or is_wide(product.b):
        are_arrays = all(
            isinstance(x, np.ndarray) and is_integer(x) for x in (product.a, product.b)
        )
        if are_arrays and product.is_plain():
            return _exact_matmul(product, output, threads=threads, target=target)
        product.narrow_integers("leave out the options and the packing, or convert them to float64")
    arguments, code = product.arguments(output.code)

    def write(result: Array) -> None:
        matrices = native(product.as_matrix(result), code)
        try:
            run(_core.gemm, out=matrices, **arguments, **where)
        except _core.NeedsRepack:
            types = {"a_type": code_of(product.a), "accumulator": arguments["accumulator"]}
            arguments["packed"] = b.data = packed_bytes(
                source=arguments["packed"], **types, **where
            )
            run(_core.gemm, out=matrices, **arguments, **where)
        if not output.code and product.options.keys() & {"bias", "c", "out_zero", "clamp"}:
            _refuse_saturated(result)

    # These two may be exactly the output.
    in_place = {name for name in ("c", "gate") if given[name] is out}
    inputs = [
        each[0] if isinstance(each, tuple) else each
        for name, each in arguments.items()
        if isinstance(each, (np.ndarray, tuple)) and name not in in_place
    ]
    return output.fill(product.shape, code, inputs, write)


def _refuse_saturated(result: Array) -> None:
    """A type that nobody chose must hold the result."""
    if not is_integer(result):
        return
    limits = np.iinfo(result.dtype)
    if result.min(initial=0) == limits.min or result.max(initial=0) == limits.max:
        raise OverflowError(
            f"a result reaches the end of {result.dtype}, the default; "
            "choose an out_dtype that holds it"
        )


def _exact_matmul(product: Product, output: Output, **where: Any) -> Any:
    a, b, reduces = product.a, product.b, bool(product.options["batch_reduce"])
    batches = math.prod(np.broadcast_shapes(a.shape[:-2], b.shape[:-2])) if reduces else 1
    multiply = functools.partial(matmul, batch_reduce=reduces, **where)
    exact = exact_product(a, b, a.shape[-1] * batches, multiply).reshape(product.shape)
    code = output.code or CODES["i64"]
    if is_block(code):
        raise TypeError(f"out_dtype is {NAMES[code]}, but only cast gives a block format")

    def write(result: Array) -> None:
        if code == CODES["i64"]:
            result[...] = exact
        else:
            cast(exact, NAMES[code], out=result, **where)

    return output.fill(product.shape, code, [], write)
