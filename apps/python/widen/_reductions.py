"""Reductions, named as in NumPy. A result has the same bits along any axis, in any layout."""

from typing import Any, Protocol

from numpy.lib.array_utils import normalize_axis_tuple

from widen import _core
from widen._arrays import Array, Output, as_array, code_of, context, native
from widen._foreign import as_ndarray
from widen._lazy import run
from widen._shortcuts import shortcut
from widen._types import CODES, type_code

Axis = int | tuple[int, ...] | None
_NAMES = ("sum", "prod", "mean", "sumsq", "min", "max", "argmin", "argmax", "cumsum")
OPS = {name: code for code, name in enumerate(_NAMES, 1)}
_ACCUMULATING = ("sum", "prod", "mean", "sumsq", "cumsum")
_COMMON = """

    `out_dtype` is the type that the result is rounded to, once. `dtype` is the same, but as in
    NumPy, float64 there or in `out` also makes the `accumulator` float64.

    >>> import numpy as np, widen
    """


class Reduction(Protocol):
    def __call__(
        self,
        x: Any,
        axis: Axis = None,
        *,
        keepdims: bool = False,
        dtype: Any = None,
        out_dtype: Any = None,
        accumulator: Any = None,
        out: Any = None,
        threads: int | None = None,
        target: str | None = None,
    ) -> Any: ...


def _reduction(name: str, summary: str, example: str, result: str) -> Reduction:
    op = OPS[name]

    @shortcut("reduce", op=op)
    def reduce(
        x: Any,
        axis: Axis = None,
        *,
        keepdims: bool = False,
        dtype: Any = None,
        out_dtype: Any = None,
        accumulator: Any = None,
        out: Any = None,
        threads: int | None = None,
        target: str | None = None,
    ) -> Any:
        if dtype is not None and out_dtype is not None:
            raise TypeError("dtype and out_dtype mean the same; give one")
        given, acc = as_ndarray(x), type_code(accumulator, "accumulator")
        array, of_booleans = as_array(given, "x"), given.dtype == bool and name in ("min", "max")
        output = Output(
            out, dtype if out_dtype is None else out_dtype, "out_dtype", of_booleans=of_booleans
        )
        # A sum of integers is exact, which no wider float could improve.
        widens = dtype is not None or (out is not None and array.dtype.kind not in "iu")
        if widens and output.code == CODES["f64"] and name in _ACCUMULATING:
            acc = acc or output.code
        code = _core.result_type(
            "reduce", op=op, acc=acc, out=output.code, **{"in": code_of(array)}
        )
        if name == "cumsum" and axis is None:
            array = array.reshape(-1)
        axes = tuple(range(array.ndim)) if axis is None else normalize_axis_tuple(axis, array.ndim)
        kept = tuple(1 if at in axes else extent for at, extent in enumerate(array.shape))
        shape = kept if keepdims else tuple(n for at, n in enumerate(array.shape) if at not in axes)
        arguments = {"op": op, "accumulator": acc, **context(threads, target)}

        def write(to: Array) -> None:
            # To the C interface, no axes mean all of them.
            source, to = (array, to) if axes else (array.squeeze()[..., None], to.squeeze())
            run(_core.reduce, x=source, out=native(to, code), axis=axes or (-1,), **arguments)

        if name == "cumsum" and len(axes) != 1:
            raise TypeError(f"axis is {axis}, but cumsum takes exactly one")
        return output.fill(array.shape if name == "cumsum" else shape, code, [array], write)

    reduce.__name__ = reduce.__qualname__ = name
    reduce.__doc__ = f"{summary}{_COMMON}>>> widen.{name}({example})\n    {result}\n"
    return reduce


sum = _reduction(
    "sum",
    "The sum, in float32 for narrow floats. That of integers is exact, or refused.",
    "np.full(3, 30000, np.float16)",
    "np.float32(90000.0)",
)
sumsq = _reduction("sumsq", "The sum of squares.", "np.int8([100, -100])", "np.int64(20000)")
prod = _reduction(
    "prod", "The product. That of integers is exact, or refused.", "[2, 3]", "np.int64(6)"
)
mean = _reduction("mean", "The sum over the count.", "[[1, 2], [4, 4]], 1", "array([1.5, 4. ])")
min = _reduction("min", "The least. NaN wins, and -0 is below +0.", "[3, 1, 2]", "np.int64(1)")
max = _reduction("max", "The greatest. NaN wins.", "[1, np.nan]", "np.float64(nan)")
argmin = _reduction("argmin", "The first NaN, or else the first least.", "[3, 1, 1]", "np.int64(1)")
argmax = _reduction("argmax", "The first NaN, or else the first greatest.", "[3, 3]", "np.int64(0)")
cumsum = _reduction("cumsum", "The running sums.", "np.int8([100, 100])", "array([100, 200])")
