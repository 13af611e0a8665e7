"""Each flag of `run gemm`, against NumPy on small whole numbers, where nothing rounds."""

import math

import ml_dtypes
import numpy as np
import pytest
from harness import assert_same, random, refusal, require_vector_kernels, run, save, widen

GEMM = "gemm a.npy b.npy"


def small(shape, seed=1):
    return (random(shape, "i8", seed) // 16).astype(np.float32)


A, B, C, BIAS, ROWS = small((5, 7)), small((7, 3)), small((5, 3)), small(3), small(5)


@pytest.mark.parametrize(
    ("flags", "want"),
    [
        ("", A @ B),
        ("--a f16 --b e4m3 --out f16", (A @ B).astype(np.float16)),
        ("--a i8 --b i8", (A @ B).astype(np.int32)),
        ("--a i8 --b i8 --acc i64", (A @ B).astype(np.int64)),
        ("--order any", A @ B),
        ("--alpha -0.5", A @ B * -0.5),
        ("--c c.npy", A @ B + C),
        ("--beta 0x1p-2 --c c.npy --c-type bf16", A @ B + C / 4),
        ("--bias bias.npy --activation relu", np.maximum(A @ B + BIAS, 0)),
        ("--clamp -20,inf", np.maximum(A @ B, -20)),
        ("--clamp -inf,6", np.minimum(A @ B, 6)),
        ("--scale 2 --a-scale rows.npy --b-scale bias.npy", A @ B * 2 * ROWS[:, None] * BIAS),
        ("--a i8 --b i8 --a-zero -3 --b-zero bias.npy", ((A + 3) @ (B - BIAS)).astype(np.int32)),
        ("--a i8 --b i8 --a-zero rows.npy --out f32", (A - ROWS[:, None]) @ B),
        ("--out u8 --out-zero 100", (A @ B + 100).clip(0, 255).astype(np.uint8)),
    ],
)
def test_flags(flags, want):
    assert_same(run(f"{GEMM} {flags}", a=A, b=B, c=C, bias=BIAS, rows=ROWS), want)


def test_gelu():
    want = [x * math.erfc(-x / math.sqrt(2)) / 2 for x in (A @ B / 32).ravel().tolist()]
    got = run(f"{GEMM} --scale 0.03125 --activation gelu", a=A, b=B)
    np.testing.assert_allclose(got.ravel(), want, atol=1e-6)


@pytest.mark.parametrize("order", "CF")
def test_transposes(order):
    a, b = A.T.copy(order), B.T.copy(order)
    assert_same(run(f"{GEMM} --trans-a --trans-b", "host", a=a, b=b), A @ B)


@pytest.mark.parametrize(
    ("a_batches", "b_batches"), [((4,), ()), ((2, 1), (4,)), ((1,), (3, 0)), ((), (2, 3))]
)
def test_batches_broadcast(a_batches, b_batches):
    a, b = small((*a_batches, 5, 7)), small((*b_batches, 7, 3))
    assert_same(run(GEMM, "host", a=a, b=b), a @ b)
    assert_same(run(f"{GEMM} --batch-reduce"), (a @ b).reshape(-1, 5, 3).sum(0))


def test_empty_operands():
    got = run(f"{GEMM} --bias bias.npy", "host", a=A[:, :0], b=B[:0], bias=BIAS)
    assert_same(got, np.tile(BIAS, (5, 1)))
    assert run(GEMM, "host", a=A[:0], b=B).shape == (0, 3)


def test_products_are_formed_in_the_accumulator():
    save(a=np.float16([[600, 600]]), b=np.float16([[500, 500], [500, -499]]))
    assert widen(f"run {GEMM}").stdout == "f32 [1, 2]\n[[600000, 600]]\n"


def test_a_raw_bias_takes_the_one_raw_type_of_its_width_in_the_call():
    bias = BIAS.astype(ml_dtypes.bfloat16)
    assert_same(run(f"{GEMM} --b bf16 --bias bias.npy", a=A, b=B, bias=bias), A @ B + BIAS)
    save(bias=BIAS.astype(ml_dtypes.float8_e4m3fn))
    assert "--bias-type e4m3 or" in refusal(f"run {GEMM} --a e4m3 --b e5m2 --bias bias.npy")


def test_a_spec_outside_the_catalogue_is_compiled_on_the_spot():
    save(a=A, b=B)
    done = widen(f"run {GEMM} --a e5m2 --b i16 --out f64 --verbose -o out.npy")
    assert_same(np.load("out.npy"), (A @ B).astype(np.float64))
    require_vector_kernels()
    assert done.stderr.endswith("compiled on the spot\n")


X, W = np.float32([[1, 1, 1]]), np.float32([[1, 2, 3], [4, 5, 6]])


@pytest.mark.parametrize("shape", [(2, 1), (1, 2)])
def test_scales_may_be_a_column_or_a_row_as_checkpoints_have_them(shape):
    s = np.float32([2, 10]).reshape(shape)
    assert run(f"{GEMM} --trans-b --b-scale s.npy", a=X, b=W, s=s).tolist() == [[12, 150]]
    assert run(f"{GEMM} --trans-b --b i8 --b-zero s.npy").tolist() == [[0, -15]]
    assert run("gemm b.npy a.npy --trans-b --a-scale s.npy").tolist() == [[12], [150]]
    assert run("gemm b.npy a.npy --trans-b --a i8 --a-zero s.npy").tolist() == [[0], [-15]]
    assert run(f"{GEMM} --trans-b --b-scale s.npy", s=np.float32([[2]])).tolist() == [[12, 30]]


def test_a_bias_may_be_a_row_but_a_column_is_not_taken_for_one():
    assert run(f"{GEMM} --trans-b --bias s.npy", a=X, b=W, s=X[:, :2]).tolist() == [[7, 16]]
    save(a=W, s=np.float32([[100], [200]]))
    assert "add any other shape as C" in refusal(f"run {GEMM} --trans-b --bias s.npy")


def test_a_column_that_also_fits_the_batches_is_refused():
    save(a=np.stack([X] * 2), three=np.stack([X] * 3), b=W, s=np.float32([[2], [10]]))
    flags = "--trans-b --b-scale s.npy"
    assert "a vector, or [2, 1, 2]" in refusal(f"run {GEMM} {flags}")
    assert run(f"gemm three.npy b.npy {flags}").tolist() == [[[12, 150]]] * 3


def test_a_vector_b_takes_a_bias_and_scales_for_each_row():
    save(a=W, b=X[0], s=np.float32([[2], [10]]), bias=np.float32([1, 2]))
    assert run(f"{GEMM} --a-scale s.npy --bias bias.npy").tolist() == [13, 152]


def test_a_default_output_never_saturates():
    save(a=np.int8([[1]]), b=np.int8([[1]]), bias=np.int64([10**10]))
    line = f"{GEMM} --bias bias.npy"
    assert "the end of i32" in refusal(f"run {line} --target reference -o out.npy")
    assert run(f"{line} --out i64").item() == 10**10 + 1


@pytest.mark.parametrize(
    ("a", "b"), [((7,), (7, 3)), ((5, 7), (7,)), ((7,), (7,)), ((7,), (2, 7, 3)), ((2, 5, 7), (7,))]
)
def test_vectors_follow_numpys_rules(a, b):
    a, b = small(a), small(b, 2)
    c = small(np.shape(a @ b) or 1, 3).reshape(np.shape(a @ b))
    assert_same(run(f"{GEMM} --c c.npy", a=a, b=b, c=c), np.asarray(a @ b + c))
    widen(f"check {GEMM} --c c.npy --got out.npy")


def test_transposing_a_vector_changes_nothing():
    assert run(f"{GEMM} --trans-a --trans-b", a=X[0], b=W).tolist() == [6, 15]
    assert "A is [3] and B is [2, 3]" in refusal(f"run {GEMM}")
