"""`run` and `check` on the block formats of GGUF files, with the gguf package as the judge."""

import re

import gguf
import numpy as np
import pytest
from gguf_files import FORMATS, TYPES, records, write_gguf
from harness import assert_same, random, refusal, require_vector_kernels, run, save, widen

WRITTEN = ["q8_0", "q4_0"]


def weights(name, shape):
    """Writes m.gguf:w, and returns its values."""
    data = records(name, shape)
    write_gguf("m.gguf", {"w": (name, data)})
    return gguf.dequantize(data, TYPES[name])


def assert_same_bits(got, want):
    assert_same(got.view("u4"), want.view("u4"))


def fma(x, y, z):
    """In f32. The product is exact in f64, and the sum is rounded to odd, so it rounds once."""
    product, z = x.astype("f8") * y.astype("f8"), z.astype("f8")
    total = product + z
    part = total - product
    error = (product - (total - part)) + (z - part)
    moves = (error != 0) & (total.view("i8") % 2 == 0)
    return np.where(moves, np.nextafter(total, np.copysign(np.inf, error)), total).astype("f4")


def factors(name, data):
    """Each group's c, s, o and u, from the package's values for altered records."""
    size = gguf.GGML_QUANT_SIZES[TYPES[name]][1]

    def values(*changes):
        altered = data.reshape(-1, size).copy()
        for place, value in changes:
            altered[:, place] = value
        return gguf.dequantize(altered, TYPES[name]).reshape(len(data), -1, 32)

    one, d, m = np.float16([1]).view("u1"), np.s_[0:2], np.s_[2:4]

    def half_at(at):
        halves = data.reshape(len(data), -1, size)[..., at : at + 2].copy().view("f2")
        return halves.astype("f4").repeat(8, 1)[..., 0]

    if name in ("q3_k", "q6_k"):
        return values((np.s_[-2:], one)), half_at(size - 2), None
    if name == "q2_k":
        d, m = np.s_[80:82], np.s_[82:]
        offset_factors = -values((d, 0), (m, one))
        return values((d, one), (m, 0)), half_at(80), -half_at(82), offset_factors
    # The bytes that make every scale 1, and those that make every code 1.
    unit, flat = {
        "q8_0": ([(d, one)], [(np.s_[2:], 1)]),
        "q4_0": ([(d, one)], [(np.s_[2:], 0x99)]),
        "q5_0": ([(d, one)], [(np.s_[2:6], 0xFF), (np.s_[6:], 0x11)]),
        "q4_1": ([(d, one)], [(np.s_[4:], 0x11)]),
        "q5_1": ([(d, one)], [(np.s_[4:8], 0), (np.s_[8:], 0x11)]),
        "q4_k": ([(d, one), (np.s_[4:16], 1)], [(np.s_[16:], 0x11)]),
        "q5_k": ([(d, one), (np.s_[4:16], 1)], [(np.s_[16:48], 0), (np.s_[48:], 0x11)]),
        "iq4_nl": ([(d, one)], [(np.s_[2:], 0x88)]),
        "iq4_xs": ([(d, one), (m, 0xAA), (np.s_[4:8], 0x11)], [(np.s_[8:], 0x88)]),
        "mxfp4": ([(0, 128)], [(np.s_[1:], 0x11)]),
    }[name]
    if name not in ("q4_1", "q5_1", "q4_k", "q5_k"):
        return values(*unit), values(*flat)[..., 0], None
    return values(*unit, (m, 0)), values(*flat, (m, 0))[..., 0], values((d, 0))[..., 0]


def quantized_product(a, codes, scales, offsets, offset_factors=1):
    offset_factors = np.broadcast_to(offset_factors, codes.shape).astype("i8")
    a = a.astype("f4").reshape(len(a), -1, 32)
    largest = abs(a).max(-1)
    with np.errstate(divide="ignore"):
        inverse = np.nan_to_num(127 / largest, posinf=0)
    q, step = np.rint(a * inverse[..., None]).astype("i8"), largest / 127
    total = np.zeros((len(a), len(codes)), "f4")
    for first in range(0, a.shape[1], 8):
        block = np.zeros_like(total)
        for g in range(first, min(first + 8, a.shape[1])):
            block = fma(q[:, g] @ codes[:, g].astype("i8").T, step[:, [g]] * scales[:, g], block)
            if offsets is not None:
                sums = (q[:, g] @ offset_factors[:, g].T).astype("f4")
                block = fma(step[:, [g]] * sums, offsets[:, g], block)
        total += block
    return total


@pytest.mark.parametrize("name", FORMATS)
def test_a_cast_has_the_packages_values(name):
    want = weights(name, (2, 3, 512))
    assert_same_bits(run("cast m.gguf:w --out f32"), want)
    assert_same(run("cast m.gguf:w --out f16"), want.astype("f2"))


@pytest.mark.parametrize("name", WRITTEN)
@pytest.mark.parametrize("order", "CF")
def test_a_cast_writes_the_packages_bytes(name, order):
    x = random((2, 5, 96)) * np.float32(10.0 ** np.arange(-6, 4, 2))[:, None]
    x[0, 0, :32], x[0, 1, :32], x[0, 1, :2] = 0, np.arange(32) - 15.5, (-127, 127)
    save(x=np.asarray(x, order=order))
    assert widen(f"run cast x.npy --out {name} --target reference -o y.gguf:y").stderr == ""
    (tensor,) = gguf.GGUFReader("y.gguf").tensors
    assert tensor.tensor_type == TYPES[name]
    assert_same(np.array(tensor.data), gguf.quantize(x, TYPES[name]))


@pytest.mark.parametrize("name", WRITTEN)
def test_a_block_result_is_printed_as_its_values(name):
    x = random((2, 64))
    save(x=x)
    title, text = widen(f"run cast x.npy --out {name} --target reference").stdout.split("\n", 1)
    assert title == f"{name} [2, 64]"
    want = gguf.dequantize(gguf.quantize(x, TYPES[name]), TYPES[name])
    assert_same(np.float32(re.findall(r"[-+.e\d]+", text)), want.ravel())


@pytest.mark.parametrize(("name", "limit"), [("q8_0", 65520 * 127), ("q4_0", 65520 * 8)])
@pytest.mark.parametrize("order", "CF")
def test_a_value_whose_scale_overflows_is_refused(name, limit, order):
    x, line = np.ones((3, 64), "f4", order), f"run cast x.npy --out {name} -o y.gguf"
    for value in limit, -np.inf:
        x[1, 37] = value
        save(x=x, a=x[0])
        assert f"{value} is too large for {name}" in refusal(line)
        assert "too large" in refusal(f"run gemm a.npy x.npy --trans-b --b {name}")
    x[1, 37], x[2, 40] = np.nextafter(np.float32(limit), np.float32(0)), np.nan
    save(x=x)
    assert f"1 of 192 values made their groups NaN in {name}" in widen(line).stderr
    assert np.isfinite(run("cast y.gguf --out f32")[:2]).all()


def test_weights_out_of_range_are_counted():
    negative = np.count_nonzero(weights("q4_k", (2, 512)) < -0.5)
    warning = widen("run cast m.gguf:w --out u8 --target reference").stderr
    assert f": {negative} of 1024 values saturated" in warning


@pytest.mark.parametrize("name", FORMATS)
def test_a_product_has_the_bits_of_a_cast_and_an_f32_product(name):
    save(a=random((3, 768)), w=weights(name, (5, 768)))
    want = run("gemm a.npy w.npy --trans-b")
    assert_same_bits(run("gemm a.npy m.gguf:w --trans-b"), want)
    assert_same_bits(run("gemm a.npy m.gguf:w --trans-b --b f32"), want)


@pytest.mark.parametrize("name", FORMATS)
def test_quantize_a_has_the_bits_of_its_definition(name):
    shape = (5, 768 if name.endswith(("_k", "_xs")) else 608)
    weights(name, shape)
    a = random((3, shape[1]))
    a[1, 32:64] = 0
    want = quantized_product(a, *factors(name, records(name, shape)))
    assert_same_bits(run("gemm a.npy m.gguf:w --trans-b --quantize-a", a=a), want)


def test_the_tuned_level_has_the_same_bits():
    require_vector_kernels()
    save(a=random((9, 608)), w=weights("q4_0", (21, 608)))
    for command in "cast m.gguf:w --out f32", "gemm a.npy m.gguf:w --trans-b --quantize-a":
        assert_same_bits(run(command, "host"), run(command))


@pytest.mark.parametrize("shape", [(64,), (1, 64), (2, 5, 64)])
@pytest.mark.parametrize("a_shape", [(64,), (3, 64)])
def test_vectors_and_batches(shape, a_shape):
    save(a=random(a_shape), w=weights("q4_0", shape))
    want = run("gemm a.npy w.npy --trans-b")
    assert_same(run("gemm a.npy m.gguf:w" + " --trans-b" * (len(shape) > 1)), want)


@pytest.mark.parametrize("name", WRITTEN)
def test_a_flag_quantizes_b_along_k(name):
    w = random((32, 64))
    rounded = gguf.dequantize(gguf.quantize(w, TYPES[name]), TYPES[name])
    save(a=random((3, 64)), nk=w, kn=w.T.copy(), k=w[7], rounded=rounded)
    want = run("gemm a.npy rounded.npy --trans-b")
    assert_same_bits(run(f"gemm a.npy nk.npy --trans-b --b {name}"), want)
    assert_same_bits(run(f"gemm a.npy kn.npy --b {name}"), want)
    assert_same_bits(run(f"gemm a.npy k.npy --b {name}"), want[:, 7])


def test_a_flag_converts_a_block_tensor_for_any_role():
    save(w=weights("q5_1", (32, 32)))
    for command in (
        "gemm {0} {0} --a f32 --b f32 --c {0} --c-type f32",
        "reduce {} --op sum --in f32",
    ):
        assert_same(run(command.format("m.gguf:w")), run(command.format("w.npy")))


@pytest.mark.parametrize("flag", ["", "--quantize-a"])
def test_check_judges_a_block_product(flag):
    weights("q4_k", (5, 512))
    product = f"gemm a.npy m.gguf:w --trans-b {flag}"
    got = run(product, a=random((3, 512)))
    save(right=got, wrong=got + np.float32(got == got[1, 2]) * abs(got).max())
    widen(f"check {product} --got right.npy")
    widen(f"check {product} --got wrong.npy", status=1)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run gemm a.npy m.gguf:w", "stored as [..., N, K]; add --trans-b"),
        ("run gemm m.gguf:w a.npy", "cannot be a GEMM's A; convert it with --a"),
        ("run gemm a.npy a.npy --c m.gguf:w", "convert it with --c-type"),
        ("run gemm a.npy a.npy --bias m.gguf:w", "convert it with --bias-type"),
        ("run gemm a.npy a.npy --b-scale m.gguf:w", "convert it with --b-scale-type"),
        ("run gemm q.npy q.npy --b-zero m.gguf:w", "cannot be a zero point; convert it"),
        ("run gemm q.npy m.gguf:w --trans-b", "multiplied by f32, f16 or bf16"),
        ("run gemm a.npy a.npy --quantize-a", "not a block format"),
        ("run gemm a.npy a.npy --b q4_k", "no cast writes q4_k"),
        ("run gemm a.npy a.npy --out q4_0", "out is q4_0"),
        ("run gemm odd.npy odd.npy --trans-b --b q8_0", "odd.npy: shape [2, 48] cannot be q8_0"),
        ("run gemm a.npy raw.npy --b q8_0", "cannot be q8_0; name their type with --b bf16"),
        ("run reduce m.gguf:w --op sum", "convert it with --in"),
        ("run cast odd.npy --out q4_0", "last axis must be a multiple of 32"),
        ("run cast m.gguf:w --out q8_0", "cast to f32 between them"),
        ("check gemm a.npy a.npy --out f32 --got m.gguf:w", "cannot be a result; convert it"),
    ],
)
def test_a_block_format_in_the_wrong_place_is_refused(command, cause):
    weights("q4_0", (32, 32))
    save(a=random((32, 32)), q=random((32, 32), "i8"), odd=random((2, 48)), raw=random(32, "bf16"))
    assert cause in refusal(f"{command} --target reference")
