import re
import subprocess
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from harness import DTYPES, WIDEN, random, refusal, run, save, widen

GEMM = "gemm a.npy b.npy"
OPS = ["sum", "prod", "mean", "sumsq", "min", "max", "argmin", "argmax", "cumsum"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def accepted(command, **arrays):
    save(**arrays)
    report = widen(f"check {command} --got got.npy").stdout
    assert "PASS" in report
    return report


def rejected(command, **arrays):
    save(**arrays)
    report = widen(f"check {command} --got got.npy", status=1).stdout
    assert "FAIL" in report
    return report


def verdict(command, **arrays):
    save(**arrays)
    words = [WIDEN, *f"check {command} --got got.npy".split()]
    return subprocess.run(words, capture_output=True, text=True).stdout.split(":")[0]


def running_sum(terms, dtype):
    """Adds along the first axis, rounding each partial sum."""
    total = np.zeros(terms.shape[1:], dtype)
    for term in terms:
        total = (total.astype(np.float64) + term).astype(dtype)
    return total


def products(a, b, dtype=np.float64):
    """[K, M, N]"""
    return a.T[:, :, None].astype(dtype) * b[:, None, :].astype(dtype)


@pytest.mark.parametrize("name", ["f16", "f32", "f64"])
@pytest.mark.parametrize("order", ["forward", "backward", "ascending", "pairwise", "blas"])
def test_a_sum_in_any_order_is_accepted(name, order):
    a, b = random((9, 300), name), random((300, 7), name)
    acc = np.promote_types(a.dtype, np.float32)
    terms = products(a, b, acc)
    got = {
        "forward": lambda: running_sum(terms, acc),
        "backward": lambda: running_sum(terms[::-1], acc),
        "ascending": lambda: running_sum(np.sort(terms, 0), acc),
        "pairwise": lambda: np.moveaxis(terms, 0, 2).copy().sum(2),
        "blas": lambda: a.astype(acc) @ b.astype(acc),
    }[order]()
    accepted(GEMM, a=a, b=b, got=got)


def test_the_worst_order_is_accepted_and_a_little_more_error_is_not():
    x = np.float32([2**24] + [1] * 1000)
    accepted("reduce x.npy --op sum", x=x, got=running_sum(x, np.float32))
    assert np.load("got.npy") == 2**24
    rejected("reduce x.npy --op sum", got=np.float32(2**24 - 10))


@pytest.mark.parametrize("k", [1, 16, 256])
def test_products_rounded_in_f16_are_rejected(k):
    a, b = random((16, k), "f16"), random((k, 16), "f16", 2)
    got = running_sum(products(a, b, np.float16), np.float32)
    assert "products are rounded to f16" in rejected(GEMM, a=a, b=b, got=got)


def test_a_bound_too_wide_to_tell_passes_only_a_result_near_the_exact_one():
    a, b = random((4, 262144)), random((262144, 4))
    accepted(GEMM, a=a, b=b, got=a @ b)
    one_lost = a @ b
    one_lost[3, 2] = 0
    ones, offset = np.ones(2**21, "f4"), np.float32([1e7, 1e7 + 2])
    for command, x, got, count in (
        (GEMM, 0, a @ b * 0, "16 of 16"),
        (GEMM, 0, one_lost, "1 of 16"),
        ("reduce x.npy --op sum", ones, np.float32(2e6), "1 of 1"),
        ("reduce x.npy --op mean", ones, np.float32(0.95), "1 of 1"),
        ("norm x.npy --op layer", offset, offset * 0, "2 of 2"),
    ):
        save(x=x, got=got)
        report = widen(f"check {command} --got got.npy", status=1).stdout
        assert report.startswith(f"INCONCLUSIVE: {count}")


def test_products_that_overflow_f16_are_rejected():
    a, b = np.float16([[600, 600]]), np.float16([[500], [-499]])
    report = rejected(GEMM, a=a, b=b, got=np.float32([[np.nan]]))
    assert "worst element [0, 0]: got nan, exact 600," in report
    assert "products are rounded to f16" in report


@pytest.mark.parametrize("stored", [np.int8, np.int32])
def test_a_wrapped_int8_result_is_rejected(stored):
    a, b = random((4, 8), "i8"), random((8, 5), "i8")
    assert "wraps around in i8" in rejected(GEMM, a=a, b=b, got=(a @ b).astype(stored))
    accepted(
        GEMM,
        got=(a.astype(int) @ b).clip(np.iinfo(stored).min, np.iinfo(stored).max).astype(stored),
    )


@pytest.mark.parametrize("flags", ["", "--out bf16"])
def test_a_running_sum_in_bf16_is_rejected(flags):
    stored = ml_dtypes.bfloat16 if flags else np.float32
    cause = "running sum is kept in bf16"
    ones = np.ones(1000, ml_dtypes.bfloat16)
    got = running_sum(ones, ml_dtypes.bfloat16).astype(stored)
    assert cause in rejected(f"reduce x.npy --op sum --in bf16 {flags}", x=ones, got=got)
    a, b = random((8, 200), "bf16"), random((200, 8), "bf16")
    got = running_sum(products(a, b), ml_dtypes.bfloat16).astype(stored)
    assert cause in rejected(f"{GEMM} --a bf16 --b bf16 {flags}", a=a, b=b, got=got)


def test_a_pairwise_sum_in_bf16_is_rejected():
    x = got = random((64, 256), "bf16")
    while got.shape[1] > 1:
        got = got[:, ::2] + got[:, 1::2]
    command = "reduce x.npy --op sum --in bf16 --axis 1 --keepdims"
    assert "partial sums are kept in bf16" in rejected(command, x=x, got=got)


F, G = random((12, 12)), random((12, 12), seed=2)
U, S = random((6, 64), "u8"), random((64, 6), "i8")
PAIRS = products(U, S).reshape(32, 2, 6, 6).sum(1)


def truncated(x, bits):
    return (x.view(np.uint32) >> bits << bits).view(np.float32)


@pytest.mark.parametrize(
    ("cause", "flags", "a", "b", "got"),
    [
        ("inputs are truncated to tf32", "", F, G, truncated(F, 13) @ truncated(G, 13)),
        ("result is rounded to f16", "", F, G, (F @ G).astype(np.float16).astype(np.float32)),
        ("result is truncated to bf16", "--out bf16", F, G, truncated(F @ G, 16)),
        ("result is not narrowed to bf16", "--out bf16", F, G, F @ G),
        ("last term is left out", "", F, G, F[:, :-1] @ G[:-1]),
        ("B is read transposed", "", F, G, F @ G.T),
        ("A is read transposed", "", F, G, F.T @ G),
        ("result is transposed", "", F, G, (F @ G).T),
        ("C is left out", "--c a.npy", F, G, F @ G),
        ("never written", "", F, G, np.triu(F @ G)),
        ("flushed", "", F * 2.0**-135, G * 2.0**100, F * 0),
        ("no known fault", "", F, G, F + G),
        ("saturate in i16", "", U, S, PAIRS.clip(-32768, 32767).sum(0).astype(np.int32)),
        ("bytes are read as i8", "", U, S, U.view(np.int8).astype(np.int32) @ S),
        ("zero points are ignored", "--a-zero 131", U, S, U.astype(np.int32) @ S),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(cause, flags, a, b, got):
    assert cause in rejected(f"{GEMM} {flags}", a=a, b=b, got=got)


def test_the_worst_element_is_named_for_any_thread_count():
    a, b = random((3, 40, 20)), random((20, 30))
    got = a @ b
    got[2, 17, 5] += 1
    got[0, 1, 2] += 0.01
    report = rejected(f"{GEMM} --threads 1", a=a, b=b, got=np.asfortranarray(got))
    assert "2 of 3600 elements are outside" in report
    assert "worst element [2, 17, 5]" in report
    assert report == rejected(f"{GEMM} --threads 7")
    assert "next element [0, 1, 2]" in rejected(f"{GEMM} --verbose")


@pytest.mark.parametrize("seed", range(5))
def test_the_arithmetic_is_exact(seed):
    generator = np.random.default_rng(seed)
    a, b = generator.standard_normal((2, 20)) * 2.0 ** generator.integers(-500, 500, (2, 20))
    tiny = generator.standard_normal((2, 3)) * 2.0**-500
    a, b = np.concatenate([a, tiny[0], a]), np.concatenate([b, tiny[1], -b])
    exact = sum(Fraction(x) * Fraction(y) for x, y in zip(a, b, strict=True))
    report = accepted(GEMM, a=a[None], b=b[:, None], got=np.zeros((1, 1)))
    assert float(re.search(r"exact (\S+),", report)[1]) == float(exact)


def test_an_integer_sum_past_53_bits_must_be_exact():
    x = np.full(2**23 + 1, 2**31 - 1, np.int32)
    exact = x.sum(dtype=np.int64)
    assert f"exact {exact}," in rejected("reduce x.npy --op sum", x=x, got=exact + 1)


def test_an_overflow_is_excused_only_where_some_order_has_one():
    command = "reduce x.npy --op sum"
    assert (
        verdict(command, x=np.float32([3e38, -3e38, 3e38]), got=np.float32(np.inf))
        == "INCONCLUSIVE"
    )
    rejected(command, got=np.float32(0))
    rejected(command, x=np.float32([3e38, -3e38]), got=np.float32(np.inf))
    assert "NaN is lost" in rejected(command, x=np.float32([np.nan, 1, 2]), got=np.float32(3))


def test_order_any_permits_flushing():
    a, b = np.float32([[2.0**-130]]), np.float32([[2.0**100]])
    rejected(GEMM, a=a, b=b, got=np.float32([[0]]))
    accepted(f"{GEMM} --order any")


@pytest.mark.parametrize(
    "flags",
    [
        "--a f16 --b bf16 --out bf16 --scale 0.1 --bias n.npy --activation gelu",
        "--scale 0.1 --activation gelu-tanh --out f16",
        "--a f64 --b f32 --activation gelu --alpha 0.01",
        "--a e4m3 --b tf32 --out e5m2 --alpha 0.3 --beta -1.7 --c c.npy --clamp -2,3",
        "--batch-reduce --scale 0.1 --a-scale m.npy --b-scale n.npy --activation relu",
        "--alpha 0 --c c.npy",
        "--alpha 1e-42 --out f32",
        "--a i8 --b i8 --a-zero -3 --b-zero z.npy --bias z.npy --c c.npy --c-type i32",
        "--a i8 --b i8 --bias z.npy --scale 0.37 --out u8 --out-zero 128",
        "--a i16 --b f16 --b-scale n.npy --a-zero 5 --out i16",
    ],
)
def test_widens_own_gemm_is_accepted_and_a_changed_one_is_not(flags):
    save(a=random((2, 6, 33)) * 3, b=random((33, 5)), c=random((6, 5)) * 9)
    got = run(f"{GEMM} {flags}", m=random(6), n=random(5), z=random(5, "i8"))
    accepted(f"{GEMM} {flags}", got=got)
    got.view(np.uint8).reshape(-1)[-1] ^= 0x20
    assert "1 of" in rejected(f"{GEMM} {flags}", got=got)


@pytest.mark.parametrize("name", ["bf16", "f64", "i32"])
@pytest.mark.parametrize("op", OPS)
def test_widens_own_reduction_is_accepted_and_a_changed_one_is_not(op, name):
    x = np.asfortranarray(random((3, 9, 2), name))
    x = x % 3 + 2 if name == "i32" and op in ("prod", "sumsq") else x
    command = f"reduce x.npy --op {op} --in {name} --keepdims --axis 1"
    command += " --axis 0" * (op != "cumsum")
    got = run(command, x=x)
    accepted(command, got=got)
    got.view(np.uint8).reshape(-1)[-1] ^= 0x20
    assert "1 of" in rejected(command, got=got)


def test_the_faults_of_products_and_searches_are_named():
    x = np.full(256, 1 + 2**-7, DTYPES["bf16"])
    command = "reduce x.npy --op prod --in bf16 --out bf16"
    accepted(command, x=x, got=np.float32(7.34375))
    assert "running product is kept in bf16" in rejected(command, got=np.float32(4))
    x = np.float32([-3, -1, -1, -2])
    assert "last of several" in rejected("reduce x.npy --op argmax", x=x, got=np.int64(2))
    assert "starts from 0" in rejected("reduce x.npy --op max", got=np.float32(0))
    x[0] = np.nan
    assert "NaN is passed over" in rejected("reduce x.npy --op max", x=x, got=np.float32(-1))


def test_a_request_that_cannot_be_judged_is_no_verdict():
    save(a=F, b=G[:, :5], got=F, empty=F[:0])
    assert "has shape [12, 12], but the result is [12, 5]" in refusal(f"check {GEMM} --got got.npy")
    assert "--got is required" in refusal(f"check {GEMM}")
    assert "bias" in refusal("check gemm a.npy a.npy --bias b.npy --got got.npy")
    save(got=F[0])
    assert "no result" in refusal("check reduce empty.npy --op max --axis 0 --got got.npy")


def extreme(generator, shape):
    """Values that overflow, underflow and cancel in f32, and a few that are not finite."""
    exponents = generator.choice([-140, -70, -3, 0, 0, 0, 2, 62, 125], shape)
    values = generator.standard_normal(shape) * 2.0**exponents
    special = generator.choice([0, 0, 0, 1, -1, np.inf, -np.inf, np.nan], shape)
    return np.where(generator.random(shape) < 0.08, special, values).astype(np.float32)


@pytest.mark.parametrize("seed", [*range(45), 514])
def test_no_right_result_is_rejected_at_the_ends_of_the_range(seed):
    generator = np.random.default_rng(seed)
    k = generator.integers(1, 6)
    shapes = {"a": (30, k), "b": (k, 30), "c": (30, 30), "v": 30, "x": (500, k)}
    save(**{name: extreme(generator, shape) for name, shape in shapes.items()})
    steps = ["--c c.npy --beta 3e-5", "--bias v.npy", "--a-scale v.npy", "--b-scale v.npy"]
    steps += ["--alpha -1e20", "--scale 1e-30", "--clamp -1,1e30", "--acc f64", "--a bf16"]
    flags = " ".join(step for step in steps if generator.random() < 0.3)
    flags += f" --activation {generator.choice(['none', 'relu', 'gelu'])}"
    out = generator.choice([*DTYPES, "f32", "f32", "f32"])
    for command in (f"{GEMM} {flags}", f"reduce x.npy --axis 1 --op {OPS[seed % len(OPS)]}"):
        command += f" --out {out}" * ("arg" not in command)
        assert verdict(command, got=run(command)) in ("PASS", "INCONCLUSIVE")
