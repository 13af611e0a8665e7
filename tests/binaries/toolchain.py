"""The tools for the CPU family under test. CTest sets the variables; the defaults suit ./build."""

import os
import platform
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
HOST_FAMILY = "arm" if platform.machine() == "aarch64" else "x86"
FAMILY = os.environ.get("WIDEN_FAMILY", HOST_FAMILY)
ARCHIVE = os.environ.get("WIDEN_ARCHIVE", ROOT / "build/lib/libwiden.a")
WIDEN_GEN = os.environ.get("WIDEN_GEN", ROOT / "build/bin/widen-gen")
NATIVE = os.environ.get("WIDEN_NATIVE", "ON") == "ON"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def levels(widen):
    """The instruction sets that this CPU runs. A native build has only the lowest and the best."""
    found = re.findall(r"(?m)^((?:x86|arm)-\S+) +available$", run(widen, "targets"))
    return [level for level in found if not NATIVE or level in (found[0], found[-1])]


def require(program, package):
    """A missing tool skips the test, except in CI."""
    if shutil.which(program) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {program}, from {package}")
    return program


def ptxas():
    """scripts/setup fetches one."""
    fetched = Path(sysconfig.get_path("purelib"), "nvidia/cuda_nvcc/bin/ptxas")
    return str(fetched) if fetched.exists() else require("ptxas", "the CUDA toolkit")


def tool(name):
    """gcc, or one of the binutils."""
    if FAMILY == HOST_FAMILY:
        return name
    return require(f"aarch64-linux-gnu-{name}", "g++-aarch64-linux-gnu")


def emulator(cpu):
    if FAMILY == "x86":
        return [require("qemu-x86_64", "qemu-user"), "-cpu", cpu]
    return [require("qemu-aarch64", "qemu-user"), "-L", "/usr/aarch64-linux-gnu", "-cpu", cpu]


def launcher():
    return [] if FAMILY == HOST_FAMILY else emulator("neoverse-n1")
