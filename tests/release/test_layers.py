"""Release 145b6a3's block formats, rms norm, softmax and attention.

layers.json has the checksums that its build gave, and packed-2/ the weights that it packed. The
reference runs every case, and the other targets those that need no compiling.
"""

import hashlib
import json
import math
import os
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import widen
from toolchain import ROOT, run

HERE = Path(__file__).parent
LISTED = run(os.environ.get("WIDEN", ROOT / "build/bin/widen"), "targets")
TARGETS = re.findall(r"(?m)^(reference|x86\S*|arm\S*) +available", LISTED)
# The weights and bytes of a record, and where its f16 scales lie.
FORMATS = {
    "q8_0": (32, 34, [0]),
    "q4_0": (32, 18, [0]),
    "q4_1": (32, 20, [0, 2]),
    "q5_0": (32, 22, [0]),
    "q5_1": (32, 24, [0, 2]),
    "q4_k": (256, 144, [0, 2]),
    "q5_k": (256, 176, [0, 2]),
    "q6_k": (256, 210, [208]),
    "iq4_nl": (32, 18, [0]),
    "iq4_xs": (256, 136, [0]),
    "mxfp4": (32, 17, []),
}
IN_CATALOGUE = ("q8_0", "q4_0", "q5_0", "q4_k", "q6_k")
TYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}


def seeded_bytes(label, *shape):
    """By a rule that no release of NumPy can change."""
    stream = hashlib.shake_128(f"{label} {shape}".encode()).digest(math.prod(shape))
    return np.frombuffer(stream, np.uint8).reshape(shape).copy()


def seeded(label, *shape, kind="f32"):
    """From -4 to 4."""
    return (
        (seeded_bytes(label, *shape, 4).view("<i4")[..., 0] / 2**29)
        .astype("f4")
        .astype(TYPES[kind])
    )


def weights(name, n, k):
    count, size, scales = FORMATS[name]
    records = seeded_bytes(name, n, k // count, size)
    for at in scales:
        records[..., at + 1] = records[..., at + 1] & 0x8F | 0x20
    if name == "mxfp4":
        records[..., 0] = records[..., 0] % 16 + 120
    return widen.Blocks(records.reshape(n, -1), name)


def products(name, quantize_a, **where):
    for m, n, k in (1, 37, 768), (4, 16, 256), (11, 70, 1280):
        a, b = seeded("a", m, k), weights(name, n, k).T
        yield widen.matmul(a, b, quantize_a=quantize_a, **where)
        bias = seeded("bias", n)
        yield widen.matmul(a, widen.pack(b, **where), bias=bias, quantize_a=quantize_a, **where)


def decoded(name, **where):
    yield widen.cast(weights(name, 5, 512), "f32", **where)


def encoded(name, **where):
    for scale in 0, 2**-130, 2**-20, 1, 2**15:
        yield widen.cast(seeded("x", 9, 256) * np.float32(scale), name, **where).records


def rows(kind):
    return (seeded("x", 5, n, kind=kind) for n in (1, 7, 64, 576, 4099))


def softmax(kind, **where):
    for x in rows(kind):
        yield widen.softmax(x, **where)
        yield widen.softmax((x * 30).astype(x.dtype), **where)


def rms_norm(kind, **where):
    for x in rows(kind):
        weight, bias = seeded("weight", x.shape[1]), seeded("bias", x.shape[1])
        yield widen.rms_norm(x, **where)
        yield widen.rms_norm(x, weight, eps=1e-6, **where)
        yield widen.rms_norm(x, weight, bias, eps=0, **where)


def attention(kind, masking, **where):
    for h, g, m, length, d, e in (
        (4, 2, 1, 700, 64, 64),
        (3, 1, 50, 300, 16, 24),
        (2, 2, 7, 7, 5, 3),
    ):
        q = seeded("q", 2, h, m, d) / 4
        k, v = seeded("k", 2, g, length, d, kind=kind), seeded("v", 2, g, length, e, kind=kind)
        lengths = np.array([length - 1, length // 2])
        options = {
            "unmasked": {"scale": 0.3},
            "causal": {"causal": True},
            "key-lengths": {"key_lengths": lengths},
            "padded": {"mask": np.arange(length) < lengths[:, None, None, None]},
        }[masking]
        yield widen.attention(q, k, v, **options, **where)


def cases():
    """Each is a function, its arguments, and whether the catalogue has its kernel."""
    for name in FORMATS:
        yield products, (name, False), False
        yield products, (name, True), name in IN_CATALOGUE
        yield decoded, (name,), name in IN_CATALOGUE
    for name in "q8_0", "q4_0":
        yield encoded, (name,), True
    for kind in TYPES:
        yield softmax, (kind,), kind == "f32"
        yield rms_norm, (kind,), kind == "f32"
        for masking in "unmasked", "causal", "key-lengths", "padded":
            yield attention, (kind, masking), kind != "bf16"


def checksums(target):
    found = {}
    for function, arguments, in_catalogue in cases():
        if in_catalogue or target == "reference":
            results = b"".join(each.tobytes() for each in function(*arguments, target=target))
            label = " ".join(map(str, (function.__name__, *arguments)))
            found[label] = hashlib.sha256(results).hexdigest()[:16]
    return found


@pytest.mark.parametrize("target", TARGETS)
def test_every_case_keeps_its_bits(target):
    released, found = json.loads((HERE / "layers.json").read_text()), checksums(target)
    assert found == (released if target == "reference" else {key: released[key] for key in found})


@pytest.mark.parametrize("name", FORMATS)
def test_packed_weights_of_version_2_give_the_product_of_their_matrix(name):
    b = weights(name, 17, 2 * FORMATS[name][0]).T
    stored, a = np.fromfile(HERE / "packed-2" / name, np.uint8), seeded("a", 5, b.shape[0])
    assert stored[0] == 2
    for quantize_a in False, True:
        want = widen.matmul(a, b, quantize_a=quantize_a, target="reference")
        for target in TARGETS if quantize_a and name in IN_CATALOGUE else ["reference"]:
            packed = widen.Packed(stored, name, b.shape)
            got = widen.matmul(a, packed, quantize_a=quantize_a, target=target)
            assert got.tobytes() == want.tobytes()
