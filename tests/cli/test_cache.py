"""Kernels that are compiled on the spot are kept on disk."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from harness import refusal, require_vector_kernels, save, widen

CAST = "run cast x.npy --out i16"
RESULT = "i16 [3]\n[1, -2, 4]\n"


@pytest.fixture(autouse=True)
def with_a_cache_of_its_own(in_an_empty_folder, monkeypatch):
    require_vector_kernels()
    save(x=np.float64([1, -2.5, 3.5]))
    monkeypatch.setenv("WIDEN_CACHE_DIR", "cache")


def without_tools(**variables):
    """Compiling needs the linker, so only a cached kernel can run."""
    return {"env": os.environ | {"PATH": "/nowhere"} | variables}


def entries():
    return {path: path.stat().st_ino for path in Path("cache").iterdir()}


def test_a_second_run_compiles_nothing():
    assert widen(CAST).stdout == RESULT
    made = entries()
    assert widen(CAST, **without_tools()).stdout == RESULT
    assert entries() == made


def test_another_spec_or_setting_of_halide_is_compiled_anew():
    widen(CAST)
    for flags, variables in ("--in f32", {}), ("", {"HL_LLVM_ARGS": ""}):
        assert (
            "cannot run ld"
            in widen(f"{CAST} {flags}", status=1, **without_tools(**variables)).stderr
        )


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-100], lambda b: b[:-900] + bytes(900)]
)
def test_a_damaged_entry_is_made_again(damage):
    widen(CAST)
    for path in entries():
        path.write_bytes(damage(path.read_bytes()))
    assert widen(CAST).stdout == RESULT
    assert widen(CAST, **without_tools()).stdout == RESULT


def test_runs_may_share_it_at_once():
    with ThreadPoolExecutor(6) as pool:
        assert {done.stdout for done in pool.map(widen, [CAST] * 6)} == {RESULT}
    assert all(path.is_file() for path in entries())


def test_one_that_is_off_or_unusable_or_open_to_others_is_passed_over(monkeypatch):
    widen(CAST)
    for mode in 0o770, 0o707:
        os.chmod("cache", mode)
        assert "cannot run ld" in refusal(CAST, status=1, **without_tools())
    for folder in "off", "x.npy/below", "x.npy":
        monkeypatch.setenv("WIDEN_CACHE_DIR", folder)
        assert widen(CAST).stdout == RESULT
    assert sorted(os.listdir()) == ["cache", "x.npy"]


def test_by_default_it_is_among_the_users_caches(monkeypatch):
    monkeypatch.delenv("WIDEN_CACHE_DIR")
    monkeypatch.setenv("HOME", os.getcwd())
    for caches, folder in ("", ".cache/widen"), (os.path.abspath("xdg"), "xdg/widen"):
        monkeypatch.setenv("XDG_CACHE_HOME", caches)
        widen(CAST)
        assert os.listdir(folder)
