"""Against NumPy, on values for which no order of operations rounds."""

import ml_dtypes
import numpy as np
import pytest
from harness import DTYPES, assert_same, random, refusal, run, save, widen

OPS = ["sum", "prod", "mean", "sumsq", "min", "max", "argmin", "argmax", "cumsum"]


def with_numpy(op, x, **options):
    wide = np.float64 if x.dtype == np.float64 else np.float32
    if np.issubdtype(x.dtype, np.integer):
        wide = np.float64 if op == "mean" else np.int64
    values = x.astype(np.float64)
    result = np.sum(values**2, **options) if op == "sumsq" else getattr(np, op)(values, **options)
    return result.astype(np.int64 if "arg" in op else x.dtype if op in ("min", "max") else wide)


def unrounded(op, shape, name):
    choices = [0.5, 1, 2, -1] if op == "prod" and name[0] not in "iu" else [1, 2, 3, 5, -4]
    values = np.random.default_rng(1).choice(choices, shape)
    return (abs(values) if name == "u8" else values).astype(DTYPES[name])


@pytest.mark.parametrize("name", DTYPES)
@pytest.mark.parametrize("op", OPS)
def test_every_op_and_type(op, name):
    x = unrounded(op, (3, 17, 2), name)
    want = with_numpy(op, x, axis=1)
    got = run(f"reduce x.npy --op {op} --in {name} --axis -2", x=x)
    assert_same(got.view(want.dtype) if got.dtype.kind == "V" else got, want)


@pytest.mark.parametrize(("axis", "name"), [(0, "f16"), (1, "f32")])
@pytest.mark.parametrize("op", OPS)
def test_every_op_on_the_tuned_path(op, axis, name):
    x = unrounded(op, (67, 131), name)
    got = run(f"reduce x.npy --op {op} --axis {axis} --threads 2", "host", x=x)
    assert_same(got, with_numpy(op, x, axis=axis))


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axes", [(), (0,), (-1,), (2, 0), (-3, 1, -1)])
def test_axes_and_keepdims(axes, keepdims):
    x = np.asfortranarray(random((3, 4, 5), "i16"))
    flags = "".join(f"--axis {axis} " for axis in axes)
    got = run(f"reduce {flags} x.npy --op sum {'--keepdims' * keepdims}", x=x)
    assert_same(got, x.sum(axes or None, np.int64, keepdims=keepdims))


@pytest.mark.parametrize("op", ["min", "max", "argmin", "argmax"])
def test_nan_wins(op):
    x = random((4, 37))
    x[1, [30, 33]] = x[2, 0] = np.nan
    assert_same(run(f"reduce x.npy --op {op} --axis 1", x=x), with_numpy(op, x, axis=1))


@pytest.mark.parametrize(("op", "value"), [("sum", 0), ("prod", 1), ("mean", np.nan)])
def test_no_elements(op, value):
    got = run(f"reduce x.npy --op {op} --axis 0", x=np.ones((0, 2), np.float32))
    assert_same(got, np.float32([value] * 2))


def test_a_bf16_sum_runs_in_f32_and_is_rounded_back_once():
    save(x=np.ones(1000, ml_dtypes.bfloat16))
    assert widen("run reduce x.npy --op sum --in bf16 --out bf16").stdout == "bf16 []\n1000\n"


@pytest.mark.parametrize("target", ["reference", "host"])
def test_numpys_default_integers_are_exact_or_refused(target):
    x = np.array([2**53 + 1, 2**53])
    assert_same(run("reduce x.npy --op max", target, x=x), x.max())
    assert_same(run("reduce x.npy --op sum", target), x.sum())
    for op, right in ("max", x.max()), ("sum", x.sum()):
        save(right=right, near=right - 1)
        widen(f"check reduce x.npy --op {op} --got right.npy")
        widen(f"check reduce x.npy --op {op} --got near.npy", status=1)
    save(x=np.array([2**62, 2**62]))
    assert "overflow i64" in refusal(f"run reduce x.npy --op sum --target {target}")
    assert run("reduce x.npy --op sum --acc f64", target) == 2.0**63


@pytest.mark.parametrize("dtype", [np.int16, np.int64])
def test_the_catalogue_has_numpys_other_integers(dtype):
    save(x=np.array([3, -7], dtype))
    done = widen("run reduce x.npy --op min --verbose")
    assert done.stdout.endswith("\n-7\n")
    assert "compiled" not in done.stderr
