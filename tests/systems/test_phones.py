"""Android and iOS, whose own toolchains are not to be had here."""

import re

import pytest
from building import LOWEST, OUTPUT, ZIG, build, generate, listing, llvm_objdump, zig_tools
from toolchain import HOST_FAMILY, require, run

AS_ANDROID = "-D__ANDROID__ -D'pthread_gettid_np(thread)=0'"
EMULATOR = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]


@pytest.mark.parametrize(
    ("system", "form"), [("android", "elf64-littleaarch64"), ("ios", "mach-o arm64")]
)
def test_the_objects_have_the_systems_format_and_leave_x18_alone(tmp_path, system, form):
    generate(tmp_path, system, "arm")
    code = listing(tmp_path)
    assert set(re.findall("file format (.*)", code)) == {form}
    assert "sdot" in code
    assert re.search(r"\bx17\b", code)
    assert not re.search(r"\b[xw]18\b", code)


def test_androids_folder_gives_the_checksums_with_glibc_in_the_place_of_bionic(tmp_path):
    generate(tmp_path, "android", "arm")
    compiler = require("aarch64-linux-gnu-g++", "g++-aarch64-linux-gnu")
    tools = [f"-DCMAKE_C_COMPILER={compiler[:-3]}gcc", f"-DCMAKE_CXX_COMPILER={compiler}"]
    flags = f"{AS_ANDROID} -ffixed-x18 -ffast-math -Wall -Werror"
    built = build(tmp_path, "Linux", *tools, f"-DCMAKE_CXX_FLAGS={flags}")
    assert run(*EMULATOR, built / "app") == OUTPUT


def test_androids_folder_for_vulkan_runs_with_glibc_too(tmp_path):
    libraries = {name: [f"{name}: cast in=f32 out=f16"] for name in ("first", "second")}
    generate(tmp_path, "android", f"{LOWEST[HOST_FAMILY]},vulkan", libraries)
    flags = f"-DCMAKE_CXX_FLAGS={AS_ANDROID}"
    built = build(tmp_path, "Linux", flags, source="drivers.c", libraries=libraries)
    assert run(built / "app").splitlines()[1] == "3c00"


def test_the_runtime_compiles_for_ios(tmp_path):
    libraries = {
        "all_of_it": ["a: gemm a=f32 b=f32", "b: cast in=f32 out=f16", "c: softmax in=f32"]
    }
    libraries["all_of_it"] += ["d: reduce op=sum in=f32", "e: attention q=f32"]
    generate(tmp_path, "ios", "reference", libraries)
    # zig has only the headers of macOS, and nothing to link with.
    only_the_library = "set_target_properties(app PROPERTIES EXCLUDE_FROM_ALL ON)"
    tools = zig_tools(
        tmp_path, "aarch64-ios.17.0", "-idirafter", ZIG / "lib/libc/include/any-darwin-any"
    )
    tools.append("-DCMAKE_C_COMPILER_FORCED=ON")
    built = build(tmp_path, "Darwin", *tools, libraries=libraries, more=only_the_library)
    headers = run(
        llvm_objdump(), "--macho", "--private-headers", built / "all_of_it/liball_of_it.a"
    )
    assert set(re.findall(r"platform (\w+)", headers)) == {"ios"}
