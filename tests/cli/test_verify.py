import platform

import pytest
from harness import refusal, widen

SPEC = "cast in=f32 out=f16"


def test_each_level_is_passed_or_skipped_as_the_machine_has_it():
    levels = dict(line.split(None, 1) for line in widen("targets").stdout.splitlines())
    lines = widen(f"verify {SPEC} --target reference,x86,arm --cases 5").stdout.splitlines()
    assert len(lines) == 9
    for line in lines[:-1]:
        outcome, target = line.split()[:2]
        assert outcome == ("passed" if levels[target] == "available" else "skipped")


def test_a_run_that_checked_nothing_does_not_succeed():
    foreign = "x86-avx2" if platform.machine() == "aarch64" else "arm-neon"
    said = widen(f"verify {SPEC} --target {foreign}", status=1).stdout
    assert said.endswith("0 passed, 0 failed, 1 skipped\n")


@pytest.mark.parametrize("kind", ["reduce", "cast", "gemm"])
def test_a_kind_alone_takes_the_catalogues_kernels_of_that_kind(kind):
    def specs(words):
        said = widen(f"verify {words} --target host --threads 1 --cases 1").stdout
        return [line.split(None, 2)[2] for line in said.splitlines()[:-1]]

    assert specs(kind) == [spec for spec in specs("") if spec.startswith(kind)]


def test_a_spec_outside_the_catalogue_is_compiled():
    said = widen("verify --target host --threads 2 --seed 7", "cast out=e5m2 in=i16").stdout
    assert "cast in=i16 out=e5m2\n1 passed" in said


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("--threads 1,x", "--threads is 'x'"), ("--cases 0", "--cases is '0'"), ("gemm a=f7", "'f7'")],
)
def test_a_bad_request_is_named(arguments, cause):
    assert cause in refusal(f"verify {arguments}")
