"""Built with MinGW, and run under Wine."""

import os
import re
import shutil

import pytest
from building import OUTPUT, build, generate, listing, zig_tools
from toolchain import HOST_FAMILY, ROOT, WIDEN_GEN, require, run

pytestmark = pytest.mark.skipif(HOST_FAMILY != "x86", reason="Wine runs only this CPU's programs")


@pytest.fixture(scope="module")
def mingw():
    tool = "x86_64-w64-mingw32-{}-posix".format
    compilers = {"C": tool("gcc"), "CXX": require(tool("g++"), "g++-mingw-w64-x86-64-posix")}
    return [
        option
        for language, compiler in compilers.items()
        for option in (
            f"-DCMAKE_{language}_COMPILER={compiler}",
            f"-DCMAKE_{language}_FLAGS=-Wall -Wextra -Werror",
        )
    ]


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("wine")
    variables = os.environ | {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all"}
    yield lambda program: run(require("wine", "wine"), program, env=variables, timeout=300)
    if shutil.which("wineserver"):
        run("wineserver", "--wait", env=variables)
    shutil.rmtree(prefix)


def test_the_checksums(tmp_path, mingw, wine):
    generate(tmp_path, "windows")
    assert wine(build(tmp_path, "Windows", *mingw) / "app.exe") == OUTPUT


def test_clang_gives_them_too(tmp_path, wine):
    generate(tmp_path, "windows")
    tools = zig_tools(tmp_path, "x86_64-windows-gnu")
    assert wine(build(tmp_path, "Windows", *tools) / "app.exe") == OUTPUT


def test_a_program_links_for_arm_and_leaves_x18_alone(tmp_path):
    generate(tmp_path, "windows", "arm-neon")
    program = build(tmp_path, "Windows", *zig_tools(tmp_path, "aarch64-windows-gnu")) / "app.exe"
    assert b"PE\0\0\x64\xaa" in program.read_bytes()[:1024]
    assert not re.search(r"\b[xw]18\b", listing(tmp_path))


def test_the_calling_rules(tmp_path, mingw, wine):
    fixed = "gemm a=f32 b=f32 m=64 n=64 k=64 a-layout=mk b-layout=kn"
    kernels = [f"--kernel=tiny: {fixed}", "--kernel=deep: reduce op=sum in=f32"]
    flags = ["--bare", "--os", "windows", "--target", "x86-avx2", "--name", "rules"]
    run(WIDEN_GEN, "gen", *kernels, *flags, "-o", tmp_path / "rules")
    objects = sorted(tmp_path.glob("rules/widen/kernels/*.o"))
    assert any(b"__chkstk" in path.read_bytes() for path in objects)
    built = build(tmp_path, "Windows", *mingw, source="windows_rules.c", libraries=["rules"])
    assert wine(built / "app.exe") == "kept, 128\n"


def test_the_gpu_targets_link_and_load_their_drivers(tmp_path, mingw, wine):
    libraries = {name: [f"{name}: cast in=f32 out=f16"] for name in ("first", "second")}
    generate(tmp_path, "windows", "cuda,vulkan", libraries)
    (tmp_path / "sdk").mkdir()
    for folder in "vulkan", "vk_video":
        (tmp_path / "sdk" / folder).symlink_to(f"/usr/include/{folder}")
    sdk = f"-DVulkan_INCLUDE_DIR={tmp_path / 'sdk'}"
    built = build(tmp_path, "Windows", *mingw, sdk, source="drivers.c", libraries=libraries)
    cuda, vulkan = wine(built / "app.exe").splitlines()
    assert "nvcuda.dll cannot be loaded" in cuda
    assert re.search("^3c00$|a Vulkan driver|a Vulkan 1.2 device", vulkan)


@pytest.mark.parametrize("language", ["c -std=c99", "c++ -std=c++11"])
def test_the_header_compiles(language):
    compiler = require("x86_64-w64-mingw32-g++-posix", "g++-mingw-w64-x86-64-posix")
    flags = ["-fsyntax-only", "-pedantic", "-Wall", "-Wextra", "-Werror", "-x", *language.split()]
    run(compiler, *flags, ROOT / "runtime/include/widen.h")
