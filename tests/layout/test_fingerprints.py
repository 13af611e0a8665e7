"""An edit makes those kernels compile again that it could change, and no others."""

import os
import re
import shutil

import pytest
from toolchain import ROOT, run

KINDS = "gemm cast reduce softmax norm attention"
CPUS, GPUS = "x86 arm", "cuda vulkan"


def fingerprints(root):
    sources = [path for path in root.glob("*/**/*") if path.suffix in (".h", ".cpp")]
    script, output = ROOT / "cmake/fingerprint.cmake", root / "out"
    run(os.environ["CMAKE"], f"-DROOT={root}", f"-DOUTPUT={output}", "-P", script, *sources)
    return set(re.findall(r"(\w+) (\w+) (\w{64})", output.read_text()))


@pytest.mark.parametrize(
    ("source", "kinds", "families"),
    [
        ("schedules/cpu/attention/attention.cpp", "attention", CPUS),
        ("schedules/cpu/rows.cpp", "softmax norm attention", CPUS),
        ("schedules/cpu/gemm/tiled.cpp", "gemm", CPUS),
        ("schedules/gpu/gemm/sums.cpp", "gemm attention", GPUS),
        ("schedules/arm/machines.cpp", KINDS, "arm"),
        ("generators/ops/reduce.cpp", "reduce", f"{CPUS} {GPUS}"),
        ("generators/formats/conversions.cpp", KINDS, f"{CPUS} {GPUS}"),
    ],
)
def test_an_edit_changes_just_these(tmp_path, source, kinds, families):
    for folder in "generators", "schedules", "runtime/tables":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    before = fingerprints(tmp_path)
    (tmp_path / source).write_text((ROOT / source).read_text() + "\n")
    changed = {row[:2] for row in fingerprints(tmp_path) - before}
    assert changed == {(kind, family) for kind in kinds.split() for family in families.split()}
