"""A call that C++ takes whole must be one that Python takes, with the same result."""

import inspect

import ml_dtypes
import numpy as np
import pytest
import widen
from harness import assert_same, random

X, W, V = random((3, 64)), random((64, 5), seed=2), random(5, seed=3)
BYTES, BLOCKS = random((3, 64), "i8"), widen.cast(W.T, "q8_0")
HEADS = random((2, 4, 3, 8))
BF16 = X.astype(ml_dtypes.bfloat16)

ORDINARY = [
    (widen.matmul, (X, W), {}),
    (widen.matmul, (X, W), {"bias": V, "activation": "gelu", "clamp": (None, 1), "threads": 1}),
    (widen.matmul, (X[0], W), {"c": V, "alpha": 2, "beta": 0.5, "order": "fixed"}),
    (widen.matmul, (X, W[:, 0]), {"c": V[:3]}),
    (widen.matmul, (X[0], X[1]), {"out": None}),
    (widen.matmul, (HEADS[:, :1], HEADS[0].mT), {}),
    (widen.matmul, (HEADS, HEADS.mT), {"batch_reduce": True}),
    (widen.matmul, (X, widen.pack(W)), {"bias": V}),
    (widen.matmul, (X, BLOCKS.T), {"quantize_a": True}),
    (widen.matmul, (BF16, BF16.T), {"out_dtype": "bf16"}),
    (widen.matmul, (BYTES, BYTES.T), {"scale": 0.5, "target": "reference"}),
    (widen.cast, (X, np.float16), {}),
    (widen.cast, (BLOCKS, "f32"), {}),
    (widen.gelu, (X, "tanh"), {"gate": X[0]}),
    (widen.gelu, (X,), {}),
    (widen.exp, (X[0, 0, ...],), {}),
    (widen.sum, (HEADS, (0, -1)), {"keepdims": True}),
    (widen.mean, (BF16,), {"dtype": ml_dtypes.bfloat16}),
    (widen.argmax, (X,), {"axis": 0}),
    (widen.cumsum, (X, 1), {}),
    (widen.softmax, (HEADS, 1), {}),
    (widen.rms_norm, (X, X[0]), {"eps": 1}),
    (widen.layer_norm, (X, None, X[1]), {}),
    (widen.attention, (X, X, X), {"causal": True, "scale": 0.5}),
    (widen.attention, (HEADS[0], HEADS[:, :2], HEADS[:, 2:]), {"mask": X[:, :3] > 0}),
    (widen.attention, (HEADS,) * 3, {"key_lengths": np.array([1, 3]), "sinks": V[:4]}),
]


@pytest.mark.parametrize(("function", "operands", "options"), ORDINARY)
def test_an_ordinary_call_is_not_checked_in_python(function, operands, options, monkeypatch):
    want = function.__wrapped__(*operands, **options)
    monkeypatch.setattr(widen._arrays.Output, "__init__", None)
    got = function(*operands, **options)
    assert type(got) is type(want)
    assert_same(got, want)
    out = np.zeros_like(want)
    assert function(*operands, **options | {"out": out}) is out
    assert_same(out, want)


def outcome(function, operands, options):
    try:
        result = function(*operands, **options)
    except (TypeError, ValueError, OverflowError) as error:
        return type(error), str(error)
    return type(result), result.dtype, result.shape, result.tobytes()


@pytest.mark.parametrize(
    "name", ["matmul", "cast", "silu", "sum", "cumsum", "max", "softmax", "rms_norm", "attention"]
)
def test_drawn_calls_end_as_they_do_in_python(name):
    function, draw = getattr(widen, name), np.random.default_rng(1)
    parameters = inspect.signature(function).parameters

    def one_of(*values):
        return values[draw.integers(len(values))]

    def array():
        shape = draw.choice([0, 1, 2, 2, 2, 2, 2, 2], draw.integers(5))
        dtype = one_of(*["f4"] * 8, "f2", "f8", "i1", "u1", "i8", "?")
        return np.asarray(draw.integers(0, 4, shape), dtype)

    others = {
        "axis": (None, 0, -1, 3, -5, (), (0, 1), (0, 0), (0.0,), 2**40),
        "clamp": ((0, 1), (None, 2.5), (1,), ("a", 1)),
        "activation": ("relu", "tanh", None, []),
        "order": ("any", "odd"),
        "threads": (1, -1, 2**40),
        "out_zero": (1, 2**70),
        **dict.fromkeys(("alpha", "beta", "scale", "eps", "softcap"), (2, 0.5, None)),
        **dict.fromkeys(("dtype", "out_dtype", "accumulator"), ("f32", np.float64, "i8", None)),
        **dict.fromkeys(("keepdims", "causal", "batch_reduce", "quantize_a"), (True, False)),
    }
    required = [each for each in parameters if parameters[each].default is parameters[each].empty]
    optional = [each for each in parameters if each not in (*required, "target")]

    def value(parameter):
        return one_of(*others[parameter]) if parameter in others else array()

    taken = 0
    for _ in range(5000 if name == "attention" else 2000):
        operands = [value(each) for each in required]
        options = {str(each): value(each) for each in draw.choice(optional, draw.integers(3))}
        options["target"] = "reference"
        got = outcome(function, operands, options)
        assert got == outcome(function.__wrapped__, operands, options), (operands, options)
        taken += len(got) > 2
    assert taken > 50
