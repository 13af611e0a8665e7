"""What is used where it lies, what is copied, and how long memory lives."""

import gc
import os
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import widen
from gguf_files import records, write_gguf
from harness import assert_same, random


class Exported:
    """It shows only what DLPack asks for."""

    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


class Legacy(Exported):
    """As JAX does, it gives a capsule from before version 1, whatever is asked for."""

    def __dlpack__(self, **options):
        return self._array.__dlpack__()


class Older(Exported):
    def __dlpack__(self):
        return self._array.__dlpack__()


def misaligned(array):
    moved = np.zeros(array.nbytes + 1, "u1")[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def swapped(array):
    return array.astype(array.dtype.newbyteorder())


def read_only(array):
    return np.broadcast_to(array, array.shape)


def mapped(array):
    np.save("x.npy", array)
    return np.load("x.npy", mmap_mode="r")


@pytest.mark.parametrize(
    "form",
    [
        read_only,
        mapped,
        Exported,
        Legacy,
        Older,
        lambda x: Exported(read_only(x[::-1].copy()[::-1])),
        lambda x: np.repeat(x.T, 2, 0)[::2].T,
        lambda x: x.astype(ml_dtypes.bfloat16),
    ],
)
def test_no_input_is_copied(form):
    x = random((512, 512), "bf16").astype("f4")
    given, want = form(x), (widen.matmul(x, x[0]), widen.sum(x, 0))
    vector = x[0].astype(getattr(given, "dtype", "f4"))
    tracemalloc.start()
    got = widen.matmul(given, vector), widen.sum(given, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 8
    assert_same(got, want)


@pytest.mark.parametrize("form", [misaligned, swapped, Exported, np.asfortranarray])
def test_any_array_serves_as_input_and_output(form):
    a, b = random((9, 30)), random((30, 7))
    memory = np.zeros((9, 7), "f4")
    out = form(memory)
    assert widen.matmul(form(a), form(b), out=out) is out
    assert_same(np.array(memory if form is Exported else out, "f4"), widen.matmul(a, b))


def test_the_output_may_be_an_input():
    a, c = random((40, 40)), random((40, 40), seed=2)
    want = widen.matmul(a, a, c=c)
    assert_same(widen.matmul(a, a, c=c, out=c), want)
    want = widen.matmul(a, a)
    assert_same(widen.matmul(a, a, out=a), want)
    want = widen.cumsum(a, 0)
    assert_same(widen.cumsum(a, 0, out=a[::-1]), want)


@pytest.mark.parametrize("form", [read_only, lambda x: Exported(read_only(x)), Legacy, Older])
def test_a_read_only_output_is_refused(form):
    with pytest.raises(ValueError, match="read-only"):
        widen.softmax(np.ones(3, "f4"), out=form(np.ones(3, "f4")))


def test_tensors_outlive_their_file_and_packed_weights_their_source():
    x, bias = random((2, 64)), random(8, "f16")
    write_gguf("a:b.gguf", {"w:0": ("q4_0", records("q4_0", (8, 64))), "bias": bias})
    file = widen.load("a:b.gguf")
    os.remove("a:b.gguf")
    assert (list(file), "w" in file, file.get("w")) == (["w:0", "bias"], False, None)
    w, loaded = file["w:0"], file["bias"]
    del file
    gc.collect()
    assert_same(loaded, bias)
    assert not loaded.flags.writeable
    want, packed = widen.matmul(x, w.T, quantize_a=True), widen.pack(w.T)
    del w, loaded
    gc.collect()
    got = widen.matmul(x, packed, quantize_a=True)
    del packed
    gc.collect()
    assert_same(got, want)
    with open("/proc/self/maps") as maps:
        assert "a:b.gguf" not in maps.read()


def test_safetensors_of_every_rank_load():
    tensors = {"narrow": random((3, 4), "bf16"), "scalar": np.array(2), "empty": np.ones((0, 3))}
    safetensors.numpy.save_file(tensors, "m.safetensors")
    for name, loaded in widen.load("m.safetensors").items():
        assert_same(loaded, tensors.pop(name))
    assert not tensors


def test_a_bad_file_is_named():
    with pytest.raises(FileNotFoundError, match="none.gguf"):
        widen.load("none.gguf")
    write_gguf("m.gguf", {"w": random((8, 64))})
    os.truncate("m.gguf", 500)
    with pytest.raises(ValueError, match="m.gguf: the file is truncated"):
        widen.load("m.gguf")


def test_pytorchs_tensors():
    torch = pytest.importorskip("torch")
    for theirs, kind in (
        (torch.float32, "f32"),
        (torch.bfloat16, "bf16"),
        (torch.float8_e4m3fn, "e4m3"),
    ):
        a = random((9, 30), kind)
        tensor, out = torch.from_numpy(a.astype("f4")).to(theirs), torch.zeros(9, 9)
        assert widen.matmul(tensor, tensor.T, out=out) is out
        assert_same(out.numpy(), widen.matmul(a, a.T))
    assert widen.sum(torch.tensor([True, True])) == widen.sum(torch.tensor(2)) == 2
    assert widen.check(tensor, tensor.T, out)
    assert widen.sum(torch.tensor([1 + 2j, 3 + 4j]).conj().imag) == -6
    with pytest.raises(ValueError, match="requires a gradient"):
        widen.matmul(tensor, tensor.T, out=out.requires_grad_())


def test_pytorchs_gradients_are_neither_lost_nor_spoiled():
    torch = pytest.importorskip("torch")
    w, saved = torch.nn.Parameter(torch.ones(3)), torch.ones(3)
    for call in lambda: widen.sum(w), lambda: widen.rms_norm(saved, eps=w[0]):
        with pytest.raises(ValueError, match="requires a gradient"):
            call()
    with torch.no_grad():
        assert widen.sum(w) == 3
    loss = (w * saved).sum()
    widen.softmax(np.ones(3, "f4"), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        assert widen.softmax(saved, out=torch.zeros(3)).sum() == 1


def test_a_dtype_of_pytorch_gives_a_tensor():
    torch = pytest.importorskip("torch")
    x = random((9, 30))
    for theirs, kind in (torch.bfloat16, "bf16"), (torch.float16, "f16"), (torch.float32, "f32"):
        for call in (
            lambda x, dtype: widen.matmul(x, x.T, out_dtype=dtype, target="reference"),
            lambda x, dtype: widen.sum(x, dtype=dtype, target="reference"),
            lambda x, dtype: widen.softmax(x, out_dtype=dtype, target="reference"),
            lambda x, dtype: widen.cast(x, dtype, target="reference"),
        ):
            for given in x, torch.from_numpy(x), swapped(x):
                got = call(given, theirs)
                assert got.dtype == theirs
                assert_same(got.float().numpy(), np.asarray(call(x, kind), "f4"))
