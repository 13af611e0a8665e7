"""What `widen gen --os` and widen_add_kernel write, and what they refuse."""

import subprocess

import pytest
from building import configure, zig_tools
from toolchain import ROOT, WIDEN_GEN, run

CAST = "gen cast --in f32 --out f16 --name half"


def refusal(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    return " ".join(done.stderr.split())


def generate(folder, flags):
    return [WIDEN_GEN, *CAST.split(), *flags.split(), "-o", folder]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--os plan9", "use one of linux, android, macos, ios, windows"),
        ("--os ios --target x86", "target x86-avx2 is not offered for ios"),
        ("--os macos --target arm,vulkan", "target vulkan is not offered for macos"),
        ("--os android --target cuda", "target cuda is not offered for android"),
    ],
)
def test_what_a_system_lacks_is_refused_by_name(tmp_path, flags, cause):
    assert cause in refusal(*generate(tmp_path / "out", flags))
    assert list(tmp_path.iterdir()) == []


def test_a_projects_own_lists_are_not_overwritten(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("project(Mine)\n")
    assert "a folder of its own" in refusal(*generate(tmp_path, "--os windows"))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["project(Mine)\n"]


def test_a_folder_has_only_what_it_needs_and_a_second_run_touches_nothing(tmp_path):
    def stamps():
        return {path: path.stat().st_ino for path in tmp_path.rglob("*")}

    run(*generate(tmp_path, "--os android"))
    assert "arm-neon" in (tmp_path / "half.h").read_text()
    runtime = tmp_path / "widen/runtime"
    assert {path.parent.name for path in runtime.glob("ops/*/*.cpp")} == {"cast"}
    assert {path.stem for path in runtime.glob("system/*.cpp")} == {"posix", "linux"}
    assert not (runtime / "gpu").exists()
    before = stamps()
    run(*generate(tmp_path, "--os android"))
    assert stamps() == before


def test_a_folder_does_not_compile_for_another_system(tmp_path):
    run(*generate(tmp_path, "--os android --target reference"))
    said = refusal("g++", "-E", f"-I{tmp_path}/widen", tmp_path / "widen/kernels.cpp")
    assert "half was generated with --os android for arm" in said


@pytest.mark.parametrize("language", ["c -std=c99", "c++ -std=c++11"])
@pytest.mark.parametrize("target", ["x86_64-windows-gnu", "aarch64-macos"])
def test_clang_takes_the_header(tmp_path, target, language):
    zig_tools(tmp_path, target)
    flags = ["-c", "-pedantic", "-Wall", "-Wextra", "-Werror", "-x", *language.split()]
    run(
        tmp_path / "cc",
        *flags,
        "-",
        "-o",
        tmp_path / "header.o",
        input=f'#include "{ROOT}/runtime/include/widen.h"\n',
    )


def add_kernel(folder, system, processor):
    lists = f"""
        include("{ROOT}/cmake/add_kernel.cmake")
        add_executable(Widen::gen IMPORTED)
        set_target_properties(Widen::gen PROPERTIES IMPORTED_LOCATION "{WIDEN_GEN}")
        set(CMAKE_SYSTEM_NAME {system})
        set(CMAKE_SYSTEM_PROCESSOR {processor})
        widen_add_kernel(half SPEC cast in=f32 out=f16)
        get_target_property(sources half SOURCES)
        message(STATUS "${{sources}}")
    """
    return configure(folder, lists)


@pytest.mark.parametrize(
    ("system", "processor", "start"),
    [
        ("Windows", "AMD64", b"\x64\x86"),
        ("Darwin", "arm64", b"\xcf\xfa\xed\xfe\x0c"),
        ("Android", "aarch64", b"\x7fELF"),
    ],
)
def test_add_kernel_follows_the_projects_system(tmp_path, system, processor, start):
    assert "widen/kernels/kernel_0.o" in run(*add_kernel(tmp_path, system, processor))
    (kernel,) = tmp_path.glob("build/**/kernel_0.o")
    assert kernel.read_bytes().startswith(start)


def test_add_kernel_refuses_a_system_that_it_cannot_serve(tmp_path):
    assert "no kernels for FreeBSD" in refusal(*add_kernel(tmp_path, "FreeBSD", "amd64"))
