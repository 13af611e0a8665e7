"""Exact products of integers that are wider than any kernel's operands.

Each operand is cut into digits so short that their products sum without rounding in float64.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from widen._arrays import Array


def _reach(array: Array) -> int:
    return max(int(array.max(initial=0)), -int(array.min(initial=0)))


def _digits(array: Array, bits: int) -> list[Array]:
    """From the least. Only the last has a sign."""
    count = max(1, -(-_reach(array).bit_length() // bits))
    wide = array.astype(np.int64, copy=False)
    digits = [wide >> (bits * place) & (2**bits - 1) for place in range(count - 1)]
    return [each.astype(np.float64) for each in (*digits, wide >> (bits * (count - 1)))]


def exact_product(a: Array, b: Array, terms: int, multiply: Callable[[Array, Array], Any]) -> Array:
    """`multiply` takes float64, and sums `terms` products for each element."""
    bits = (53 - terms.bit_length()) // 2
    surely_fits = terms * _reach(a) * _reach(b) < 2**63
    total: Any = 0
    for low, left in enumerate(_digits(a, bits)):
        for high, right in enumerate(_digits(b, bits)):
            part = np.atleast_1d(multiply(left, right)).astype(np.int64)
            # If the total fits, it does not matter that a part of it wraps.
            total = total + (
                part.astype(np.int64 if surely_fits else object) << bits * (low + high)
            )
    if not surely_fits and total.size and not -(2**63) <= total.min() <= total.max() < 2**63:
        raise OverflowError(
            f"the product of {a.dtype}{a.shape} and {b.dtype}{b.shape} passes int64"
        )
    result: Array = total.astype(np.int64, copy=False)
    return result
