"""libwiden_blas.so called directly: the contract's bits, and what Netlib's testers leave out."""

import ctypes
import itertools
import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from toolchain import HOST_FAMILY, ROOT, run

BLAS = os.environ.get("WIDEN_BLAS", str(ROOT / "build/lib/libwiden_blas.so"))
blas = ctypes.CDLL(BLAS)
ROW_MAJOR, COLUMN_MAJOR, NO, YES, UPPER, LOWER = 101, 102, 111, 112, 121, 122
TYPES = {"s": ("f4", "f4"), "d": ("f8", "f8"), "sb": (ml_dtypes.bfloat16, "f4")}


def random(shape, dtype):
    """Of so few bits that each product is exact, and NumPy needs no fused multiply-add."""
    values = np.random.default_rng(shape).standard_normal(shape)
    return values.astype("f4" if dtype == "f8" else ml_dtypes.bfloat16).astype(dtype)


def contract(alpha, a, b, beta, c):
    a, b = a.astype(c.dtype), b.astype(c.dtype)
    total = np.zeros_like(c)
    for start in range(0, len(b), 256):
        block = np.zeros_like(c)
        for k in range(start, min(start + 256, len(b))):
            block += np.outer(a[:, k], b[k])
        total += block
    return c.dtype.type(alpha) * total + c.dtype.type(beta) * c


def call(name, *arguments):
    real = ctypes.c_double if name[0] == "d" else ctypes.c_float
    convert = {float: real, int: int, np.ndarray: lambda array: ctypes.c_void_p(array.ctypes.data)}
    getattr(blas, f"cblas_{name}")(*(convert[type(each)](each) for each in arguments))


def gemm(prefix, alpha, a, b, beta, c):
    def transpose(matrix):
        return NO if matrix.flags.c_contiguous == c.flags.c_contiguous else YES

    def stored(matrix):
        return matrix, max(matrix.strides) // matrix.itemsize

    layout = ROW_MAJOR if c.flags.c_contiguous else COLUMN_MAJOR
    flags = layout, transpose(a), transpose(b)
    call(f"{prefix}gemm", *flags, *c.shape, len(b), alpha, *stored(a), *stored(b), beta, *stored(c))
    return c


def python(code, **environment):
    prelude = "from test_conventions import *\n"
    return subprocess.run(
        [sys.executable, "-B", "-c", prelude + code],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment,
    )


@pytest.mark.parametrize("prefix", TYPES)
def test_every_layout_has_the_bits_of_the_contract(prefix):
    operand, out = TYPES[prefix]
    a, b, c = random((130, 601), operand), random((601, 97), operand), random((130, 97), out)
    want = contract(0.7, a, b, -1.3, c)
    for orders in itertools.product("CF", repeat=3):
        x, y, z = map(np.copy, (a, b, c), orders)
        np.testing.assert_array_equal(gemm(prefix, 0.7, x, y, -1.3, z), want)


@pytest.mark.parametrize("prefix", "sd")
@pytest.mark.parametrize(
    ("m", "n"), [(300, 601), (31, 1024), (1024, 31), (1, 515), (70, 1), (3, 17)]
)
def test_gemv_has_those_bits_too_with_any_increments(prefix, m, n):
    dtype = TYPES[prefix][0]
    a, x, y = random((m, n), dtype), random((n, 1), dtype), random((m, 1), dtype)
    want = contract(0.7, a, x, -1.3, y)[:, 0]
    for (layout, matrix, lda), step in itertools.product(
        [(ROW_MAJOR, a, n), (COLUMN_MAJOR, a.copy("F"), m)], [1, -1, 3, -2]
    ):
        spread_x, spread_y = (np.zeros((len(v) - 1) * abs(step) + 1, dtype) for v in (x, y))
        spread_x[::step], spread_y[::step] = x[:, 0], y[:, 0]
        vectors = spread_x, step, -1.3, spread_y, step
        call(f"{prefix}gemv", layout, NO, m, n, 0.7, matrix, lda, *vectors)
        np.testing.assert_array_equal(spread_y[::step], want)


@pytest.mark.parametrize("prefix", "sd")
def test_small_products_have_those_bits_within_one_larger_matrix(prefix):
    dtype = TYPES[prefix][0]
    draw = np.random.default_rng(1)
    for _ in range(150):
        m, n, k = (int(draw.choice([2, 3, 4, 7, 8, 16, 23, 32, 64])) for _ in range(3))
        whole = random((64, 200), dtype)
        a, b = (
            whole[:columns, left : left + rows].T
            if transposed
            else whole[:rows, left : left + columns]
            for rows, columns, left, transposed in zip(
                (m, k), (k, n), (0, 64), draw.integers(0, 2, 2), strict=True
            )
        )
        beta, want = float(draw.choice([0, 1, -1.3])), whole.copy()
        want[:m, 130 : 130 + n] = contract(0.7, a, b, beta, whole[:m, 130 : 130 + n])
        forms = (NO if each.strides[1] == each.itemsize else YES for each in (a, b))
        arguments = m, n, k, 0.7, a, 200, b, 200, beta, whole[:, 130:], 200
        call(f"{prefix}gemm", ROW_MAJOR, *forms, *arguments)
        np.testing.assert_array_equal(whole, want)


@pytest.mark.parametrize("prefix", "sd")
@pytest.mark.parametrize("n", [1, 5, 49, 150])
def test_syrk_has_the_bits_of_a_gemm_and_leaves_the_other_triangle(prefix, n):
    dtype = TYPES[prefix][0]
    a, c = random((n, 601), dtype), random((n, n), dtype)
    full = contract(0.7, a, a.T, -1.3, c)
    for order, uplo, form in itertools.product("CF", [UPPER, LOWER], [NO, YES]):
        inside = np.tri(n, dtype=bool).T if uplo == UPPER else np.tri(n, dtype=bool)
        out = np.where(inside, c, np.nan).copy(order)
        stored = (a if form == NO else a.T).copy(order)
        layout, lda = (ROW_MAJOR, stored.shape[1]) if order == "C" else (COLUMN_MAJOR, len(stored))
        call(f"{prefix}syrk", layout, uplo, form, n, 601, 0.7, stored, lda, -1.3, out, n)
        np.testing.assert_array_equal(out, np.where(inside, full, np.nan))


@pytest.mark.parametrize("prefix", "sd")
def test_dot_has_those_bits_with_any_increments(prefix):
    dtype = TYPES[prefix][0]
    dot = getattr(blas, f"cblas_{prefix}dot")
    dot.restype = np.ctypeslib.as_ctypes_type(dtype)
    for n, step in itertools.product([1, 9, 256, 300, 700, 1024, 5003], [1, -1, 3, 0]):
        x, y = random((n * 3,), dtype), random((n, 1), dtype)
        taken = x[: n * abs(step) : abs(step)][:: np.sign(step)] if step else x[[0] * n]
        want = contract(1, taken[None], y, 0, np.zeros((1, 1), dtype))
        at_x, at_y = (ctypes.c_void_p(each.ctypes.data) for each in (x, y))
        assert dot(n, at_x, step, at_y, 1) == want
    assert dot(0, None, 1, None, 1) == dot(-1, None, 1, None, 1) == 0


@pytest.mark.parametrize("prefix", "sd")
@pytest.mark.parametrize("n", [100, 1300, 2**17, 2**17 + 1])
def test_dot_fuses_as_a_gemm_does(prefix, n):
    dtype = TYPES[prefix][0]
    dot = getattr(blas, f"cblas_{prefix}dot")
    dot.restype = np.ctypeslib.as_ctypes_type(dtype)
    x, y = map(misaligned, np.random.default_rng(n).standard_normal((2, n)).astype(dtype))
    want = np.zeros(1, dtype)
    call(f"{prefix}gemm", ROW_MAJOR, NO, NO, 1, 1, n, 1.0, x, n, y, 1, 0.0, want, 1)
    assert dot(n, ctypes.c_void_p(x.ctypes.data), 1, ctypes.c_void_p(y.ctypes.data), 1) == want


@pytest.mark.parametrize("prefix", "sd")
@pytest.mark.parametrize("shape", [(5, 1037, 5), (8, 1500, 16), (300, 3, 3), (32, 71, 300)])
def test_thin_products_have_those_bits_in_every_layout(prefix, shape):
    (m, n, k), dtype = shape, TYPES[prefix][0]
    a, b, c = random((m, k), dtype), random((k, n), dtype), random((m, n), dtype)
    want = contract(0.7, a, b, -1.3, c)
    for orders in itertools.product("CF", repeat=3):
        x, y, z = map(np.copy, (a, b, c), orders)
        np.testing.assert_array_equal(gemm(prefix, 0.7, x, y, -1.3, z), want)


def test_fortrans_sbgemm_has_those_bits():
    a, b = random((9, 301), ml_dtypes.bfloat16), random((301, 7), ml_dtypes.bfloat16)
    c = random((9, 7), "f4")
    want = contract(0.7, a, b, -1.3, c)
    m, n, k = (ctypes.byref(ctypes.c_int(each)) for each in (7, 9, 301))
    alpha, beta = (ctypes.byref(ctypes.c_float(each)) for each in (0.7, -1.3))
    at_a, at_b, at_c = (ctypes.c_void_p(each.ctypes.data) for each in (a, b, c))
    blas.sbgemm_(b"N", b"n", m, n, k, alpha, at_b, m, at_a, k, beta, at_c, m)
    np.testing.assert_array_equal(c, want)


@pytest.mark.parametrize("threads", ["1", "16", "all"])
def test_the_thread_count_changes_no_bit_and_a_bad_one_gets_one_warning(threads):
    done = python("test_every_layout_has_the_bits_of_the_contract('s')", WIDEN_NUM_THREADS=threads)
    assert done.returncode == 0, done.stderr
    warnings = done.stderr.count("WIDEN_NUM_THREADS is 'all'")
    assert done.stderr.count("\n") == warnings == (threads == "all")


def test_without_memory_for_scratch_the_bits_are_the_same(tmp_path):
    refusal = "int posix_memalign(void) { return 12; }"
    run("gcc", "-w", "-shared", "-xc", "-", "-o", tmp_path / "starve.so", input=refusal)
    done = python(
        "a, b, c = random((20, 601), 'f4'), random((601, 97), 'f4'), random((20, 97), 'f4')\n"
        "assert (contract(0.7, a, b, -1.3, c) == gemm('s', 0.7, a, b, -1.3, c)).all()",
        LD_PRELOAD=str(tmp_path / "starve.so"),
    )
    assert done.returncode == 0, done.stderr


def test_what_a_zero_scalar_multiplies_is_not_read():
    ones, nans = np.ones((2, 2)), np.full((2, 2), np.nan)
    assert (gemm("d", 1.0, ones, ones, 0.0, nans.copy()) == 2).all()
    assert (gemm("d", 0.0, nans, nans, 3.0, ones.copy()) == 3).all()
    assert (gemm("d", 0.0, nans, nans, 0.0, nans.copy()) == 0).all()
    assert (gemm("d", np.inf, ones[:, :0], ones[:0], 3.0, ones.copy()) == 3).all()


def test_an_output_on_top_of_an_input_gets_the_product_of_the_old_values():
    a = random((40, 40), "f8")
    want = contract(1.0, a, a, 0.5, a)
    np.testing.assert_array_equal(gemm("d", 1.0, a, a, 0.5, a), want)


def misaligned(array):
    moved = np.zeros(array.nbytes + 1, "u1")[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


@pytest.mark.parametrize("prefix", TYPES)
def test_any_matrix_may_lie_at_an_odd_address(prefix, capfd):
    operand, out = TYPES[prefix]
    two, three, c = map(np.array, ([[2]], [[3]], [[1]]), (operand, operand, out))
    assert gemm(prefix, 1.0, misaligned(two), three, 0.0, c) == 6
    given = random((9, 301), operand), random((301, 7), operand), random((9, 7), out)
    want = contract(0.7, *given[:2], -1.3, given[2])
    for moves in itertools.product([np.copy, misaligned], repeat=3):
        a, b, c = (move(each) for move, each in zip(moves, given, strict=True))
        np.testing.assert_array_equal(gemm(prefix, 0.7, a, b, -1.3, c), want)
    assert capfd.readouterr().err == ""


def test_a_product_that_cannot_be_made_gives_nan_and_the_program_goes_on():
    done = python(
        "c = np.ones((2, 2))\n"
        "one, real = ctypes.byref(ctypes.c_int(1)), ctypes.byref(ctypes.c_double(1))\n"
        "for out in ctypes.c_void_p(c.ctypes.data), None:\n"
        "    blas.dgemv_(b'N', one, one, real, None, one, real, one, real, out, one)\n"
        "print(c.ravel().tolist())"
    )
    assert done.stdout == "[nan, 1.0, 1.0, 1.0]\n"
    assert done.stderr.count("data is NULL") == 2


@pytest.mark.skipif(HOST_FAMILY != "x86", reason="it sets MXCSR")
def test_the_callers_flush_bits_do_not_reach_alpha_or_beta(tmp_path):
    source, library = Path(__file__).with_name("flushing.c"), Path(BLAS)
    run("gcc", source, library, f"-Wl,-rpath,{library.parent}", "-o", tmp_path / "app")
    assert run(tmp_path / "app").splitlines() == ["0x1p-40 0x1p-40 kept"] * 6


def test_without_a_handler_a_wrong_argument_is_printed_and_nothing_written():
    done = python(
        "c = np.ones((2, 2))\n"
        "call('dgemm', ROW_MAJOR, NO, NO, 2, 2, 2, 1.0, c, 1, c, 2, 0.0, c, 2)\n"
        "two, real = ctypes.byref(ctypes.c_int(2)), ctypes.byref(ctypes.c_double(1))\n"
        "blas.dgemv_(b'X', two, two, real, None, two, None, two, real, None, two)\n"
        "print(c.sum())"
    )
    assert done.stdout == "4.0\n"
    assert done.stderr == (
        "Parameter 9 to routine cblas_dgemm was incorrect\n"
        " ** On entry to DGEMV  parameter number  1 had an illegal value\n"
    )


def test_it_exports_its_routines_alone_and_needs_no_cxx_library():
    symbols = run("nm", "--dynamic", "--defined-only", "--just-symbols", BLAS).split()
    routines = ["sgemm", "dgemm", "sbgemm", "sgemv", "dgemv", "ssyrk", "dsyrk", "sdot", "ddot"]
    forms = [form.format(name) for name in routines for form in ("{}_", "cblas_{}")]
    assert sorted(symbols) == sorted(forms)
    assert "libstdc++" not in run("readelf", "--dynamic", BLAS)
