"""NumPy's rules for a product, restated as the arguments of the C interface."""

import operator
from typing import Any

import numpy as np

from widen import _core
from widen._arrays import Array, Blocks, Shape, as_array, as_float32, as_tensor, code_of, native
from widen._foreign import as_real
from widen._packed import Packed
from widen._types import CODES, choice, is_block, type_code

EPILOGUES = {None: 0, "none": 0, "relu": 1, "gelu": 2, "silu": 3, "gelu-tanh": 4}
ACTIVATIONS = EPILOGUES | {"tanh": 5, "sigmoid": 6, "exp": 7}
GELUS = {"none": ACTIVATIONS["gelu"], "tanh": ACTIVATIONS["gelu-tanh"]}
ORDERS = {"fixed": 0, "any": 1}
_TENSORS = ("c", "gate", "bias", "a_scale", "b_scale", "a_zero", "b_zero")
_REALS = ("alpha", "beta", "scale")
OPTIONS = (
    *_TENSORS,
    *_REALS,
    *("activation", "clamp", "out_zero", "accumulator", "order", "batch_reduce", "quantize_a"),
)


def is_wide(operand: Any) -> bool:
    """Whether it has integers that no kernel multiplies."""
    return isinstance(operand, np.ndarray) and operand.dtype.kind == "i" and operand.itemsize > 2


def is_integer(operand: Any) -> bool:
    if isinstance(operand, Packed):
        return operand.dtype in ("i8", "u8", "i16")
    return isinstance(operand, np.ndarray) and operand.dtype.kind in "iu"


def _narrowed(operand: Array, other: Any) -> Array:
    """Beside floats, wide integers become float64, as in NumPy."""
    if not is_integer(other):
        return operand.astype(np.float64)
    narrow = operand.astype(np.int16)
    return narrow if np.array_equal(narrow, operand) else operand


class Product:
    """A vector has become a matrix. `shape` is the result's, which lacks that axis again."""

    def __init__(self, a: Any, b: Any, options: dict[str, Any]) -> None:
        self.options = {name: value for name, value in options.items() if value is not None}
        left: Array = as_array(a, "a")
        right: Any = b if isinstance(b, Packed) else as_tensor(b, "b")
        self.a_is_vector, self.b_is_vector = left.ndim == 1, right.ndim == 1
        self.shape = self._result_shape(left.shape, right.shape)
        if isinstance(right, (Blocks, Packed)) and is_block(CODES[right.dtype]):
            left = as_float32(left, "a") if is_wide(left) or left.dtype == np.float64 else left
        if self.b_is_vector:
            self._take_bias_as_c()
            is_blocks = isinstance(right, Blocks)
            right = Blocks(right.records[None], right.dtype).T if is_blocks else right[:, None]
        self.a, self.b = left[None] if self.a_is_vector else left, right

    def _take_bias_as_c(self) -> None:
        """In W @ x + bias the one column cannot hold a bias for each row, but C adds the same."""
        if "bias" not in self.options:
            return
        bias = as_array(self.options["bias"], "bias")
        if bias.ndim == 0 or bias.shape[-1] == 1:
            return
        if "c" in self.options or "beta" in self.options or is_integer(bias):
            raise ValueError(
                f"b is a vector, so a bias of shape {bias.shape} has a value for each row, which "
                "works only for floats and without c; pass it as c"
            )
        self.options["c"] = self.options.pop("bias")

    def _result_shape(self, a: Shape, b: Shape) -> Shape:
        shapes = f"a has shape {a} and b has shape {b}"
        if not a or not b:
            raise ValueError(f"{shapes}, but each needs at least one axis")
        if a[-1] != b[-min(len(b), 2)]:
            raise ValueError(f"{shapes}, but a needs as many columns as b has rows")
        try:
            batches = np.broadcast_shapes(a[:-2], b[:-2]) if len(a) > 2 or len(b) > 2 else ()
        except ValueError:
            raise ValueError(f"{shapes}, whose batches do not broadcast") from None
        batches = () if self.options.get("batch_reduce") else batches
        return (*batches, *a[-2:-1], *(() if self.b_is_vector else b[-1:]))

    def is_plain(self) -> bool:
        """Whether it asks for nothing but the exact sums."""
        idle = {"activation": "none", "quantize_a": False}
        asked = {
            name for name, value in self.options.items() if name not in idle or value != idle[name]
        }
        accumulator = type_code(self.options.get("accumulator"), "accumulator")
        choice(self.options.get("order", "fixed"), "order", ORDERS)
        return asked <= {"order", "batch_reduce", "accumulator"} and accumulator in (
            0,
            CODES["i64"],
        )

    def narrow_integers(self, way_out: str) -> None:
        a, b = self.a, self.b
        self.a = _narrowed(a, b) if is_wide(a) else a
        self.b = _narrowed(b, a) if is_wide(b) else b
        if is_wide(self.a) or is_wide(self.b):
            raise TypeError(
                f"a is {a.dtype} and b is {b.dtype}, with values past int16, which only a plain "
                f"matmul of arrays takes; {way_out}"
            )

    def as_matrix(self, like_result: Array) -> Array:
        if self.b_is_vector:
            like_result = like_result[..., None]
        if self.a_is_vector and like_result.ndim >= 1:
            like_result = like_result[..., None, :]
        return like_result

    def _side_input(self, name: str) -> Array:
        array = as_array(self.options[name], name)
        if name.endswith("zero"):
            return self._zero_points(name, array)
        if name in ("gate", "a_scale", "b_scale") and is_integer(array):
            array = array.astype(np.float64)
        if name in ("c", "gate"):
            return self.as_matrix(array)
        return self._as_vectors(name, array)

    def _zero_points(self, name: str, given: Array) -> Array:
        owner = self.a if name == "a_zero" else self.b
        dtype = {"i8": "int8", "u8": "uint8", "i16": "int16"}.get(str(owner.dtype), owner.dtype)
        if not is_integer(given) or str(dtype) not in ("int8", "uint8", "int16"):
            raise TypeError(f"{name} is {given.dtype} for {owner.dtype}, but both must be integers")
        if not np.array_equal(zeros := given.astype(dtype), given):
            raise OverflowError(f"{name} has a value that {dtype}, its operand's type, cannot hold")
        return self._as_vectors(name, zeros)

    def _as_vectors(self, name: str, array: Array) -> Array:
        if array.ndim < 2:
            return array
        product = self.as_matrix(np.broadcast_to(0, self.shape)).shape
        vectors = self.a_is_vector, self.b_is_vector
        return array.reshape(_core.vector_shape(name, array.shape, product, *vectors))

    def arguments(self, out_code: int) -> tuple[dict[str, Any], int]:
        """All but the output and the context; and the output's type."""
        options = self.options
        tensors = {name: self._side_input(name) for name in _TENSORS if name in options}
        arguments: dict[str, Any] = {
            name: as_real(options[name]) for name in _REALS if name in options
        }
        if "clamp" in options:
            low, high = (None if end is None else as_real(end) for end in options["clamp"])
            arguments |= {"clamp_min": low, "clamp_max": high}
        if "out_zero" in options:
            arguments["out_zero"] = int(np.int64(operator.index(options["out_zero"])))
        arguments |= {
            "activation": choice(options.get("activation"), "activation", EPILOGUES),
            "order": choice(options.get("order", "fixed"), "order", ORDERS),
            "accumulator": type_code(options.get("accumulator"), "accumulator"),
            "batch_reduce": int(bool(options.get("batch_reduce"))),
            "quantize_a": int(bool(options.get("quantize_a"))),
        }
        is_packed = isinstance(self.b, Packed)
        keys = {name: code_of(array) for name, array in tensors.items()}
        keys |= {name: 1 for name in ("alpha", "scale", "out_zero") if name in options}
        keys |= {name: arguments[name] for name in ("activation", "batch_reduce", "quantize_a")}
        code = _core.result_type(
            "gemm",
            a=code_of(self.a),
            b=CODES[self.b.dtype] if is_packed else code_of(self.b),
            acc=arguments["accumulator"],
            out=out_code,
            **{name.replace("_", "-"): value for name, value in keys.items()},
        )
        if isinstance(self.b, Blocks) and not self.b.transposed:
            raise ValueError(f"b is {self.b}, whose records must lie along K; pass b.T")
        weights = {"packed": self.b.data} if is_packed else {"b": native(self.b)}
        return {"a": self.a, **weights, **tensors, **arguments}, code
