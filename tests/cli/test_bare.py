"""`widen gen --bare`: the entry point that takes three pointers."""

import ctypes
import subprocess

import ml_dtypes
import numpy as np
import pytest
from harness import refusal, widen

LAYOUTS = "a-layout=mk b-layout=kn"
# The first three have a pipeline of their own on x86. The others go the checked way.
KERNELS = {
    "cube": ("f32", "f4", 8, 8, 8),
    "ragged": ("f32", "f4", 13, 23, 5),
    "doubles": ("f64", "f8", 7, 32, 64),
    "wide": ("f32", "f4", 3, 63, 2),
    "narrow": ("bf16", ml_dtypes.bfloat16, 5, 6, 7),
}


def test_it_has_the_bits_of_the_reference_and_writes_only_its_output():
    specs = [
        f"--kernel={name}: gemm a={kind} b={kind} m={m} n={n} k={k} {LAYOUTS}"
        for name, (kind, _, m, n, k) in KERNELS.items()
    ]
    widen("gen --bare --name small -o .", *specs, "--kernel=other: cast in=f32 out=f16")
    whole = ["-Wl,--whole-archive", "libsmall.a", "-Wl,--no-whole-archive"]
    subprocess.run(["cc", "-shared", *whole, "-o", "small.so", "-lm"], check=True)
    subprocess.run(
        ["cc", "-std=c99", "-pedantic", "-Werror", "-fsyntax-only", "small.h"], check=True
    )
    library = ctypes.CDLL("./small.so")
    assert not hasattr(library, "other_bare")
    random = np.random.default_rng(1)
    for name, (kind, dtype, m, n, k) in KERNELS.items():
        a, b = (random.standard_normal(shape).astype(dtype) for shape in ((m, k), (k, n)))
        a[-1, -1], a[0, 0] = np.inf, np.nan
        np.save("a.npy", a.astype("f8"))
        np.save("b.npy", b.astype("f8"))
        widen(f"run gemm a.npy b.npy --a {kind} --b {kind} --target reference -o want.npy")
        want = np.load("want.npy")
        # Only the first call looks for the pipeline.
        for _ in range(2):
            out = np.full((m + 2, n), 7, want.dtype)
            addresses = (ctypes.c_void_p(each.ctypes.data) for each in (a, b, out[1:]))
            getattr(library, f"{name}_bare")(*addresses)
            # All NaNs count as equal.
            assert np.nan_to_num(out[1:-1], nan=9).tobytes() == np.nan_to_num(want, nan=9).tobytes()
            assert (out[[0, -1]] == 7).all(), name


@pytest.mark.parametrize(
    "keys", ["m=8 n=8 k=8", f"m=8 n=8 k=65 {LAYOUTS}", f"m=8 n=8 k=8 {LAYOUTS} bias=f32"]
)
def test_a_kernel_that_needs_more_than_pointers_is_refused(keys):
    message = refusal("gen --bare --name small -o .", f"--kernel=small: gemm a=f32 b=f32 {keys}")
    assert "--bare needs a GEMM with --m, --n and --k of at most 64" in message
