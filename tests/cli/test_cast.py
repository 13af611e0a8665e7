import ml_dtypes
import numpy as np
import pytest
from harness import DTYPES, assert_same, refusal, run, save, widen

NARROW = ["f16", "bf16", "e4m3", "e5m2"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def every_value(name):
    width = np.dtype(DTYPES[name]).itemsize
    return np.arange(256**width, dtype=f"u{width}").view(DTYPES[name])


def rounding_boundaries(name):
    """As f32: every value of the type, every tie between two, and the neighbours of both."""
    values = every_value(name).astype(np.float64)
    finite = np.unique(values[np.isfinite(values) & (values >= 0)])
    finite = np.append(finite, 2 * finite[-1] - finite[-2])
    points = np.concatenate([finite, (finite[1:] + finite[:-1]) / 2]).astype(np.float32)
    bits = points.view(np.uint32)
    around = np.concatenate([bits - 1, bits, bits + 1, np.uint32([0x7F800000, 0x7F800001])])
    return np.concatenate([around, around ^ 0x80000000]).view(np.float32)


def assert_same_bits(got, want):
    nan = np.isnan(want)
    assert_same(np.isnan(got), nan)
    assert_same(got[~nan].view(f"u{got.itemsize}"), want[~nan].view(f"u{want.itemsize}"))


@pytest.mark.parametrize("target", ["host", "reference"])
@pytest.mark.parametrize("name", NARROW)
def test_narrowing_f32_agrees_with_ml_dtypes_apart_from_saturation(name, target):
    x = rounding_boundaries(name)
    largest = np.float32(ml_dtypes.finfo(DTYPES[name]).max)
    saturated = np.where(np.isfinite(x), x.clip(-largest, largest), x)
    want = (saturated if name in ("e4m3", "e5m2") else x).astype(DTYPES[name])
    assert_same_bits(run(f"cast x.npy --out {name}", target, x=x).view(want.dtype), want)


@pytest.mark.parametrize("target", ["host", "reference"])
@pytest.mark.parametrize("name", NARROW)
def test_widening_every_value_agrees_with_ml_dtypes(name, target):
    x = every_value(name)
    assert_same_bits(run(f"cast x.npy --in {name} --out f32", target, x=x), x.astype(np.float32))


@pytest.mark.parametrize("flags", ["--out {}", "--in {} --out f64"])
@pytest.mark.parametrize(
    ("name", "values", "warning"),
    [
        (
            "i8",
            [127.4, 127.5, -128.5, -128.6, np.inf],
            "3 of 5 values saturated to the range of i8",
        ),
        ("u8", [-0.5, -0.6, 255], "1 of 3 values saturated to the range of u8"),
        ("i64", [2.0**63, -(2.0**63)], "1 of 2 values saturated to the range of i64"),
        ("i16", [np.nan, 1], "1 of 2 values went from NaN to 0 in i16"),
        ("e4m3", [464, 465, -1e9, np.nan], "2 of 4 values saturated to the range of e4m3"),
        ("e4m3", [np.inf], "1 of 1 values went from infinity to NaN in e4m3"),
        ("e5m2", [61439, 61440, np.inf], "1 of 3 values saturated to the range of e5m2"),
        ("f16", [65519, 65520, np.inf], "1 of 3 values overflowed to infinity in f16"),
        ("f16", [65504, 1e-30, np.nan], None),
    ],
)
def test_a_conversion_says_how_many_values_were_out_of_range(flags, name, values, warning):
    save(x=np.float64(values))
    done = widen(f"run cast x.npy {flags.format(name)} --target reference")
    assert done.stderr == (f"widen: warning: x.npy: {warning}\n" if warning else "")


def test_a_type_flag_rounds_once():
    x = np.float64([1 + 2**-11 + 2**-40])
    assert run("cast x.npy --in f16 --out f64", x=x) == 1 + 2**-10


def test_a_type_flag_converts_a_large_file_too():
    x = np.arange(2**23 + 2, dtype=np.float32).reshape(2, -1).T
    want = x.astype(ml_dtypes.bfloat16).astype(np.float32)
    assert_same(run("cast x.npy --in bf16 --out f32", "host", x=x), want)


ACTIVATIONS = {
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu-tanh": lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "exp": np.exp,
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation_and_its_gate(name):
    x, gate = np.linspace(-9, 9, 150, dtype="f4").reshape(3, 50), np.float32([[1], [-2], [0.3]])
    got = run(f"cast x.npy --activation {name} --gate gate.npy", "host", x=x, gate=gate)
    np.testing.assert_allclose(got, ACTIVATIONS[name](np.float64(x)) * gate, rtol=1e-6, atol=1e-7)


def test_an_activation_of_f64_needs_its_rounding_asked_for():
    save(x=np.float64([50]))
    assert "--in" in refusal("run cast x.npy --activation tanh")
    assert_same(run("cast x.npy --activation tanh --in f16"), np.float16([1]))
