"""The ways into a program, with ggml loaded late and privately, as Python loads it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

BACKEND, BIN = os.environ["BACKEND"], Path(os.environ["LLAMA"]) / "bin"
PROGRAM = """
import ctypes, sys
ggml = ctypes.CDLL(sys.argv[1] + "/libggml.so")
for name in "reg_get", "init_by_type":
    getattr(ggml, "ggml_backend_" + name).restype = ctypes.c_void_p
ggml.ggml_backend_reg_name.restype = ctypes.c_char_p
ggml.ggml_backend_load_all()
ggml.ggml_backend_load_all()
assert ggml.ggml_backend_init_by_type(0, None)
for index in range(ggml.ggml_backend_reg_count()):
    print(ggml.ggml_backend_reg_name(ctypes.c_void_p(ggml.ggml_backend_reg_get(index))).decode())
"""
WAYS = ["GGML_BACKEND_PATH", "LD_PRELOAD"]


def load(folder, *ways):
    variables = os.environ | dict.fromkeys(ways, BACKEND) | {"LD_LIBRARY_PATH": str(folder)}
    command = [sys.executable, "-c", PROGRAM, folder]
    return subprocess.run(command, env=variables, check=True, capture_output=True, text=True)


@pytest.mark.parametrize("ways", [[], WAYS[:1], WAYS[1:], WAYS])
def test_it_loads_once(ways):
    assert load(BIN, *ways).stdout.split().count("Widen-CPU") == bool(ways)


def test_a_program_without_ggml_is_not_disturbed():
    done = subprocess.run(
        ["echo", "hello"], env=os.environ | {"LD_PRELOAD": BACKEND}, capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"hello\n", b"")


def test_a_caller_without_ggml_finds_no_device():
    program = "import ctypes; assert ctypes.CDLL(None).ggml_backend_dev_count() == 0"
    subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"LD_PRELOAD": BACKEND}, check=True
    )


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("VERSION", "is version"),
        ("MUL_MAT_ID", "numbers its operations differently"),
        ("ggml_graph_nodes", "lacks ggml_graph_nodes"),
    ],
)
def test_it_stands_aside_in_another_ggml(way, text, cause, tmp_path):
    for library in BIN.glob("libggml*"):
        shutil.copy(library, tmp_path, follow_symlinks=False)
    base = (tmp_path / "libggml-base.so").resolve()
    old = text.replace("VERSION", base.name.split(".so.")[1]).encode() + b"\0"
    new = old[:-2] + b"X\0"
    # A file name, such as the soname, must stay.
    base.write_bytes(base.read_bytes().replace(b"\0" + old, b"\0" + new))
    done = load(tmp_path, way)
    assert done.stdout.split().count("CPU") == 1
    assert "Widen-CPU" not in done.stdout
    assert done.stderr.count("Widen: standing aside") == 1
    assert cause in done.stderr
