"""Generates the two libraries of checksums.c, and builds it as an app would."""

import os
import shlex
import sysconfig
from pathlib import Path

from toolchain import HOST_FAMILY, ROOT, WIDEN_GEN, require, run

HERE = Path(__file__).parent
CMAKE = os.environ.get("CMAKE", ROOT / ".deps/bin/cmake")
NINJA = os.environ.get("NINJA", ROOT / ".deps/bin/ninja")
ZIG = Path(sysconfig.get_path("purelib"), "ziglang")
LOWEST = {"x86": "x86-avx2", "arm": "arm-neon"}
LIBRARIES = {
    "products": [
        "dense: gemm a=f32 b=f32 m=48 n=256 k=512 a-layout=mk b-layout=kn",
        "quantized: gemm a=f32 b=q4_k quantize-a b-layout=packed",
    ],
    "layers": ["total: reduce op=sum in=f32", "attend: attention q=f32"],
}
# As on glibc. The two libraries share their threads, or there would be four.
CHECKSUMS = ["cd647197", "e18b9169", "cd642296", "21f9ba6b"]
OUTPUT = "".join(f"{each} {each} {each}\n" for each in CHECKSUMS) + "2 workers\n"


def generate(folder, system, targets=LOWEST[HOST_FAMILY], libraries=LIBRARIES):
    for name, kernels in libraries.items():
        flags = [f"--kernel={kernel}" for kernel in kernels]
        flags += ["--os", system, "--target", targets, "--name", name, "-o", folder / name]
        run(WIDEN_GEN, "gen", *flags)


def script(path, *command):
    """CMake wants each tool to be one program."""
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)
    return path


def zig_tools(folder, target, *flags):
    """The link is C's, since the runtime needs no C++ library, and zig's takes long to build."""
    zig = require(str(ZIG / "zig"), "the wheel ziglang")
    compiler = ["-target", target, "-g0", *flags]
    return [
        f"-DCMAKE_C_COMPILER={script(folder / 'cc', zig, 'cc', *compiler)}",
        f"-DCMAKE_CXX_COMPILER={script(folder / 'c++', zig, 'c++', *compiler)}",
        f"-DCMAKE_AR={script(folder / 'ar', zig, 'ar')}",
        f"-DCMAKE_RANLIB={script(folder / 'ranlib', zig, 'ranlib')}",
        # Or CMake would link a C++ program, to learn the compiler's name and libraries.
        "-DCMAKE_CXX_COMPILER_ID_FLAGS_ALWAYS=-c",
        "-DCMAKE_CXX_FLAGS=-c -Wall -Wextra -Werror",
        "-DCMAKE_CXX_COMPILER_FORCED=ON",
        # To ccache, these scripts would all be one compiler.
        "-DCMAKE_C_COMPILER_LAUNCHER=",
        "-DCMAKE_CXX_COMPILER_LAUNCHER=",
        "-DCMAKE_INSTALL_NAME_TOOL=unused",
    ]


def configure(folder, lists, *options):
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.20)\nproject(App C)\n{lists}"
    )
    generator = ["-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={NINJA}"]
    return [CMAKE, "-S", folder, "-B", folder / "build", *generator, *options]


def build(folder, system_name, *options, source="checksums.c", libraries=LIBRARIES, more=""):
    """Returns the build folder."""
    lists = "".join(f"add_subdirectory({name})\n" for name in libraries)
    lists += f'add_executable(app "{HERE / source}")\n'
    lists += f"target_link_libraries(app PRIVATE {' '.join(libraries)})\n{more}"
    run(*configure(folder, lists, f"-DCMAKE_SYSTEM_NAME={system_name}", *options))
    run(CMAKE, "--build", folder / "build")
    return folder / "build"


def llvm_objdump():
    return require("llvm-objdump", "llvm")


def listing(folder):
    """Of every kernel below the folder."""
    flags = ["-d", "--no-show-raw-insn", "--mattr=+dotprod,+fullfp16,+i8mm"]
    code = run(llvm_objdump(), *flags, *folder.glob("*/widen/kernels/*.o"))
    assert "<unknown>" not in code
    return code
