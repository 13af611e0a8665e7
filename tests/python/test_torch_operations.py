"""Each operation inside widen.torch.reproducible(), beside PyTorch's own in float64."""

import gc
import hashlib
import math
import os
import subprocess
import sys
import threading
import weakref

import pytest
import torch
import torch.nn.functional as F
import widen
from widen.torch import reproducible

sdpa = F.scaled_dot_product_attention


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


def drawn(*shape, seed=0):
    """PyTorch's normal numbers differ between instruction sets. bf16 holds these."""
    numbers = torch.randint(-128, 128, shape, generator=torch.Generator().manual_seed(seed))
    return numbers / 64


def conv(function, x, shape, **options):
    weight = drawn(*shape, seed=1).to(x.dtype)
    return function(x, weight, function(x, weight, **options).new_ones(6) / 2, **options)


ROWS = torch.tensor([2, 0, 2, 2, 1, 0])
# Each takes [4, 6, 37].
OPERATIONS = {
    "linear": lambda x: F.linear(x, x[0], x[1, 0, :6]),
    "linear of a vector": lambda x: F.linear(x[0, 0], x[0]),
    "matmul": lambda x: x[:, None] @ x.mT,
    "matmul by vectors": lambda x: x @ x[0, 0] + x[0, 0] @ x.mT + x[0, 0] @ x[1, 1],
    "out": lambda x: torch.mm(x[0], x[1].T, out=x.new_empty(0)),
    "addmm": lambda x: torch.addmm(x[0, :, :1], x[1], x[2].T, beta=0.5, alpha=3),
    "addmv": lambda x: torch.addmv(x[0, :, 0], x[1], x[2, 0]),
    "baddbmm_": lambda x: x[..., :6].clone().baddbmm_(x, x.mT, beta=0),
    "empty product": lambda x: x[..., :0] @ x.mT[:, :0] + (x[:0] @ x[0].T).sum(),
    "einsum": lambda x: torch.einsum("bik,bjk,bj->bi", x, x, x[..., 0]),
    "conv1d": lambda x: conv(F.conv1d, x, (6, 3, 4), stride=2, padding=3, dilation=2, groups=2),
    "conv2d": lambda x: conv(F.conv2d, x[None], (6, 4, 3, 3), padding="same"),
    "transposed": lambda x: conv(
        F.conv_transpose1d, x, (6, 3, 3), stride=3, padding=1, output_padding=2, groups=2
    ),
    "attention": lambda x: sdpa(x[None], x[None, :2], x[None, 2:], is_causal=True, enable_gqa=True),
    "one head": lambda x: sdpa(x[0], x[1], x[2, :, :5], x[3, :, :6], scale=0.1),
    "shared keys": lambda x: sdpa(x, x[0, :4], x[1, :4], is_causal=True),
    "softmax": lambda x: x.softmax(1),
    "log_softmax": lambda x: x.log_softmax(-1),
    "logsumexp": lambda x: x.logsumexp(-1),
    "cross_entropy": lambda x: F.cross_entropy(x[0], ROWS),
    "layer_norm": lambda x: F.layer_norm(x, (6, 37), x[0], x[1]),
    "rms_norm": lambda x: F.rms_norm(x, (37,), x[0, 0]),
    "group_norm": lambda x: F.group_norm(x, 2, x[0, 0, :6], x[1, 0, :6]),
    "batch_norm": lambda x: F.batch_norm(x, x[0, 0, :6], x[1, 0, :6].abs() + 1),
    "instance_norm": F.instance_norm,
    "normalize": lambda x: F.normalize(x, dim=-1) + x.norm(1, -1, keepdim=True),
    "weight_norm": lambda x: torch._weight_norm(x, x[:, :1, :1].clone(), 0),
    "sums": lambda x: x.sum() + x.sum((0, -1)) + x.mean() + x.mean((0, 2)) + x[0, 0, 0].sum(),
    "cumsum": lambda x: x.cumsum(-1) + x.prod(0),
    "counts": lambda x: (x.cumsum(0, dtype=int) + x.sum(0, dtype=int) + x.sum(dtype=int)).to(x),
    "var": lambda x: x.var(-1, unbiased=False) + x.std(-1),
    "pooling": lambda x: F.adaptive_avg_pool2d(F.max_pool2d(x, 2), 1),
    "pow": lambda x: x**2 + x**3 + (x.abs() + 1) ** -0.3 + 3**x + x.abs() ** x.abs(),
    "alpha": lambda x: (1 - x).add(x / 3, alpha=0.3).sub_(x, alpha=1.7),
    "arange": lambda x: torch.arange(0.1, 30, 0.7, dtype=x.dtype),
    "linspace": lambda x: torch.linspace(0.1, 30, 77, dtype=x.dtype),
    "index_add": lambda x: x.clone().index_add_(1, ROWS, x / 3, alpha=2),
    "floored": lambda x: x // 0.375 + x % 0.375 + x.fmod(x.abs() + 1),
    "zeros": lambda x: torch.maximum(x * 0, -x * 0) * (x * 0).amax(0) * (x * 0).clamp(0, 1),
    "sort": lambda x: x.round().sort(stable=x.dtype == torch.float64).indices.to(x.dtype),
    "in place": lambda x: F.silu(x.clone(), inplace=True).exp_(),
    "gelu-tanh": lambda x: F.gelu(x, approximate="tanh"),
    "glu": lambda x: F.glu(x, 1),
    "prelu": lambda x: F.prelu(x, x[0, 0, :6]),
    "three operands": lambda x: x.addcmul(x, x).addcdiv(x, x.abs() + 1).lerp(x, 0.3).lerp(x, x),
    **{
        name: getattr(F, name)
        for name in [
            "celu",
            "elu",
            "gelu",
            "hardsigmoid",
            "hardswish",
            "leaky_relu",
            "logsigmoid",
            "mish",
            "relu",
            "relu6",
            "silu",
            "softplus",
        ]
    },
    **{
        name: getattr(torch, name)
        for name in ["cos", "erf", "exp", "exp2", "expm1", "nan_to_num", "sigmoid", "sin", "tanh"]
    },
    **{
        name: lambda x, name=name: getattr(x.abs() + 0.5, name)()
        for name in ["log", "log10", "log1p", "log2", "reciprocal", "rsqrt", "sqrt"]
    },
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_is_right(name, dtype):
    x = drawn(4, 6, 37)
    want = OPERATIONS[name](x.double())
    with reproducible():
        got = OPERATIONS[name](x.to(dtype))
    assert (got.dtype, got.shape) == (dtype, want.shape)
    assert (got - want).abs().max() <= 4 * torch.finfo(dtype).eps * want.abs().max()


def checksums():
    x = drawn(4, 6, 37) / 1.1
    with torch.no_grad(), reproducible():
        return {
            f"{name} {dtype}": hashlib.md5(
                operation(x.to(dtype)).float().numpy().tobytes()
            ).hexdigest()
            for name, operation in OPERATIONS.items()
            for dtype in (torch.float32, torch.bfloat16)
        }


def test_no_operation_depends_on_pytorchs_instruction_set():
    lowest = {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE"}
    printed = subprocess.check_output(
        [sys.executable, __file__], env=os.environ | lowest, text=True
    )
    assert dict(line.rsplit(" ", 1) for line in printed.splitlines()) == checksums()


EDGES = [0.0, 0.5, 1.0, 2.0, 3.0, 1e-30, 1e-320, 710.0, 2.0**27, 1e22, 1e38, 1.7e308, math.inf]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    "name",
    ["cos", "erf", "exp", "expm1", "log", "log10", "log1p", "log2", "pow", "rsqrt", "sin", "sqrt"],
)
def test_an_elementary_function_takes_any_value(name, dtype):
    draw = torch.Generator().manual_seed(1)
    spread = 2 ** (torch.rand(300, dtype=torch.float64, generator=draw) * 200 - 60)
    x = torch.cat([torch.tensor([*EDGES, math.nan], dtype=torch.float64), spread]).to(dtype)
    x = torch.cat([x, -x])
    operands = (x[:, None], torch.cat([x[:14], -x[:14]])) if name == "pow" else (x,)
    want = getattr(torch, name)(*(each.double() for each in operands)).to(dtype)
    with reproducible():
        got = getattr(torch, name)(*operands)
    limits = torch.finfo(dtype)
    error = 2e-13 if dtype == torch.float64 else 2 * limits.eps
    torch.testing.assert_close(got, want, rtol=error, atol=limits.tiny, equal_nan=True)
    assert torch.equal(got.signbit()[want == 0], want.signbit()[want == 0])


def test_the_causal_edge_counts_from_the_first_key():
    v = torch.tensor([[3.0], [6], [9], [12]])
    with reproducible():
        assert sdpa(torch.zeros(2, 1), v, v, is_causal=True).tolist() == [[3], [4.5]]
        assert sdpa(torch.zeros(3, 1), v[:2], v[:2], is_causal=True).tolist() == [[3], [4.5], [4.5]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_least_finite_value_hides_a_key(dtype):
    q, k, v = (drawn(1, 2, n, 16, seed=n).to(dtype) for n in (1, 300, 300))
    mask = torch.zeros(1, 300, dtype=dtype)
    mask[:, :7], v[..., :7, :] = torch.finfo(dtype).min, math.nan
    with reproducible():
        assert torch.equal(sdpa(q, k, v, mask), sdpa(q, k[..., 7:, :], v[..., 7:, :]))


def test_a_changed_weight_is_not_served_from_a_copy():
    layer, x = torch.nn.Linear(37, 5, bias=False), drawn(3, 37)
    with reproducible():
        first = layer(x)
        layer.weight.data.mul_(2)
        assert torch.equal(layer(x), 2 * first)
    for factor in 2, 8:
        with reproducible(pack=True):
            assert torch.equal(layer(x), factor * first)
            layer.weight.mul_(2)
            assert torch.equal(layer(x), 2 * factor * first)
        layer.weight.data.mul_(2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_weights_may_be_unaligned(dtype):
    weights = drawn(300, 300).to(dtype)
    memory = bytearray(b" " + weights.view(torch.uint8).numpy().tobytes())
    moved = torch.frombuffer(memory, dtype=dtype, offset=1).view(300, 300)
    with reproducible():
        for rows in 1, 3, 7, 300:
            for call in F.linear, torch.mm, lambda x, w: F.layer_norm(x, (300,), w[0]):
                assert torch.equal(call(weights[:rows], moved), call(weights[:rows], weights))


def test_a_weight_is_packed_once_and_freed(monkeypatch):
    copies, pack = [], widen.torch._products.packed_bytes

    def counted(**arguments):
        copies.append(weakref.ref(data := pack(**arguments)))
        return data

    monkeypatch.setattr(widen.torch._products, "packed_bytes", counted)
    layer, x = torch.nn.Linear(37, 5), drawn(3, 37)
    with torch.inference_mode(), reproducible(pack=True):
        layer(x), layer(x[0]), x @ layer.weight.T, x @ x.T
        assert [each() is not None for each in copies] == [True]
    gc.collect()
    assert copies[0]() is None


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("atan", torch.atan),
        ("atan", lambda x: x.long().atan()),
        ("normal_|randn", lambda x: torch.randn(3)),
        ("bernoulli", F.dropout),
        ("linalg_inv_ex", torch.linalg.inv),
        ("index_put", lambda x: x.index_put([ROWS[:2]], x[:2], accumulate=True)),
        ("scatter_add", lambda x: x.scatter_add(0, ROWS[None, :3], x)),
        ("scaled_dot_product", lambda x: sdpa(x, x, x, dropout_p=0.5)),
        ("gelu", lambda x: F.gelu(x.double())),
        ("mm|matmul", lambda x: x @ torch._neg_view(x)),
    ],
)
def test_any_other_float_operation_is_named(name, call):
    x = drawn(3, 3)
    with reproducible():
        with pytest.raises(NotImplementedError, match=f"({name}).*strict=False"):
            call(x)
        with reproducible(strict=False):
            assert call(x).is_floating_point()
        with pytest.raises(NotImplementedError):
            call(x)
    call(x)


def test_integers_and_tensors_without_data_stay_in_pytorch():
    with reproducible():
        assert (ROWS @ ROWS, ROWS.cumsum(0)[-1], (ROWS // 2 + 1).sum()) == (13, 7, 9)
        assert torch.nn.Linear(3, 4, device="meta")(torch.ones(3, device="meta")).shape == (4,)


def test_a_gradient_is_refused():
    with torch.enable_grad(), reproducible():
        assert torch.ones(3).softmax(0).sum() == 1
        with pytest.raises(RuntimeError, match="gradient.*inference"):
            F.linear(torch.ones(3), torch.ones(3, 3, requires_grad=True))


def test_autocast_converts_first():
    x = drawn(5, 300) / 1.1
    with reproducible():
        want = x.bfloat16() @ x.bfloat16().T
        with torch.autocast("cpu"):
            assert torch.equal(x @ x.T, want)


def test_it_decorates_functions_and_generators_and_stays_in_its_thread():
    x = drawn(5, 300) / 1.1
    want = widen.matmul(x, x.T, out_dtype=torch.float32)
    assert torch.equal(reproducible()(lambda: x @ x.T)(), want)

    @reproducible(pack=True)
    def products():
        yield x @ x.T

    assert torch.equal(next(products()), want)
    results = []
    with reproducible():
        (other := threading.Thread(target=lambda: results.append(x.atan()))).start()
        other.join()
    assert len(results) == 1


def test_pytorchs_own_transformer_runs():
    layer, x = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval(), drawn(3, 5, 16)
    with reproducible():
        got = layer(x)
        assert torch.equal(layer(x[1:2]), got[1:2])
    torch.testing.assert_close(got, layer(x))


if __name__ == "__main__":
    for each in checksums().items():
        print(*each)
