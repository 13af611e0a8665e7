"""What the machine code of libwiden.a holds. Nothing here runs it, so any CPU will do."""

import re

import pytest
from listing import disassemble, movable
from toolchain import ARCHIVE, FAMILY, HOST_FAMILY, NATIVE, ROOT, run, tool

AVX2 = "generic64+avx2+fma+f16c+bmi+bmi2+lzcnt+movbe+popcnt"
AVX512 = AVX2 + "+avx512f+avx512cd+avx512bw+avx512dq+avx512vl"
VNNI = (
    AVX512 + "+avx512ifma+avx512vbmi+avx512_vbmi2+gfni+avx512_vnni+avx512_bitalg+avx512_vpopcntdq"
)
# What each target's dispatch test guarantees, as the assembler spells it. The runtime is for any
# CPU. It runs xgetbv only after CPUID allows it, and tzcnt and endbr64 work everywhere.
INSTRUCTION_SETS = {
    "x86": {
        "": "generic64",
        "x86_avx2": AVX2,
        "x86_avx512": AVX512,
        "x86_avx512_vnni": VNNI,
        "x86_avx512_dot": VNNI + "+avx512_bf16",
    },
    "arm": {
        "": "armv8-a",
        "arm_neon": "armv8-a",
        "arm_neon_dot": "armv8.2-a+dotprod+fp16",
        "arm_neon_i8mm": "armv8.2-a+dotprod+fp16+i8mm",
    },
}[FAMILY]
# The tiles that do touch the stack, and in how many instructions at most.
KNOWN_SPILLS = {
    # The constants that decode e4m3 do not fit beside the tile.
    r"_b_e4m3_.*_x86_.*(in_place|streamed)": 9,
    r"_b_i8_.*_x86_avx512_streamed": 2,  # two addresses are loaded again
    r"_b_zero_.*arm_neon_i8mm": 4,  # the tile leaves one register
    r"_arm_neon_i8mm_blocks": 4,  # beside 64 multiplies
    r"_scale_.*_arm_neon_i8mm_short": 2,  # one of the 24 sums
    r"_b_q2_k_.*_arm_neon_dot_blocks": 1,
}
LOWEST = list(INSTRUCTION_SETS)[1]
IS_PARTIAL = NATIVE and FAMILY == HOST_FAMILY
THIN = ("few_rows", "few_rows_transposed", "one_row_transposed")
HARMLESS = re.compile(r"xgetbv|tzcnt|endbr64|.*\bnop")


@pytest.fixture(scope="module")
def functions():
    return disassemble(ARCHIVE)


@pytest.mark.parametrize("level", INSTRUCTION_SETS)
def test_no_instruction_is_above_the_level(functions, level, tmp_path):
    lines = {movable(line) for f in functions if f.level == level for line in f.lines.values()}
    if not lines and IS_PARTIAL and level not in ("", LOWEST):
        pytest.skip("left to `make test-all`")
    assert lines
    source = "".join(f"{line}\n" for line in lines if not HARMLESS.match(line))
    run(tool("as"), f"-march={INSTRUCTION_SETS[level]}", "-o", tmp_path / "out.o", input=source)


def kernels(functions, kind):
    found = [f for f in functions if f.spec.startswith(kind) and not f.variant.endswith("argv")]
    assert found
    return found


def multiply_of(function):
    """The instruction that the tile of a GEMM should be made of, with its operands."""
    a, b = re.match(r"gemm_a_([^_]+)_b_([^_]+)", function.spec).groups()
    integers, f64 = a[0] in "iu" and b[0] in "iu", "f64" in (a, b)
    if function.level == "arm_neon_i8mm":
        return r"smmla .*"
    if FAMILY == "arm":
        wide = f64 or "i64" in function.spec
        dot = "sdot" if function.level == "arm_neon_dot" else "smlal2?"
        return rf"{dot if integers else 'fmla'} v\d+\.{'2d' if wide else '4s'}, .*\[\d\]"
    if integers:
        name = "vpdpbusd" if function.level == "x86_avx512_vnni" else "vpmaddwd"
    elif function.level == "x86_avx512_dot" and function.variant not in ("exact", "long", *THIN):
        name = "vdpbf16ps"
    else:
        name = r"vfmadd\d+pd" if f64 else r"vfmadd\d+ps"
    return rf"{name} .*%{'y' if function.level == 'x86_avx2' else 'z'}mm\d+"


def count(pattern, lines):
    return sum(re.fullmatch(pattern, line) is not None for line in lines)


def known_spills(function):
    return sum(most for name, most in KNOWN_SPILLS.items() if re.search(name, function.name))


def tiles(functions):
    """Each tiled GEMM of free shape, with the multiplies and each loop of its largest tile."""
    for function in kernels(functions, "gemm"):
        if function.variant not in ("dot_form", "scan", "long", "totals", *THIN) and not re.search(
            r"_[mn]_\d|quantize_a", function.spec
        ):
            multiply = multiply_of(function)
            loops = [(count(multiply, loop), loop) for loop in function.inner_loops()]
            most = max(loops)[0]
            yield from ((function, most, loop) for found, loop in loops if found == most)


def test_every_tile_fills_the_registers_with_the_intended_instruction_and_spills_none(functions):
    store_or_stack = r".*%rsp.*|vmov.*\)|call.*" if FAMILY == "x86" else r".*\[sp.*|st.*|bl .*"
    for function, multiplies, loop in tiles(functions):
        where = "\n".join([function.name, *loop])
        decodes = re.search(
            r"_b_(e4m3|tf32|q8_0)_.*_arm_|_b_(f16|e5m2)_.*_arm_neon_(?!dot)", function.name
        )
        assert multiplies >= (12 if function.level == "x86_avx2" else 16 if decodes else 24), where
        allowed = known_spills(function)
        # A prefetch takes a register, so its stride or the loop's end may be read from the stack.
        scalars = count(r"add \S+\(%rsp\),%r\w+|cmp %r\w+,\S+\(%rsp\)", loop)
        allowed += min(count(r"prefetch.*", loop), scalars, 1)
        assert count(store_or_stack, loop) <= allowed, where
        assert count(r"v?p(insr|extr|gather).*|vgather.*|ld1 .*\]\[.*", loop) == 0, where


@pytest.mark.skipif(FAMILY != "x86", reason="ARM has no such variant")
def test_each_height_of_the_streamed_variant_keeps_its_sums_in_registers(functions):
    streamed = [f for f in kernels(functions, "gemm") if f.variant == "streamed"]
    assert streamed
    for function in streamed:
        # With AVX-512, one row is one panel of four vectors, and nothing is prefetched.
        avx2 = function.level == "x86_avx2"
        multiply = multiply_of(function)
        loops = [x for x in function.inner_loops() if count(multiply, x) >= (8 if avx2 else 4)]
        # The two tallest have a second loop for large weights.
        assert len(loops) == (6 if avx2 and "_b_e4m3_" not in function.name else 4), function.name
        for loop in loops:
            where = "\n".join([function.name, *loop])
            assert (count(r"prefetch.*", loop) > 0) == avx2, where
            assert count(r"vmov.*\)", loop) == 0 or "_b_e4m3_" in function.name, where


@pytest.mark.skipif(FAMILY != "x86", reason="ARM does not prefetch by the size of the weights")
def test_weights_in_place_have_a_tile_that_prefetches_and_one_that_does_not(functions):
    prefetches = {}
    for function, _, loop in tiles(functions):
        if function.variant == "in_place_k_blocked":
            prefetches.setdefault(function.name, set()).add(count(r"prefetch.*", loop) > 0)
    assert prefetches
    assert [name for name, found in prefetches.items() if found != {False, True}] == []


@pytest.mark.skipif(FAMILY != "x86", reason="the loop is AVX2's")
def test_a_load_of_two_cache_lines_prefetches_both(functions):
    name = "widen_reduce_op_sumsq_in_i8_out_i64_x86_avx2_along"
    loops = next(f for f in functions if f.name == name).inner_loops()
    loop = max(loops, key=lambda lines: count(r"vpmaddwd.*", lines))
    # Each multiply takes 16 bytes of the input.
    assert count(r"prefetch.*", loop) * 64 == count(r"vpmaddwd.*", loop) * 16 > 0


def test_the_few_rows_variants_keep_their_sums_in_registers(functions):
    thin = [f for f in kernels(functions, "gemm") if f.variant in THIN and "_k_" not in f.spec]
    assert thin
    for function in thin:
        # ARM takes A by lane only if LLVM sees fit.
        multiply = multiply_of(function).replace(r"\[\d\]", "")
        multiplies, loop = max((count(multiply, loop), loop) for loop in function.inner_loops())
        where = "\n".join([function.name, *loop])
        assert multiplies in (8, 16), where
        assert count(r"vmov.*\)" if FAMILY == "x86" else r"st.*", loop) == 0, where


def test_a_long_sum_takes_a_run_of_whole_vectors_in_a_register(functions):
    long = [f for f in kernels(functions, "gemm") if f.variant == "long" and "_n_" not in f.spec]
    assert long
    for function in long:
        multiply = multiply_of(function).replace(r"\[\d\]", "")
        multiplies, loop = max((count(multiply, loop), loop) for loop in function.inner_loops())
        stores = count(r"vmov.*\)" if FAMILY == "x86" else r"st.*", loop)
        assert multiplies == 16 * stores > 0, "\n".join([function.name, *loop])


def test_block_formats_multiply_whole_vectors_of_bytes_and_their_tiles_spill_none(functions):
    multiplies = {
        "x86_avx2": r"vpmadd(ubsw|wd) .*%ymm\d+",
        "x86_avx512": r"vpmadd(ubsw|wd) .*%zmm\d+",
        "x86_avx512_vnni": r"vpdpbusd .*%zmm\d+",
        "arm_neon": r"sm(ul|la)l2? v\d+\.8h, .*",
        "arm_neon_dot": r"sdot .*",
        "arm_neon_i8mm": r"(sdot|smmla) .*",
    }
    products = [f for f in kernels(functions, "gemm") if f.variant.startswith("blocks")]
    levels = [level for level in multiplies if any(f.level == level for f in functions)]
    # The best instruction set shares some other kernels with those between.
    assert {f.level for f in products} == set([levels[0], levels[-1]] if IS_PARTIAL else levels)
    for function in products:
        loops = [(count(multiplies[function.level], x), x) for x in function.inner_loops()]
        most, loop = max(loops)
        where = "\n".join([function.name, *loop])
        # Four groups share a word of those, and one vector holds the panel.
        interleaves = re.search("_q[23]_k_.*_avx512.*_row", function.name)
        assert most >= (4 if interleaves else 8 if FAMILY == "x86" else 16), where
        assert count(r"v?p(insr|gather).*|vgather.*|call.*|bl .*", loop) == 0, where
        if "row" not in function.variant:
            # That loop takes a whole group, and so stores the 16 vectors of the block's sums.
            stores = r"st.*\[sp.*" if function.level == "arm_neon_i8mm" else r"vmov.*\)|st.*"
            assert count(stores, loop) <= known_spills(function), where


def test_attentions_tiles_spill_none_and_exp_takes_whole_vectors(functions):
    for function in kernels(functions, "attention") + kernels(functions, "softmax"):
        if function.variant == "biases":
            continue
        vector = {"x86_avx2": r".*%ymm\d+", "x86_avx512": r".*%zmm\d+"}.get(
            function.level, r".*4s.*"
        )
        has_tile = function.variant.endswith(("scores", "sums"))
        name = r"(vfmadd\d+ps|fmla) " if has_tile else r"(vmulps|fmul) "
        most, loop = max((count(name + vector, each), each) for each in function.inner_loops())
        where = "\n".join([function.name, *loop])
        least = 8 if function.variant.startswith(("few", "two")) else 12 if has_tile else 10
        assert most >= (1 if function.variant == "quotients" else least), where
        assert not has_tile or count(r"vmov.*\)|st.*", loop) == 0, where


def test_no_gemm_or_cast_falls_back_to_scalar_code(functions):
    scalar = {
        "x86": r"vfn?m(add|sub)\d+s[sd] .*|vcvtt?s[sd]2\w+ .*|vrounds[sd] .*",
        "arm": r"fn?m(add|sub) .*|fcvt\w* [hsdwx]\d.*|frint\w [sd]\d.*",
    }[FAMILY]
    for function in kernels(functions, "gemm") + kernels(functions, "cast"):
        assert function.calls <= {"memcpy", "memset"}, function.name
        # A record has one scale.
        scales = (
            r"fcvt (s\d+, h|h\d+, s)\d+" if re.match(r"cast_.*_q\d_", f"{function.spec}_") else ""
        )
        lines = function.lines.values()
        assert count(scalar, lines) == count(scales, lines), function.name


@pytest.mark.skipif(FAMILY != "arm", reason="x86 is timed on hardware")
def test_the_neoverse_n1_model_puts_the_f32_and_i8_tiles_near_the_peak(functions):
    mca = ROOT / ".deps/llvm/bin/llvm-mca"
    if not mca.exists():
        pytest.skip("needs llvm-mca 21, which scripts/setup fetches if it finds micromamba")
    iterations, multiplies_per_cycle = 1000, 2
    modelled = 0
    for function, multiplies, loop in tiles(functions):
        if not re.search(r"_a_f32_b_f32_|_b_i8_.*_arm_neon_dot_", function.name):
            continue
        options = ["-mtriple=aarch64", "-mcpu=neoverse-n1", f"-iterations={iterations}"]
        report = run(mca, *options, input="\n".join(loop))
        cycles = int(re.search(r"Total Cycles: +(\d+)", report)[1]) / iterations
        share = multiplies / multiplies_per_cycle / cycles
        print(f"{share:.1%} of the peak: {function.name}")
        assert share >= 0.85, function.name
        modelled += 1
    assert modelled >= 8
