"""Products, reductions and attention that widen first, round once, and keep their bits on any CPU.

>>> import numpy as np, widen
>>> a = np.full((1, 3), 100, np.int8)
>>> widen.matmul(a, a.T)  # NumPy's own product wraps, to 48
array([[30000]], dtype=int32)
"""

from widen import _core
from widen._activations import exp, gelu, sigmoid, silu, tanh
from widen._arrays import Blocks
from widen._cast import cast
from widen._check import Report, check
from widen._files import TensorFile, load
from widen._packed import Packed, pack
from widen._product import matmul
from widen._reductions import argmax, argmin, cumsum, max, mean, min, prod, sum, sumsq
from widen._rows import attention, layer_norm, rms_norm, softmax

__version__ = _core.VERSION
__all__ = [
    "Blocks",
    "Packed",
    "Report",
    "TensorFile",
    "argmax",
    "argmin",
    "attention",
    "cast",
    "check",
    "cumsum",
    "exp",
    "gelu",
    "layer_norm",
    "load",
    "matmul",
    "max",
    "mean",
    "min",
    "pack",
    "prod",
    "rms_norm",
    "sigmoid",
    "silu",
    "softmax",
    "sum",
    "sumsq",
    "tanh",
]
