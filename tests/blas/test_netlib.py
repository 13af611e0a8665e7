"""Netlib's testers, LAPACK and ScaLAPACK, from Debian's packages, with the library preloaded."""

import os
import re
import sysconfig
import tempfile
from pathlib import Path

import pytest
from toolchain import ROOT, require, run

BLAS = os.environ.get("WIDEN_BLAS", str(ROOT / "build/lib/libwiden_blas.so"))
SYSTEM = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "")
# Netlib's own libraries, whichever the system prefers.
NETLIB = {"LD_LIBRARY_PATH": f"{SYSTEM}/blas:{SYSTEM}/lapack"}


def over_widen(*command, symbol="dgemm_", launcher=(), **options):
    """What the command prints. The loader's log shows that Widen serves `symbol`."""
    options["env"] = os.environ | NETLIB | {"WIDEN_NUM_THREADS": "2"}
    with tempfile.TemporaryDirectory() as logs:
        variables = [f"LD_PRELOAD={BLAS}", "LD_DEBUG=bindings", f"LD_DEBUG_OUTPUT={logs}/log"]
        printed = run(*launcher, "env", *variables, *command, **options)
        bindings = "".join(log.read_text() for log in Path(logs).iterdir())
    assert f"to {BLAS} [0]: normal symbol `{symbol}'" in bindings
    return printed


def build(name, folder, library):
    source = Path(__file__).with_name(f"{name}.c")
    run("gcc", "-O1", source, library, "-lm", "-o", folder / name)
    return folder / name


@pytest.mark.parametrize("cblas", [False, True], ids=["fortran", "cblas"])
@pytest.mark.parametrize("routine", ["sgemm", "dgemm", "sgemv", "dgemv", "ssyrk", "dsyrk"])
def test_the_tester_passes(routine, cblas, tmp_path):
    real, level = routine[0], 2 if routine.endswith("mv") else 3
    program = f"x{real}cblat{level}" if cblas else f"xblat{level}{real}"
    tester = require(str(SYSTEM / "blas" / program), "libblas-test")
    settings = SYSTEM / "blas" / (f"{real}in{level}" if cblas else f"{real}blat{level}.in")
    name = f"cblas_{routine}" if cblas else routine.upper()
    only_ours = re.sub(rf"(?m)^(?!{name} )(\w+ +)T( PUT F)", r"\1F\2", settings.read_text())
    symbol = name if cblas else f"{routine}_"
    report = over_widen(tester, symbol=symbol, input=only_ours, cwd=tmp_path)
    report += "".join(path.read_text() for path in tmp_path.glob("*.out"))
    assert re.search(f"{name} +PASSED THE TESTS OF ERROR-EXITS", report), report
    assert len(re.findall(f"{name} +PASSED THE .*COMPUTATIONAL", report)) == 1 + cblas, report
    assert "***" not in report


@pytest.mark.parametrize("cblas", [False, True], ids=["fortran", "cblas"])
@pytest.mark.parametrize("real", "sd")
def test_the_tester_of_vector_routines_passes(real, cblas):
    program = f"x{real}cblat1" if cblas else f"xblat1{real}"
    tester = require(str(SYSTEM / "blas" / program), "libblas-test")
    report = over_widen(tester, symbol=f"cblas_{real}dot" if cblas else f"{real}dot_")
    assert re.search(rf"[ _]{real.upper()}DOT\s+----- PASS", report), report
    assert "FAIL" not in report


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
