import re

import pytest
from harness import widen


@pytest.mark.parametrize(
    ("spec", "facts"),
    [
        ("gemm a=f16 b=f16", ["f32, because an operand is a float", "block of 256", "1.6e-05"]),
        ("gemm a=u8 b=i8", ["Largest K    65793;"]),
        ("gemm a=u8 b=i8 b-zero", ["Largest K    33025, whatever"]),
        ("gemm --a i8 --b i8 --acc i64", ["i64, as asked", "the default is i32"]),
        ("reduce op=prod in=bf16 out=bf16", ["r = n - 1", "round once to bf16"]),
        ("reduce op=argmax in=f32", ["the first NaN"]),
        ("cast in=f16 out=f32", ["Conversion   exact"]),
        ("gemm a=f32 b=q4_k quantize-a", ["max |a| / 127", "sum(q), offset", "step / 2"]),
        ("gemm a=f32 b=q4_k", ["because B is a block format", "block of 256"]),
        ("cast in=q4_1 out=f16", ["code + offset, rounded once", "round once to f16"]),
        ("cast in=f32 out=q8_0", ["each group of 32"]),
    ],
)
def test_explain_states_the_arithmetic(spec, facts):
    text = widen(f"explain {spec} --target reference").stdout
    assert [fact for fact in facts if fact not in text] == []


def test_explain_warns_of_tensor_cores_where_they_may_run():
    for spec, warns in {"b=f16 order=any": True, "b=f16": False, "b=f32 order=any": False}.items():
        said = widen(f"explain gemm a=f16 {spec} --target reference").stdout
        assert ("tensor cores truncate" in said) == warns


def test_explain_lists_the_epilogue_in_the_contracts_order():
    text = widen("explain --target reference", "gemm scale bias=i32 a=i8 b=i8 out=i8").stdout
    steps = re.findall(r"\d\. (\w+ \w+ \w+)", text)
    assert steps == ["add the bias", "round to f32", "multiply by scale", "round once to"]


@pytest.mark.parametrize(
    ("target", "instruction", "count"),
    [
        ("x86-avx2", "vpmaddwd", 12),
        ("x86-avx512-dot", "vpdpbusd", 24),
        ("arm-neon-dot", "sdot", 24),
        ("arm-neon-i8mm", "smmla", 24),
    ],
)
def test_explain_shows_the_nest_and_the_inner_loop_of_any_target(target, instruction, count):
    text = widen(f"explain gemm a=u8 b=i8 --target {target} --variant in-place --asm").stdout
    nest, loop = text.split("Inner loop:")
    assert "produce block_sum" in nest
    assert loop.count(instruction) == count


@pytest.mark.parametrize(
    ("target", "instruction", "count"),
    [
        ("x86-avx2", "vpmaddubsw", 8),
        ("x86-avx512-vnni", "vpdpbusd", 8),
        ("arm-neon-dot", "sdot", 16),
    ],
)
def test_explain_shows_the_byte_products_of_a_block_format(target, instruction, count):
    text = widen(f"explain gemm a=f32 b=q4_0 quantize-a --target {target} --asm").stdout
    assert text.split("Inner loop:")[1].count(instruction) == count


@pytest.mark.parametrize(
    ("target", "instruction"),
    [("x86-avx2", "vpshufb"), ("x86-avx512", "vpshufb"), ("arm-neon", "tbl")],
)
def test_a_table_of_codes_is_looked_up_by_one_instruction(target, instruction):
    spec = "gemm a=f32 b=iq4_nl quantize-a"
    text = widen(f"explain {spec} --target {target} --variant blocks-row --asm").stdout
    assert instruction in text.split("Inner loop:")[1]


@pytest.mark.parametrize(
    ("command", "shape", "amount"),
    [
        ("gemm --a f32 --b f32 --m 9 --n 10 --k 11 --batch 2", "2 of 9 x 10 x 11", 2 * 2 * 990),
        ("reduce op=sum in=f16 --shape 30,40 --axis -1", "[30, 40] axis -1", 2 * 1200),
    ],
)
def test_bench_gives_a_rate_that_is_the_work_over_the_time(command, shape, amount):
    text = widen(f"bench {command} --target reference").stdout
    rate, milliseconds = re.search(re.escape(shape) + r": (\S+) G\S+, (\S+) ms", text).groups()
    assert float(rate) * float(milliseconds) * 1e6 == pytest.approx(amount, rel=0.01)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("explain", "name the kernel"),
        ("explain gemm a=f32 b=f32 --target x86 --variant wide", "it has k-blocked, short"),
        (
            "explain gemm a=i8 b=i8 a-zero b-zero a-scale=f32 b-scale=f32 c=f32 bias=f32 gate=f32"
            " --target vulkan",
            "vulkan takes no product with all seven optional tensors",
        ),
        ("gen cast --in q4_0 --out f32 --target vulkan --name c -o .", "takes no cast of a block"),
        ("bench gemm a=f32 b=f32 --shape 4,4", "--m, --n, --k"),
        ("bench gemm a=f32 b=f32 m=2000000000", "up to 2^30 elements"),
        ("bench reduce op=sum in=f32 --axis 2", "axis 2 does not exist"),
    ],
)
def test_a_wrong_request_names_its_cause(command, cause):
    assert cause in widen(command, status=2).stderr
