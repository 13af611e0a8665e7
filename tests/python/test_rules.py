"""Shapes, broadcasting and errors beside NumPy's, on seeded draws of values that add exactly."""

import functools

import ml_dtypes
import numpy as np
import pytest
import widen


def outcome(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except ValueError:
        return None


def drawn(draw, shape, dtype):
    """In any order of axes, and with steps of either sign."""
    order, steps = draw.permutation(len(shape)), draw.choice([1, 1, 2, -1], len(shape))
    memory = draw.integers(-3, 4, [shape[at] * 2 for at in order]).astype(dtype)
    view = memory.transpose(np.argsort(order))[(..., *(slice(None, None, each) for each in steps))]
    return view[(..., *map(slice, shape))]


def test_matmul():
    draw, refused = np.random.default_rng(1), 0
    for _ in range(1500):
        dtype = draw.choice(["f4", "f8", "i1", "i8"])
        a, b = (
            drawn(draw, draw.choice([0, 1, 1, 3, 3, 3, 3], draw.integers(0, 5)), dtype)
            for _ in range(2)
        )
        want, got = outcome(np.matmul, a, b), outcome(widen.matmul, a, b)
        refused += want is None
        assert (got is None) == (want is None), (a.shape, b.shape)
        if want is not None:
            assert (got.shape, np.isscalar(got)) == (want.shape, np.isscalar(want))
            np.testing.assert_array_equal(got, want)
    assert 300 < refused < 1200


def test_the_bias_and_c_broadcast_to_the_result():
    draw = np.random.default_rng(2)
    for _ in range(300):
        a = drawn(draw, [(5,), (3, 5), (2, 3, 5)][draw.integers(3)], "f4")
        b = drawn(draw, [(5,), (5, 4), (2, 5, 4)][draw.integers(3)], "f4")
        want = a @ b
        shape = [draw.choice([1, n]) for n in want.shape[draw.integers(want.ndim + 1) :]]
        c, bias = drawn(draw, shape, "f4"), drawn(draw, b.shape[1:][-1:], "f4")
        np.testing.assert_array_equal(
            widen.matmul(a, b, c=c, bias=bias), want + c + bias, strict=True
        )


@pytest.mark.parametrize("op", ["sum", "mean", "min", "max", "argmin", "argmax", "cumsum", "prod"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_reductions(op):
    draw = np.random.default_rng(3)
    for _ in range(400):
        shape = draw.choice([0, 1, 2, 3, 4], draw.integers(1, 4))
        x = drawn(draw, shape, draw.choice(["f8", "i8"]))
        axes = [None, int(draw.integers(-4, 4))]
        if not op.startswith(("arg", "cum")):
            axes.append(tuple(draw.integers(-3, 3, draw.integers(3)).tolist()))
        options = {} if op == "cumsum" else {"keepdims": bool(draw.integers(2))}
        for axis in axes:
            want, got = (outcome(getattr(each, op), x, axis, **options) for each in (np, widen))
            assert (got is None) == (want is None), (x.shape, axis)
            if want is not None:
                np.testing.assert_array_equal(got, want, strict=True)


def test_wide_integers_multiply_exactly_or_are_refused():
    draw = np.random.default_rng(4)
    for bits in 7, 20, 29, 31:
        a, b = (draw.integers(-(2**bits), 2**bits, shape) for shape in ((4, 2), (2, 3)))
        assert widen.matmul(a, b).tolist() == (a.astype(object) @ b.astype(object)).tolist()
    assert widen.matmul([2**62, 2**62, -(2**63)], [3, 1, 2]) == 0
    assert widen.matmul([-(2**63)], [1]) == -(2**63)
    assert widen.matmul(np.uint32([2**32 - 1]), np.int8([-128])) == -128 * (2**32 - 1)
    assert widen.matmul([1, 2], [0.5, 0.25]) == 1
    assert widen.matmul([[1, 2]], [[3], [4]], bias=[5], target="reference").tolist() == [[16]]
    with pytest.raises(OverflowError, match="passes int64"):
        widen.matmul([2**62, 2**62], [1, 1])


def test_a_matrix_by_a_vector_takes_a_bias_for_each_row():
    w, x, bias = np.arange(12, dtype="f4").reshape(2, 2, 3), np.ones(3, "f4"), np.float32([10, 20])
    for each in w, w[0]:
        np.testing.assert_array_equal(
            widen.matmul(each, x, bias=bias), each @ x + bias, strict=True
        )
    with pytest.raises(ValueError, match="pass it as c"):
        widen.matmul(w, x, bias=bias, c=bias)


def test_a_dtype_of_float64_widens_the_sum_as_in_numpy():
    x = np.float32([1e8, 1, -1e8])
    assert widen.sum(x, dtype=np.float64) == x.sum(dtype=np.float64) == 1
    assert widen.sum(x, out_dtype=np.float64) == 0


@pytest.mark.parametrize("op", ["sum", "mean", "cumsum", "prod"])
def test_an_out_of_float64_widens_the_sum_as_in_numpy(op):
    x = np.float32([2**24 - 1, 4094])
    want = np.asarray(getattr(np, op)(x, dtype=np.float64))
    got = getattr(widen, op)(x, out=np.empty_like(want), target="reference")
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("target", ["reference", None])
def test_a_product_or_squares_of_integers_are_exact_or_refused(target):
    prod, sumsq = (functools.partial(f, target=target) for f in (widen.prod, widen.sumsq))
    assert prod(np.arange(380)) == prod(np.arange(380), dtype=np.float64) == 0
    assert prod([3] * 35).item() == 3**35
    assert prod([2**62, 2, -1]).item() == -(2**63)
    assert sumsq(np.int32([2**30 + 1])).item() == (2**30 + 1) ** 2
    out = np.array(7)
    for reduce, x in (prod, [2**62, 2]), (prod, [3] * 400), (sumsq, np.int32([-(2**31)] * 2)):
        with pytest.raises(OverflowError, match="would overflow i64"):
            reduce(x, out=out)
    with pytest.raises(OverflowError, match="would overflow i64"):
        widen.sumsq([2**32], out=out, target="reference")
    assert out == 7


def test_a_default_output_never_saturates():
    one = np.int8([[1]])
    matmul = functools.partial(widen.matmul, one, one, target="reference")
    for options in {"bias": [10**10]}, {"c": np.int32([[2**31 - 1]])}, {"out_zero": 2**31 - 1}:
        with pytest.raises(OverflowError, match="choose an out_dtype"):
            matmul(**options)
    with pytest.raises(OverflowError, match="choose an out_dtype"):
        matmul(clamp=(1e10, None))
    assert matmul(bias=[10**10], out_dtype="i64").item() == 10**10 + 1
    assert matmul(bias=[10**10], out_dtype="i32").item() == 2**31 - 1


@pytest.mark.parametrize("alpha", [1e-50, 1e50])
def test_a_factor_that_f32_cannot_hold_is_refused(alpha):
    with pytest.raises(ValueError, match="alpha is 1e.50"):
        widen.matmul(np.float32([[1]]), np.float32([[1]]), alpha=alpha)


@pytest.mark.parametrize("hiding", [{"causal": True}, {"key_lengths": 2}])
def test_a_vast_mask_at_a_hidden_key_changes_nothing(hiding):
    q, k, v = np.zeros((2, 1)), np.zeros((3, 1)), [[1.0], [2], [3]]
    got = widen.attention(q, k, v, mask=[1e9, 1e9 + 1, 1e18], **hiding)
    assert got[0] == widen.attention(q, k[:2], v[:2], mask=[0.0, 1])[0]


def test_any_byte_but_zero_is_true():
    x = np.uint8([255, 0, 1]).view(bool)
    assert widen.sum(x) == widen.matmul(x, x, target="reference") == 2
    assert widen.cast(x, "f32", target="reference").tolist() == [1, 0, 1]
    assert widen.argmax(x[::-1], target="reference") == 0
    assert widen.max(x) is np.True_
    np.testing.assert_array_equal(widen.min(x[None], 0), [True, False, True], strict=True)
    assert widen.max(x, out=np.array(False)).view("u1") == 1


@pytest.mark.parametrize(
    ("function", "x", "want"),
    [
        (widen.layer_norm, [1e9, 1e9 + 2], [-1, 1]),
        (widen.layer_norm, np.int32([0, 10, 20]) + 1700000000, [-(1.5**0.5), 0, 1.5**0.5]),
        (widen.layer_norm, [2**62, 2**62 + 2], [-1, 1]),
        (widen.softmax, [1, 1e100], [0, 1]),
        (widen.softmax, [-1e300, -1e300, -2e300], [0.5, 0.5, 0]),
        (widen.softmax, [1e9, 1e9 + np.log(3)], [0.25, 0.75]),
        (widen.softmax, [2**63 - 1, 2**63 - 201, -(2**63)], [1, 0, 0]),
        (
            lambda x: widen.attention([[0.0]], [[0.0]] * 2, [[0], [1]], mask=x)[0],
            [1e12, 1e12 + 99],
            [1],
        ),
    ],
)
def test_wide_rows_far_from_zero_are_right(function, x, want):
    np.testing.assert_allclose(function(x), want, atol=1e-5)


def test_wide_rows_that_float32_would_spoil_are_refused():
    one, pair = np.ones((1, 1)), np.array([[1e9], [1e9 + 2]])
    blocks = widen.cast(np.zeros((1, 32), "f4"), "q8_0")
    for error, words, call in (
        (OverflowError, r"x holds 1e\+100", lambda: widen.rms_norm([1e100, 1])),
        (OverflowError, "weight holds", lambda: widen.layer_norm([1, 2], [1e100, 1])),
        (ValueError, "only 2e-60", lambda: widen.rms_norm([1e-60, 2e-60], eps=0)),
        (OverflowError, "v holds", lambda: widen.attention(one, one, one * 1e100)),
        (ValueError, "k is float64.* by 2;", lambda: widen.attention(one, pair, pair)),
        (ValueError, "k is int64", lambda: widen.attention(one, pair.astype(int), pair)),
        (OverflowError, "a holds", lambda: widen.matmul(np.full(32, 1e100), blocks.T)),
    ):
        with pytest.raises(error, match=words):
            call()


def test_ordinary_float64_rows_have_the_bits_of_float32():
    x = np.random.default_rng(5).standard_normal((9, 128)) * 5
    for function in widen.softmax, widen.rms_norm, lambda x: widen.attention(x, x, x):
        np.testing.assert_array_equal(function(x), function(x.astype("f4")), strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", ml_dtypes.bfloat16])
def test_a_value_too_large_for_a_block_format_is_refused(dtype):
    x = np.ones((40000, 2), dtype).T
    x[1, -1] = -(2**19)
    with pytest.raises(OverflowError, match="-524288 is too large for q4_0"):
        widen.cast(x, "q4_0", target=None if dtype == "f4" else "reference")


def test_no_axes_of_eight_are_reduced():
    x = np.arange(2, dtype="f4").reshape(2, *(1,) * 7)
    np.testing.assert_array_equal(widen.sum(x, ()), x, strict=True)


def test_integers_stay_exact_beside_packed_weights_and_idle_options():
    weights = widen.pack(np.int8([[3]]))
    product = widen.matmul([[30001]], weights, target="reference")
    assert (product.dtype.kind, product.item()) == ("i", 90003)
    assert widen.matmul([2**53 + 1], [1], activation="none", accumulator="i64") == 2**53 + 1
    for error, words, call in (
        (TypeError, "past int16", lambda: widen.matmul([[2**53 + 1]], weights)),
        (TypeError, "compare the result", lambda: widen.check([[40000]], [[1]], [[40000]])),
        (TypeError, "only cast", lambda: widen.matmul([1], [1], out_dtype="q8_0")),
        (ValueError, "order is 'odd'", lambda: widen.matmul([1], [1], order="odd")),
        (TypeError, "b is int64", lambda: widen.pack([[1]])),
    ):
        with pytest.raises(error, match=words):
            call()


def test_float64_is_rounded_beside_a_block_format():
    weights, x = widen.cast(np.ones((3, 32), "f4"), "q8_0"), np.linspace(0, 1, 32)
    want = widen.matmul(x.astype("f4"), weights.T, quantize_a=True)
    for b in weights.T, widen.pack(weights.T):
        np.testing.assert_array_equal(widen.matmul(x, b, quantize_a=True), want, strict=True)
    with pytest.raises(ValueError, match=r"pass b\.T"):
        widen.pack(weights)


ONES = np.ones((2, 2), "f4")
LONG = np.broadcast_to(np.int8(1), (2, 200_000))


@pytest.mark.parametrize(
    ("error", "words", "a", "b", "options"),
    [
        (ValueError, r"a has shape \(2, 2\) and b has shape \(3, 2\)", ONES, np.ones((3, 2)), {}),
        (ValueError, r"out has shape \(2, 2\), but the result has \(2,\)", ONES, ONES[0], {}),
        (ValueError, r"bias has shape \[3\]", ONES, ONES, {"bias": np.ones(3, "f4")}),
        (ValueError, "a value for each column", ONES, ONES, {"bias": ONES}),
        (ValueError, "activation is 'tanh'", ONES, ONES, {"activation": "tanh"}),
        (ValueError, "target is 'z80'", ONES, ONES, {"target": "z80"}),
        (ValueError, "threads is -1", ONES, ONES, {"threads": -1}),
        (ValueError, "the limit is 8 axes", np.ones((1,) * 9), ONES, {}),
        (TypeError, "a has dtype complex64", ONES.astype("c8"), ONES, {}),
        (TypeError, "b has dtype <U1", ONES, [["a"]], {}),
        (TypeError, "out_dtype is f16, but out is f32", ONES, ONES, {"out_dtype": "f16"}),
        (TypeError, "quantize-a is given, but b is f32", ONES, ONES, {"quantize_a": True}),
        (TypeError, "both must be integers", ONES, ONES, {"a_zero": 1}),
        (TypeError, "masked", np.ma.array(ONES), ONES, {}),
        (TypeError, "masked", list(np.ma.array(ONES)), ONES, {}),
        (TypeError, "masked", ONES, [(1, 1), (1, np.ma.masked)], {}),
        (TypeError, "past int16", [[2**20, 1]] * 2, [[1, 1]] * 2, {"alpha": 2}),
        (OverflowError, "200000 products of i8 by i8", LONG, LONG.T, {}),
        (OverflowError, "int8", ONES.astype("i1"), ONES.astype("i1"), {"a_zero": 200}),
        (OverflowError, "uint64", np.full((2, 2), 2**63, "u8"), ONES, {}),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_out(error, words, a, b, options):
    out = np.full((2, 2), 7, "f4")
    with pytest.raises(error, match=words):
        widen.matmul(a, b, out, **options)
    assert (out == 7).all()


def test_a_result_past_memory_is_refused():
    tall = np.broadcast_to(np.float32(1), (2**25, 1))
    with pytest.raises(MemoryError):
        widen.matmul(tall, tall.T)
