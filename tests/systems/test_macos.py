"""Nothing here can run a Mach-O program, so these only link one."""

import re
import struct

import pytest
from building import LIBRARIES, LOWEST, build, generate, listing, zig_tools

# Parsing these and optimizing would take most of the time. test_phones.py does both.
HEADERS = "<algorithm> <array> <atomic> <cmath> <cstdio> <cstring> <functional> <optional>"
QUICKLY = "".join(
    f"target_precompile_headers({name} PRIVATE {HEADERS})\n"
    f"target_compile_options({name} PRIVATE -Xclang -disable-llvm-passes)\n"
    for name in LIBRARIES
)


@pytest.mark.parametrize(
    ("family", "target", "cpu_type"),
    [("arm", "aarch64-macos.11.0", 0x100000C), ("x86", "x86_64-macos.12.0", 0x1000007)],
)
def test_two_libraries_link_into_a_program(tmp_path, family, target, cpu_type):
    generate(tmp_path, "macos", LOWEST[family])
    program = build(tmp_path, "Darwin", *zig_tools(tmp_path, target), more=QUICKLY) / "app"
    magic, cpu, _, kind = struct.unpack_from("<4I", program.read_bytes())
    assert (magic, cpu, kind) == (0xFEEDFACF, cpu_type, 2)
    assert b"libc++" not in program.read_bytes()
    code = listing(tmp_path)
    assert {"arm": "fmla", "x86": "vfmadd"}[family] in code
    assert not re.search(r"\b[xw]18\b", code)
