"""`run` and `check` of softmax, norms, attention and the gated epilogue, against NumPy in f64."""

import numpy as np
import pytest
from harness import assert_same, random, refusal, require_vector_kernels, run, save, widen

X, W, B = random((3, 5, 70)), random(70, seed=2), random(70, seed=3)
Q, K, V = random((2, 4, 3, 16)), random((2, 2, 9, 16)), random((2, 2, 9, 5))
MASK = np.where(random((3, 9)) > 1, -np.inf, random((3, 9), seed=2)).astype("f4")
EDGE = np.where(np.tri(3, 9, 6), 0, -np.inf)


def softmax(x):
    e = np.exp(x.astype("f8") - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def rms(x, eps=1e-5):
    return x / np.sqrt((x.astype("f8") ** 2).mean(-1, keepdims=True) + eps)


def attention(added=0, scale=0.25, softcap=None, sinks=-np.inf):
    k, v = K.repeat(2, 1).astype("f8"), V.repeat(2, 1)
    s = Q @ k.swapaxes(2, 3) * scale
    s = (softcap * np.tanh(s / softcap) if softcap else s) + added
    sinks = np.broadcast_to(np.reshape(sinks, (-1, 1, 1)), (*s.shape[:-1], 1))
    return softmax(np.concatenate([s, sinks], -1))[..., :-1] @ v


def silu(x):
    return x / (1 + np.exp(-x))


HIDDEN = np.where(np.arange(9) < np.array([9, 4])[:, None, None, None], 0, -np.inf)
PRODUCT = X.astype("f8") @ X[0].T / 16
CASES = {
    "softmax x.npy": softmax(X),
    "norm x.npy --op rms": rms(X),
    "norm x.npy --op rms --weight w.npy --eps 0.5": rms(X, 0.5) * W,
    "norm x.npy --op layer --weight w.npy --bias b.npy": rms(X - X.mean(-1)[..., None]) * W + B,
    "attention q.npy k.npy v.npy": attention(),
    "attention q.npy k.npy v.npy --causal --scale 0.1": attention(EDGE, 0.1),
    "attention q.npy k.npy v.npy --mask mask.npy": attention(MASK),
    "attention q.npy k.npy v.npy --mask seen.npy": attention(np.where(MASK < 0, -np.inf, 0)),
    "attention q.npy k.npy v.npy --mask half.npy": attention(MASK.astype("f2")),
    "attention q.npy k.npy v.npy --mask mask.npy --softcap 0.5": attention(MASK, softcap=0.5),
    "attention q.npy k.npy v.npy --sinks sinks.npy": attention(sinks=W[:4]),
    "attention q.npy k.npy v.npy --key-lengths lengths.npy": attention(HIDDEN),
    "gemm x.npy y.npy --scale 0.0625 --activation silu": silu(PRODUCT),
    "gemm x.npy y.npy --scale 0.0625 --activation silu --gate g.npy": silu(PRODUCT) * W[:5],
    "gemm x.npy y.npy --scale 0.0625 --activation relu --gate g.npy": PRODUCT.clip(0) * W[:5],
}


@pytest.fixture(autouse=True)
def inputs(in_an_empty_folder):
    save(x=X, y=X[0].T, w=W, b=B, g=W[:5], q=Q, k=K, v=V, mask=MASK, lengths=[9, 4])
    save(seen=np.asfortranarray(MASK >= 0), half=MASK.astype("f2"), sinks=W[:4])


@pytest.mark.parametrize("command", CASES)
def test_a_result_is_right_and_check_tells_a_wrong_one(command):
    got = run(command)
    np.testing.assert_allclose(got, CASES[command], rtol=1e-5, atol=2e-6)
    wrong = got.copy()
    wrong.flat[7] += 1e-3
    save(own=got, numpys=CASES[command].astype("f4"), wrong=wrong)
    for name, status in ("own", 0), ("numpys", 0), ("wrong", 1):
        widen(f"check {command} --got {name}.npy", status=status)


@pytest.mark.parametrize("command", list(CASES)[:8:3])
def test_the_catalogue_has_the_references_bits(command):
    require_vector_kernels()
    assert "from the catalogue" in widen(f"run {command} --verbose -o tuned.npy").stderr
    assert_same(np.load("tuned.npy"), run(command))


def test_one_head_needs_no_axis_and_a_result_is_narrowed_once():
    save(q=Q[0, 0], k=K[0, 0], v=V[0, 0], lengths=[9])
    command = "attention q.npy k.npy v.npy --key-lengths lengths.npy"
    np.testing.assert_allclose(run(command), attention()[0, 0], rtol=1e-5, atol=1e-6)
    assert_same(run(f"{command} --out f16"), run(command).astype("f2"))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("softmax wide.npy", "convert it with --in and one of f32, f16, bf16"),
        ("softmax x.npy --out i8", "out is i8, but softmax takes only"),
        ("norm x.npy", "--op"),
        ("norm x.npy --op sum", "use one of rms, layer"),
        ("norm x.npy --op rms --weight g.npy", "need [70]"),
        ("norm x.npy --op rms --eps nan", "eps is nan"),
        ("attention w.npy k.npy v.npy", "at least two axes"),
        ("attention q.npy v.npy v.npy", "differ in D"),
        ("attention q.npy k.npy v.npy --mask flags.npy", "save booleans, or floats"),
        ("attention q.npy k.npy v.npy --softcap 0", "softcap is 0"),
        ("attention q.npy k.npy v.npy --sinks g.npy", "does not broadcast to [2, 4]"),
        ("attention q.npy k.npy v.npy --key-lengths g.npy", "integer type"),
        ("gemm wide.npy y.npy --activation silu", "silu works in f32"),
        ("gemm x.npy y.npy --gate lengths.npy", "cannot be a gate"),
    ],
)
def test_a_wrong_request_names_its_cause(command, cause):
    save(wide=X.astype("f8"), flags=(MASK < 0).astype("u1"))
    assert cause in refusal(f"run {command} --target reference")
