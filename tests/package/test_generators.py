"""The installed widen-generator as Halide users run it, against the reference, bit for bit."""

import ctypes
import os
import shutil
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from outside import BUILD, CMAKE, FOR_ARM, HALIDE_DIR, WITH_HALIDE, build_project, example
from toolchain import HOST_FAMILY, require, run

WIDEN = os.environ["WIDEN"]
PROGRAM = Path(__file__).with_name("pipelines.c")
M, N, K = 53, 71, 601
AVX2 = "x86-64-linux-sse41-avx-avx2-fma-f16c"
pytestmark = pytest.mark.skipif(
    run(WIDEN, "targets").count("available") == 1, reason="this CPU runs only the reference"
)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run(CMAKE, "--install", BUILD, "--prefix", folder)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def with_the_tools_on_the_path(prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{prefix}/bin", prepend=os.pathsep)


def random(dtype, *shape):
    values = np.random.default_rng(shape).standard_normal(shape)
    return (
        (values * 50).astype(int).astype(dtype) if dtype in ("i1", "u1") else values.astype(dtype)
    )


def reference(command, **arrays):
    for name, array in arrays.items():
        np.save(name, array)
    run(WIDEN, "run", *command.split(), "--target", "reference", "-o", "out.npy")
    return np.load("out.npy")


def check_program(*command):
    a, b, bias = random("f2", M, K), random("f2", K, N), random("f4", N)
    out = reference("gemm a.npy b.npy --bias bias.npy --activation relu", a=a, b=b, bias=bias)
    sums = reference("reduce x.npy --op sum --axis 1", x=out)
    given = a.tobytes() + b.tobytes() + bias.tobytes()
    done = subprocess.run(command, input=given, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout == out.tobytes() + sums.tobytes()


@pytest.mark.parametrize("autoscheduler", [False, True])
def test_the_command_line(autoscheduler):
    plugin = HALIDE_DIR.parents[1] / "libautoschedule_mullapudi2016.so"
    options = f"-p {plugin} autoscheduler=Mullapudi2016 " * autoscheduler
    run("sh", "-ec", example("-g gemm").replace("-o .", options + "-o ."))
    run("gcc", PROGRAM, "-I.", "dense.a", "total.a", "-lpthread", "-ldl", "-lm", "-o", "app")
    check_program("./app")


@pytest.mark.parametrize("cross", [False, True][: 1 + (HOST_FAMILY == "x86")])
def test_add_halide_library(prefix, tmp_path, cross):
    options = [f"-DWiden_DIR={prefix}/lib/cmake/Widen", *WITH_HALIDE]
    launcher = []
    if cross:
        require("aarch64-linux-gnu-g++", "g++-aarch64-linux-gnu")
        options += [*FOR_ARM, "-DHalide_TARGET=arm-64-linux"]
        launcher = [require("qemu-aarch64", "qemu-user")]
    built = build_project(tmp_path, example("add_halide_library"), PROGRAM, *options)
    check_program(*launcher, built / "app")


def test_add_halide_library_with_an_autoscheduler(prefix, tmp_path):
    lists = example("add_halide_library(dense").replace("HalideHelpers", "Halide")
    lists = lists.replace("PARAMS a=", f"AUTOSCHEDULER Halide::Adams2019 PARAMS m={M} n={N} a=")
    options = [f"-DWiden_DIR={prefix}/lib/cmake/Widen", *WITH_HALIDE]
    built = build_project(tmp_path, lists, PROGRAM, *options)
    assert "autoscheduler=Adams2019" in (built / "build.ninja").read_text()
    check_program(built / "app")


class Buffer(ctypes.Structure):
    """halide_buffer_t"""

    _fields_ = [
        ("device", ctypes.c_uint64 * 2),
        ("host", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("type", ctypes.c_uint8 * 4),
        ("dimensions", ctypes.c_int32),
        ("dim", ctypes.POINTER(ctypes.c_int32)),
        ("padding", ctypes.c_void_p),
    ]


def argument(value):
    if not isinstance(value, np.ndarray):
        return value
    axes = zip(value.shape[::-1], value.strides[::-1], strict=True)
    fields = [field for extent, step in axes for field in (0, extent, step // value.itemsize, 0)]
    element = ({"i": 0, "f": 2}.get(value.dtype.kind, 1), 8 * value.itemsize, 1, 0)
    dim = (ctypes.c_int32 * len(fields))(*fields)
    return ctypes.byref(Buffer((0, 0), value.ctypes.data, 0, element, value.ndim, dim))


def pipeline(parameters, target="host"):
    """Returns its status, where Halide would abort."""
    run(*f"widen-generator -g gemm -e object -o . target={target} {parameters}".split())
    run("gcc", "-shared", "gemm.o", "-o", "gemm.so")
    library = ctypes.CDLL(os.path.abspath("gemm.so"))
    library.halide_set_error_handler(ctypes.CDLL(None).getpid)
    return lambda *arguments: library.gemm(*map(argument, arguments))


@pytest.mark.parametrize("target", ["host", AVX2][: 1 + (HOST_FAMILY == "x86")])
def test_integers_with_zero_points_in_any_layout(target):
    gemm = pipeline("a=u8 b=i8 a_zero=yes b_zero=yes b_scale=f32", target)
    for m, n, k, order in [(M, N, 2 * K, "C"), (400, 300, 7, "F"), (1, 1, 1, "C")]:
        a, b = random("u1", m, k).copy(order), random("i1", k, n).copy(order)
        sides = {"az": random("u1", m), "bz": random("i1", n), "bs": random("f4", n)}
        flags = "--a-zero az.npy --b-zero bz.npy --b-scale bs.npy --out i32"
        want = reference(f"gemm a.npy b.npy {flags}", a=a, b=b, **sides)
        out = np.zeros_like(want)
        assert gemm(a, b, *sides.values(), out) == 0
        np.testing.assert_array_equal(out, want)


def test_a_batch_reduce_with_c_and_the_refusal_of_short_inputs():
    gemm = pipeline("a=bf16 b=bf16 batch_reduce=yes alpha=yes c=f32")
    a, b = random(ml_dtypes.bfloat16, 3, M, K), random(ml_dtypes.bfloat16, 3, K, N)
    c, out, scalars = random("f4", M, N), np.zeros((M, N), "f4"), map(ctypes.c_float, (0.7, -1.3))
    flags = "--a bf16 --b bf16 --batch-reduce --alpha 0.7 --beta -1.3 --c c.npy"
    want = reference(f"gemm a.npy b.npy {flags}", a=a, b=b, c=c)
    rest = [*scalars, out]
    for short in (a, b[:2], c), (a, b[:, 1:], c), (a, b, c[1:]), (a, b, c[:, 1:]):
        assert gemm(*short, *rest) != 0
    assert not out.any()
    assert gemm(a, b, c, *rest) == 0
    np.testing.assert_array_equal(out, want)


def test_a_target_without_schedules_is_refused_by_name():
    with pytest.raises(AssertionError, match="no schedules for target"):
        pipeline("a=f32 b=f32", "x86-64-linux")
