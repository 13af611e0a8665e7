from dataclasses import dataclass
from typing import Any

import numpy as np

from widen._arrays import as_array, code_of, context, native
from widen._lazy import lazy
from widen._operands import OPTIONS, Product
from widen._packed import Packed
from widen._types import dtype_of, type_code


@dataclass(frozen=True, repr=False)
class Report:
    """It prints as `widen check` does, and is true if that is PASS."""

    outside: int
    cause: str
    text: str

    def __bool__(self) -> bool:
        return self.text.startswith("PASS")

    def __repr__(self) -> str:
        return self.text.rstrip()


def check(
    a: Any,
    b: Any,
    result: Any,
    *,
    out_dtype: Any = None,
    threads: int | None = None,
    **options: Any,
) -> Report:
    """Judges another program's product against exact arithmetic, and names the likely fault.

    The options are those of `matmul`, and say what the program should have done. The bound holds
    for any order of additions. In a test, write `assert widen.check(a, b, result)`.

    >>> import numpy as np, widen
    >>> a = np.full((1, 3), 100, np.int8)
    >>> bool(widen.check(a, a.T, [[30000]])), bool(widen.check(a, a.T, a @ a.T))
    (True, False)
    """
    if unknown := sorted(set(options) - set(OPTIONS)):
        raise TypeError(f"check() takes no option {', '.join(unknown)}")
    if isinstance(b, Packed):
        raise TypeError(f"b is {b}; give the matrix that it was packed from")
    product, got = Product(a, b, options), as_array(result, "result").copy()
    if got.shape != product.shape:
        raise ValueError(f"result has shape {got.shape}, but the product has {product.shape}")
    product.narrow_integers("that is exact, so compare the result with widen.matmul(a, b)")
    arguments, code = product.arguments(type_code(out_dtype, "out_dtype") or code_of(got))
    out = product.as_matrix(np.empty(got.shape, dtype_of(code)))
    tensors = {"got": got, "out": native(out, code), **arguments}
    return Report(*lazy("widen._tools").check(**tensors, **context(threads, None)))
