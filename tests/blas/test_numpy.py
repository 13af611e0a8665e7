"""Which operations of the system's NumPy keep the contract's bits, with the library preloaded."""

import os
import subprocess

import numpy as np
import pytest
from test_conventions import BLAS, contract, random
from toolchain import run

PYTHON = "/usr/bin/python3"
# Each expression, and the product that it is. Those of the last row of docs/blas.md are left out.
PRODUCTS = {
    "a @ b": "a, b",
    "np.dot(a, b)": "a, b",
    "np.tensordot(a, b, 1)": "a, b",
    "np.inner(a, b.T)": "a, b",
    "(np.stack([a, a]) @ b)[1]": "a, b",
    "a @ b[:, 0]": "a, b[:, :1]",
    "a[0] @ b": "a[:1], b",
    "a @ a.T": "a, a.T",
    "b.T @ b": "b.T, b",
    "a[0] @ a[1]": "a[:1], a[1:2].T",
    "np.vdot(a[0], a[1])": "a[:1], a[1:2].T",
}


@pytest.mark.parametrize(("dtype", "threads"), [("f4", "3"), ("f8", "1")])
def test_its_products_have_the_bits_of_the_contract(dtype, threads, tmp_path):
    if subprocess.run([PYTHON, "-c", "import numpy"], capture_output=True).returncode != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs python3-numpy")
    operands = {"a": random((70, 2100), dtype), "b": random((2100, 53), dtype)}
    np.savez(tmp_path / "in.npz", **operands)
    code = (
        "import numpy as np; a, b = np.load('in.npz').values();"
        f"np.savez('out.npz', {', '.join(PRODUCTS)})"
    )
    run(PYTHON, "-c", code, cwd=tmp_path, env={"LD_PRELOAD": BLAS, "WIDEN_NUM_THREADS": threads})
    for text, got in zip(PRODUCTS, np.load(tmp_path / "out.npz").values(), strict=True):
        a, b = eval(PRODUCTS[text], operands)
        want = contract(1, a, b, 0, np.zeros((len(a), b.shape[1]), dtype))
        np.testing.assert_array_equal(got.reshape(want.shape), want, text)
