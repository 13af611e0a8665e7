"""The code in docs/reductions.md gives the kernels' bits."""

import re

import numpy as np
import pytest
from harness import ROOT, assert_same, run

PAGE = (ROOT / "docs" / "reductions.md").read_text()
DOCUMENTED = {"np": np}
exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), DOCUMENTED)


@pytest.mark.parametrize("length", [7, 300, 70001])
@pytest.mark.parametrize("op", ["sum", "cumsum"])
def test_the_documented_order(op, length):
    x = np.random.default_rng(length).standard_normal((5, length), np.float32)
    want = np.array([DOCUMENTED[f"fixed_{op}"](line) for line in x])
    assert_same(run(f"reduce x.npy --op {op} --axis 1", "host", x=x), want)
