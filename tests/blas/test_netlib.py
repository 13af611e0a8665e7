"""Netlib's testers, LAPACK and ScaLAPACK, from Debian's packages, with the library preloaded."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
from toolchain import ROOT, require, run

BLAS = os.environ.get("WIDEN_BLAS", str(ROOT / "build/lib/libwiden_blas.so"))
SYSTEM = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "")
# Netlib's own libraries, whichever the system prefers.
NETLIB = {"LD_LIBRARY_PATH": f"{SYSTEM}/blas:{SYSTEM}/lapack"}


def over_widen(*command, launcher=(), **options):
    """What the command prints. A warning that only Widen gives shows that Widen serves it."""
    command = [*launcher, "env", f"LD_PRELOAD={BLAS}", *command]
    options["env"] = os.environ | NETLIB | {"WIDEN_NUM_THREADS": "many"}
    warned = subprocess.run(command, capture_output=True, text=True, **options)
    assert "libwiden_blas: warning: WIDEN_NUM_THREADS is 'many'" in warned.stderr
    options["env"]["WIDEN_NUM_THREADS"] = "2"
    return run(*command, **options)


def build(name, folder, library):
    source = Path(__file__).with_name(f"{name}.c")
    run("gcc", "-O1", source, library, "-lm", "-o", folder / name)
    return folder / name


@pytest.mark.parametrize("cblas", [False, True], ids=["fortran", "cblas"])
@pytest.mark.parametrize("routine", ["sgemm", "dgemm", "sgemv", "dgemv"])
def test_the_tester_passes(routine, cblas, tmp_path):
    real, level = routine[0], 3 if routine.endswith("mm") else 2
    program = f"x{real}cblat{level}" if cblas else f"xblat{level}{real}"
    tester = require(str(SYSTEM / "blas" / program), "libblas-test")
    settings = SYSTEM / "blas" / (f"{real}in{level}" if cblas else f"{real}blat{level}.in")
    name = f"cblas_{routine}" if cblas else routine.upper()
    only_ours = re.sub(rf"(?m)^(?!{name})(\w+ +)T( PUT F)", r"\1F\2", settings.read_text())
    report = over_widen(tester, input=only_ours, cwd=tmp_path)
    report += "".join(path.read_text() for path in tmp_path.glob("*.out"))
    assert re.search(f"{name} +PASSED THE TESTS OF ERROR-EXITS", report), report
    assert len(re.findall(f"{name} +PASSED THE .*COMPUTATIONAL", report)) == 1 + cblas, report
    assert "***" not in report


def test_lapack_factors_a_matrix(tmp_path):
    require(str(SYSTEM / "blas/xblat3d"), "libblas-test and liblapack3")
    program = build("factor", tmp_path, SYSTEM / "lapack/liblapack.so.3")
    assert float(over_widen(program)) < 1e-12


def test_scalapack_multiplies_on_two_ranks(tmp_path):
    mpirun = require("mpirun.openmpi", "openmpi-bin and libscalapack-openmpi2.2")
    program = build("distributed", tmp_path, "-l:libscalapack-openmpi.so.2.2")
    on_this_machine = "--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo"
    options = f"-np 2 --allow-run-as-root --oversubscribe {on_this_machine}".split()
    assert sorted(over_widen(program, launcher=[mpirun, *options]).splitlines()) == [
        f"rank {rank} of 2: 0 wrong of 32768" for rank in (0, 1)
    ]
