"""libwiden.a in programs that pin, limit or end their own threads."""

import os
import re
from pathlib import Path

import pytest
from toolchain import ARCHIVE, HOST_FAMILY, ROOT, run

PROGRAMS = Path(__file__).parent / "programs"
CPUS = len(os.sched_getaffinity(0))


def build(folder, *inputs):
    flags = [f"-I{ROOT}/runtime/include", ARCHIVE, "-lpthread", "-ldl", "-lm"]
    run("gcc", "-O1", *inputs, *flags, "-o", folder / "app")
    return folder / "app"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    program = build(tmp_path_factory.mktemp("host"), PROGRAMS / "host.c")
    unset = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}

    def threads_and_cpus(scene, launcher=(), **variables):
        said = run(*launcher, program, scene, env=unset | variables, timeout=60)
        return tuple(map(int, re.findall(r"\d+", said)))

    return threads_and_cpus


@pytest.mark.parametrize("scene", ["exit", "own-pool,exit"])
def test_the_process_ends_when_its_last_own_thread_does(host, scene):
    assert host(scene, WIDEN_NUM_THREADS="2") == (2, CPUS)


def test_workers_come_back_after_they_have_ended(host):
    assert host("idle", WIDEN_NUM_THREADS="3") == (3, CPUS)


@pytest.mark.skipif(CPUS == 1, reason="one CPU is all that there is")
@pytest.mark.parametrize("scene", ["pinned-thread", "pinned-main"])
def test_a_pinned_first_caller_does_not_pin_later_calls(host, scene):
    assert host(scene) == host("plain")
    assert host(scene, WIDEN_NUM_THREADS="2") == (2, CPUS)
    assert host(f"own-pool,{scene}") == (2, CPUS)


def test_a_pinned_process_stays_pinned(host):
    taskset = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    assert host("plain", taskset) == (1, 1)
    assert host("plain", taskset, WIDEN_NUM_THREADS="2") == (2, 1)


def test_omp_num_threads_is_a_limit_unless_widen_has_its_own(host):
    for one in "1", " 1", "1,4":
        assert host("plain", OMP_NUM_THREADS=one) == (1, CPUS)
    assert host("plain", OMP_NUM_THREADS="1", WIDEN_NUM_THREADS="3") == (3, CPUS)
    for no_limit in "", "0", "-1", "many", "5000":
        assert host("plain", OMP_NUM_THREADS=no_limit) == host("plain")


@pytest.mark.skipif(HOST_FAMILY != "x86", reason="glibc allows no such stack on ARM")
@pytest.mark.parametrize("target", ["0", "1"], ids=["host", "reference"])
def test_no_call_takes_more_stack_than_the_manual_says(tmp_path, target):
    wraps = [f"-Wl,--wrap=widen_{name}" for name in ("gemm", "gemm_pack", "reduce", "cast")]
    release = ROOT / "tests/release"
    program = build(tmp_path, release / "results.c", PROGRAMS / "small_stack.c", *wraps)
    specs = re.sub(r"(?m)^\w+ ", "", (release / "checksums.txt").read_text())
    deepest = int(run(program, target, "2", input=specs).split()[-1])
    (stated,) = re.findall(r"stack of a call \| (\d+) KiB", (ROOT / "docs/limits.md").read_text())
    assert 16 << 10 < deepest <= int(stated) << 10
