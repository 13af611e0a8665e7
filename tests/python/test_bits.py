"""Each function beside `widen run`, which gives the same values to the C interface's reference."""

import doctest
import functools
import importlib
import pickle
import pkgutil

import numpy as np
import pytest
import widen
from gguf_files import FORMATS, records, write_gguf
from harness import DTYPES, random, refusal, run, save
from harness import widen as command

REDUCTIONS = ["sum", "prod", "mean", "sumsq", "min", "max", "argmin", "argmax", "cumsum"]


def assert_bits(got, want):
    assert (got.shape, got.itemsize) == (want.shape, want.itemsize)
    assert got.tobytes() == want.tobytes()


@pytest.mark.parametrize("kind", ["f64", "f32", "f16", "bf16", "e4m3", "i8"])
def test_matmul_packed_or_not(kind):
    a, b = random((2, 9, 300), kind), random((300, 37), kind)
    want = run(f"gemm a.npy b.npy --a {kind} --b {kind}", a=a, b=b)
    assert_bits(widen.matmul(a, b), want)
    assert_bits(widen.matmul(a[0], b), want[0])
    assert_bits(widen.matmul(a, pickle.loads(pickle.dumps(widen.pack(b))), threads=3), want)


def test_the_epilogue_of_floats():
    names = {"a": (9, 70), "b": (70, 5), "c": (9, 5), "gate": (9, 1), "bias": (5,)}
    given = {name: random(shape) for name, shape in names.items()}
    flags = "--c c.npy --gate gate.npy --bias bias.npy --alpha 0.3 --beta 2 --activation silu"
    want = run(f"gemm a.npy b.npy {flags} --clamp=-0.1,1 --out f16", **given)
    options = {"alpha": 0.3, "beta": 2, "activation": "silu", "clamp": (-0.1, 1)}
    # No kernel of the catalogue has these steps, so one is compiled.
    assert_bits(widen.matmul(**given, **options, out_dtype=np.float16), want)


@pytest.mark.parametrize("name", ["silu", "gelu", "gelu-tanh", "tanh", "sigmoid", "exp"])
def test_an_activation(name):
    x, gate = random((3, 70)), random(70, seed=2)
    options = {"approximate": "tanh"} if name == "gelu-tanh" else {}
    function = functools.partial(getattr(widen, name.split("-")[0]), **options)
    want = run(f"cast x.npy --activation {name} --gate gate.npy", x=x, gate=gate)
    assert_bits(function(x, gate=gate), want)
    assert_bits(function(np.float64(x.T)).T * gate, want)
    assert function(-1e300) == (-1 if name == "tanh" else 0)
    if name.endswith(("lu", "-tanh")):
        assert_bits(widen.matmul(np.eye(3, dtype="f4"), x, activation=name) * gate, want)
    assert_bits(function(x, gate=gate, out=x), want)


def test_the_epilogue_of_bytes():
    given = {"a": random((9, 70), "u8"), "b": random((70, 5), "i8"), "b_scale": random(5)}
    flags = "--b-scale b_scale.npy --a-zero 131 --scale 0.001 --out-zero 7 --activation relu"
    want = run(f"gemm a.npy b.npy {flags} --out u8", **given)
    options = {"a_zero": 131, "scale": 0.001, "out_zero": 7, "activation": "relu"}
    assert_bits(widen.matmul(**given, **options, out_dtype="u8"), want)
    given |= {"a_scale": random((9, 1), seed=2), "b_zero": random((1, 5), "i8")}
    flags = "--a-scale a_scale.npy --b-scale b_scale.npy --b-zero b_zero.npy --out f32"
    assert_bits(
        widen.matmul(**given, target="reference"), run(f"gemm a.npy b.npy {flags}", **given)
    )


def test_batch_reduce_and_a_wider_accumulator():
    a, b = random((3, 4, 50)), random((3, 50, 6))
    want = run("gemm a.npy b.npy --batch-reduce --acc f64", a=a, b=b)
    assert_bits(widen.matmul(a, b, batch_reduce=True, accumulator="f64", target="reference"), want)


def test_weights_are_packed_again_for_another_layout():
    a, b = random((3, 50)), random((50, 40), "i8")
    packed = widen.pack(b)
    assert_bits(widen.matmul(a, packed), run("gemm a.npy b.npy", a=a, b=b))


@pytest.mark.parametrize("name", FORMATS)
def test_block_formats_from_a_file(name):
    write_gguf("m.gguf", {"w": (name, records(name, (19, 512)))})
    w, x = widen.load("m.gguf")["w"], random((3, 512))
    where = {"target": None if name == "q4_k" else "reference"}
    assert (w.dtype, w.shape, w.T.shape) == (name, (19, 512), (512, 19))
    decoded = run("cast m.gguf:w --out f32")
    assert_bits(widen.cast(w, np.float32, **where), decoded)
    assert_bits(widen.cast(w[[4, 2]], "f32", **where), decoded[[4, 2]])
    want = run("gemm x.npy m.gguf:w --trans-b --quantize-a", x=x)
    assert_bits(widen.matmul(x, w.T, quantize_a=True, **where), want)
    assert_bits(widen.matmul(x, w[5], quantize_a=True, **where), want[:, 5].copy())
    assert_bits(widen.matmul(x, widen.pack(w.T, **where), quantize_a=True, **where), want)
    assert_bits(widen.matmul(x, w.T, target="reference"), widen.matmul(x, decoded.T))
    with pytest.raises(ValueError, match="must lie along K; pass b.T"):
        widen.matmul(x[:, :19], w)


@pytest.mark.parametrize("op", REDUCTIONS)
def test_reductions(op):
    x = random((5, 300, 3), "bf16")
    for axis in 1, -1:
        want = run(f"reduce x.npy --op {op} --in bf16 --axis {axis}", x=x)
        assert_bits(getattr(widen, op)(x, axis), want)


@pytest.mark.parametrize("kind", [*DTYPES, "tf32"])
def test_cast(kind):
    x = random((7, 64)) * 200
    assert_bits(widen.cast(x, kind, target="reference"), run(f"cast x.npy --out {kind}", x=x))


def test_cast_to_a_block_format():
    x = random((7, 64))
    np.save("x.npy", x)
    command("run cast x.npy --out q4_0 -o m.gguf:w")
    assert_bits(widen.cast(x, "q4_0").records, widen.load("m.gguf")["w"].records)


def test_softmax_and_norms():
    x, weight, bias = random((7, 300)), random(300), random(300, seed=2)
    assert_bits(widen.softmax(x), run("softmax x.npy", x=x))
    assert_bits(widen.softmax(x.T, 0).T.copy(), widen.softmax(x))
    for op, norm in ("rms", widen.rms_norm), ("layer", widen.layer_norm):
        flags = f"--op {op} --weight w.npy --bias b.npy --eps 0.01"
        assert_bits(norm(x, weight, bias, eps=0.01), run(f"norm x.npy {flags}", w=weight, b=bias))
        assert_bits(norm(x), run(f"norm x.npy --op {op}"))


def test_attention():
    q, k, v = random((2, 4, 3, 16)), random((2, 2, 9, 16), "f16"), random((2, 2, 9, 8), "f16")
    seen, lengths = random((3, 9)) < 1, np.array([9, 5])
    mask = np.where(seen, 0, -np.inf).astype("f4")
    flags = "--causal --scale 0.3 --mask m.npy --key-lengths n.npy"
    want = run(f"attention q.npy k.npy v.npy {flags}", q=q, k=k, v=v, m=mask, n=lengths)
    for each in mask, seen:
        got = widen.attention(q, k, v, causal=True, scale=0.3, mask=each, key_lengths=lengths)
        assert_bits(got, want)
    sinks = random(4)
    want = run("attention q.npy k.npy v.npy --mask m.npy --softcap 0.5 --sinks s.npy", s=sinks)
    for each in seen, mask.astype("f2"):
        assert_bits(widen.attention(q, k, v, mask=each, softcap=0.5, sinks=sinks), want)


def test_check_names_the_fault():
    a, b = random((8, 64), "bf16"), random((64, 8), "bf16")
    right = widen.matmul(a, b)
    assert widen.check(a, b, right)
    assert widen.check(a[0], b, right[0] + 1, bias=np.ones(8, "f4"))
    report = widen.check(a, b, right, bias=np.ones(8, "f4"))
    assert (bool(report), report.outside) == (False, 64)
    assert "bias" in report.cause
    assert repr(report).startswith("FAIL: 64 of 64 elements")
    with pytest.raises(ValueError, match=r"result has shape \(8,\), but the product has \(8, 8\)"):
        widen.check(a, b, right[0])


def test_check_passes_no_wrong_result_for_a_wide_bound():
    a, b = random((2, 262144)), random((262144, 2))
    report = widen.check(a, b, np.zeros((2, 2), "f4"))
    assert not report
    assert repr(report).startswith("INCONCLUSIVE")


@pytest.mark.parametrize(
    ("name", "shape", "meant"),
    [
        ("a_scale", (2, 1), (2, 1)),
        ("a_scale", (1, 2), (2, 1)),
        ("a_scale", (2, 1, 1), (2, 1, 1)),
        ("a_scale", (2, 2, 1), (2, 2, 1)),
        ("b_scale", (3, 1), (3,)),
        ("bias", (1, 3), (3,)),
        ("bias", (2, 1, 3), (2, 1, 3)),
        ("bias", (2, 1), None),
        ("bias", (3, 1), None),
        ("bias", (2, 3), None),
        ("b_scale", (2, 1), None),
    ],
)
def test_both_front_ends_read_a_shape_alike(name, shape, meant):
    a, b, given = np.ones((2, 2, 1), "f4"), np.ones((1, 3), "f4"), random(shape)
    save(a=a, b=b, s=given)
    line = f"gemm a.npy b.npy --{name.replace('_', '-')} s.npy"
    matmul = functools.partial(widen.matmul, a, b, target="reference", **{name: given})
    if meant is None:
        assert "a value for each column: a vector, or [2, 1, 3]" in refusal(f"run {line}")
        with pytest.raises(ValueError, match="a value for each column"):
            matmul()
        return
    want = (np.add if name == "bias" else np.multiply)(a @ b, given.reshape(meant))
    assert_bits(run(line), want)
    assert_bits(matmul(), want)


def test_the_docstrings_are_right():
    names = [f"widen.{each.name}" for each in pkgutil.iter_modules(widen.__path__)]
    names.remove("widen.torch")
    results = [doctest.testmod(importlib.import_module(name)) for name in ["widen", *names]]
    assert sum(each.attempted for each in results) > 40
    assert sum(each.failed for each in results) == 0
