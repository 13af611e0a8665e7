"""Generated libraries in plain C programs, built with the command that the docs give."""

import re
import subprocess
from pathlib import Path

import halide
import pytest
from toolchain import (
    ARCHIVE,
    FAMILY,
    HOST_FAMILY,
    ROOT,
    WIDEN_GEN,
    emulator,
    launcher,
    run,
    tool,
)

PROGRAMS = Path(__file__).parent / "programs"
native_only = pytest.mark.skipif(FAMILY != HOST_FAMILY, reason="the native run covers this")


def generate(folder, name, flags):
    run(WIDEN_GEN, "gen", *flags.split(), "--target", FAMILY, "--name", name, "-o", folder)
    return folder / f"lib{name}.a"


def build(folder, source, output, *more):
    warnings = ["-std=c99", "-Wall", "-Wextra", "-Werror"]
    inputs = [PROGRAMS / source, f"-I{folder}", *more, "-lpthread", "-ldl", "-lm"]
    run(tool("gcc"), *warnings, *inputs, "-o", folder / output)
    return folder / output


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    tool("g++")
    return generate(tmp_path_factory.mktemp("link"), "first", "gemm --a f16 --b f16")


@pytest.fixture(scope="module")
def alone(first):
    return build(first.parent, "alone.c", "alone", "-pedantic", first)


def test_a_program_with_every_level_is_small_and_needs_only_the_c_library(alone):
    assert run(*launcher(), alone) == "600\n"
    assert alone.stat().st_size < 1_000_000
    needed = re.findall(r"NEEDED.*\[(\w+)", run(tool("readelf"), "--dynamic", alone))
    assert "libc" in needed
    assert set(needed) <= {"libc", "libm", "libdl", "libpthread", "ld"}
    assert "halide_" not in (alone.parent / "first.h").read_text()


@native_only
def test_a_program_with_a_block_format_at_every_level_is_small(tmp_path):
    archive = generate(tmp_path, "layer", "gemm --a f32 --b q4_k --quantize-a")
    program = build(tmp_path, "blocks.c", "blocks", "-pedantic", archive)
    assert run(program) == f"{256 * 127 * 63}\n"
    assert program.stat().st_size < 1_000_000


@native_only
def test_a_call_may_leave_out_the_op_of_its_kernel(tmp_path):
    kernels = ["--kernel=least_of: reduce op=min in=f32", "--kernel=rms_of: norm op=rms in=f32"]
    run(WIDEN_GEN, "gen", *kernels, "--name", "ops", "-o", tmp_path)
    assert run(build(tmp_path, "own_op.c", "app", "-pedantic", tmp_path / "libops.a")) == "-4 1.2\n"


@pytest.mark.parametrize("cpu", {"x86": ["Haswell", "Nehalem"], "arm": ["cortex-a53"]}[FAMILY])
def test_the_same_program_runs_on_a_cpu_with_only_the_lowest_level_or_none(alone, cpu):
    assert run(*emulator(cpu), alone) == "600\n"


def test_an_archive_goes_into_a_shared_library_and_hides_its_internals(first):
    folder = first.parent
    shared = build(folder, "alone.c", "libalone.so", "-shared", "-fPIC", "-Wl,-z,defs", first)
    assert run(*launcher(), build(folder, "loader.c", "loader"), shared) == "600\n600\n"
    symbols = run(tool("nm"), "--dynamic", "--defined-only", "--portability", shared)
    assert {line.split()[0] for line in symbols.splitlines()} == {
        "first",
        "first_pack",
        "first_unpack",
        "main",
        "widen_context_create",
        "widen_context_destroy",
        "widen_shared_parallel_for",
    }


@native_only
def test_each_allocation_and_thread_may_fail_and_nothing_leaks(first):
    wraps = [
        f"-Wl,--wrap={name}" for name in ("malloc", "posix_memalign", "free", "pthread_create")
    ]
    program = build(first.parent, "starved.c", "starved", *wraps, first)
    reports = [run(program, str(successes)) for successes in range(5)]
    assert all(report.endswith(", 0 leaked\n") for report in reports), reports
    assert reports[0].startswith("starved: no memory for a context")
    assert reports[2].startswith("starved: ok")
    assert reports[-1].startswith("fed: ok")


@native_only
def test_libraries_share_a_context_beside_an_applications_own_pipeline(first):
    folder = first.parent
    x = halide.Var()
    squares = halide.Func()
    squares[x] = x * x
    squares.parallel(x).compile_to_static_library(str(folder / "own_pipeline"), [], "own_pipeline")
    second = generate(folder, "second", "cast --in f32 --out f16")
    archives = [first, second, ARCHIVE, folder / "own_pipeline.a"]
    for order in archives, reversed(archives):
        program = build(folder, "together.c", "together", f"-I{ROOT}/runtime/include", *order)
        assert run(program) == "2304 and 2304 on 3 threads\n7 squared is 49\n"


@pytest.mark.skipif(HOST_FAMILY != "x86", reason="needs no cross compiler here")
def test_a_missing_cross_compiler_is_named(tmp_path):
    flags = "gen cast --in f32 --out f16 --target arm --name half -o out"
    done = subprocess.run(
        [WIDEN_GEN, *flags.split()], capture_output=True, text=True, cwd=tmp_path, env={"PATH": "."}
    )
    assert done.returncode == 1
    assert "g++-aarch64-linux-gnu" in done.stderr
    assert list(tmp_path.iterdir()) == []
