"""Runs `widen` in the current folder. WIDEN names the program, by default the one in ./build."""

import os
import re
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
WIDEN = os.environ.get("WIDEN", str(ROOT / "build/bin/widen"))

DTYPES = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "i8": np.int8,
    "u8": np.uint8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
}


def widen(command, *more, status=0, **options):
    """`command` is split at spaces, and each of `more` is one argument."""
    done = subprocess.run(
        [WIDEN, *command.split(), *more], capture_output=True, errors="replace", **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def require_vector_kernels():
    if not re.search(r"^(x86|arm)\S* +available", widen("targets").stdout, re.MULTILINE):
        pytest.skip("this CPU runs only the reference")


def save(**arrays):
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)


def run(command, target="reference", **arrays):
    """The result of `widen run`. The reference is the default, since it compiles nothing."""
    save(**arrays)
    widen(f"run {command} --target {target} -o out.npy")
    return np.load("out.npy")


def folder_contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refusal(command, *more, status=2, **options):
    """The message of a command that must fail, print no result and change no file."""
    before = folder_contents()
    done = widen(command, *more, status=status, **options)
    assert folder_contents() == before
    assert done.stdout == ""
    assert done.stderr.startswith("widen: ")
    return done.stderr


def random(shape, type_name="f32", seed=1):
    generator = np.random.default_rng([seed, *np.atleast_1d(shape).astype(int)])
    dtype = DTYPES[type_name]
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        return generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return generator.standard_normal(shape).astype(dtype)


def assert_same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)
