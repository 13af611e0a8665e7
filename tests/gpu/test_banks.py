"""The loops of the GEMM tiles have no conflict between banks, by the emulator's count."""

import os
import re
import subprocess

import numpy as np
import pytest


def passes(dtype, m, k, flags):
    """Those that a product took, and the fewest that it could."""
    np.save("a", np.ones((k, m) if "--trans-a" in flags else (m, k), dtype))
    np.save("b", np.ones((128, k) if "--trans-b" in flags else (k, 128), dtype))
    command = [os.environ["WIDEN"], *f"run gemm a.npy b.npy --target cuda -o c.npy {flags}".split()]
    settings = dict.fromkeys(["STAND_IN_EMULATES", "STAND_IN_COUNTS_PASSES"], "1")
    environment = os.environ | settings | {"LD_LIBRARY_PATH": os.environ["STAND_IN"]}
    said = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return np.array(re.search(r"(\d+) passes, of at least (\d+)", said.stderr).groups(), int)


@pytest.mark.parametrize("layout", ["", "--trans-a --trans-b"])
@pytest.mark.parametrize(("dtype", "order"), [("f4", "fixed"), ("f2", "any"), ("i1", "fixed")])
def test_a_longer_sum_adds_no_conflict(dtype, order, layout, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = f"--order {order} {layout}"
    taken, least = passes(dtype, 128, 128, flags) - passes(dtype, 128, 64, flags)
    assert taken == least > 0
