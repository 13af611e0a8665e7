"""What the machine code of libwiden.a holds. Nothing here runs it, so every level is checked."""

import re

import pytest
from listing import disassemble, movable
from toolchain import ARCHIVE, FAMILY, run, tool

AVX2 = "generic64+avx2+fma+f16c+bmi+bmi2+lzcnt+movbe+popcnt"
AVX512 = AVX2 + "+avx512f+avx512cd+avx512bw+avx512dq+avx512vl"
VNNI = (
    AVX512 + "+avx512ifma+avx512vbmi+avx512_vbmi2+gfni+avx512_vnni+avx512_bitalg+avx512_vpopcntdq"
)
# What the dispatch test of each level guarantees, as the assembler spells it. The runtime has no
# level. It runs xgetbv only after CPUID allows it, and tzcnt and endbr64 work on any CPU.
INSTRUCTION_SETS = {
    "x86": {
        "": "generic64",
        "x86_avx2": AVX2,
        "x86_avx512": AVX512,
        "x86_avx512_vnni": VNNI,
        "x86_avx512_dot": VNNI + "+avx512_bf16",
    },
    "arm": {"": "armv8-a", "arm_neon": "armv8-a", "arm_neon_dot": "armv8.2-a+dotprod"},
}[FAMILY]
HARMLESS = re.compile(r"xgetbv|tzcnt|endbr64|.*\bnop")


@pytest.fixture(scope="module")
def functions():
    return disassemble(ARCHIVE)


@pytest.mark.parametrize("level", INSTRUCTION_SETS)
def test_no_instruction_is_above_the_level(functions, level, tmp_path):
    lines = {movable(line) for f in functions if f.level == level for line in f.lines.values()}
    assert lines
    source = "".join(f"{line}\n" for line in lines if not HARMLESS.match(line))
    run(tool("as"), f"-march={INSTRUCTION_SETS[level]}", "-o", tmp_path / "out.o", input=source)
