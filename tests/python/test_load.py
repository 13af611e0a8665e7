"""widen.load."""

import os
import pickle

import numpy as np
import pytest
import safetensors.numpy
import widen
from gguf_files import split_gguf, write_gguf
from harness import assert_same, random

WRITERS = {
    "m.gguf": write_gguf,
    "m.safetensors": lambda path, tensors: safetensors.numpy.save_file(tensors, path),
    "m.npz": lambda path, tensors: np.savez(path, **tensors),
}
# A large file is read as it is needed, and a small one at once.
SIZES = [5000, 5_000_000]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("path", WRITERS)
def test_a_tensor_does_not_depend_on_its_file(path, size):
    w = np.arange(size, dtype="f4")
    WRITERS[path](path, {"w": w})
    taken = widen.load(path)["w"]
    WRITERS[path](path, {"first": -w[:99], "w": taken})
    file = widen.load(path)
    again = file["w"]
    os.truncate(path, 0)
    assert_same(taken, w)
    assert_same(again, w)
    if size == SIZES[0]:
        assert_same(file["w"], w)
    else:
        with pytest.raises(ValueError, match=f"{path}: it has been written to"):
            file["w"]


def test_a_mapped_tensor_is_a_view_of_its_file():
    write_gguf("m.gguf", {"w": np.ones(8, "f4")})
    w = pickle.loads(pickle.dumps(widen.load("m.gguf", mmap=True)))["w"]
    with open("m.gguf", "r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(bytes(4))
    assert w.tolist() == [1] * 7 + [0]


@pytest.mark.parametrize("options", [{}, {"mmap": True}])
def test_the_header_is_read_once(options):
    write_gguf("m.gguf", {"w": np.ones(8, "f4")})
    file = widen.load("m.gguf", **options)
    with open("m.gguf", "r+b") as mapped:
        mapped.write(bytes(24))
    assert_same(file["w"], np.ones(8, "f4"))


def test_a_split_model_is_one():
    tensors = {"a": random(3), "b": random(4)}
    write_gguf("m.gguf", tensors)
    first, second = split_gguf("m.gguf", ["a"], ["b"])
    np.testing.assert_equal(dict(widen.load(first)), tensors)
    os.remove(second)
    with pytest.raises(ValueError, match=f"{second} is missing"):
        widen.load(first)


@pytest.mark.parametrize("path", ["m.safetensors", "m.npz"])
def test_booleans_stay_booleans_and_serve_as_a_mask(path):
    q, seen = random((3, 4)), np.tri(3, dtype=bool)
    WRITERS[path](path, {"seen": seen})
    loaded = widen.load(path)["seen"]
    assert_same(loaded, seen)
    assert_same(widen.attention(q, q, q, mask=loaded), widen.attention(q, q, q, causal=True))


def test_an_npz_holds_the_types_of_ml_dtypes():
    tensors = {name: random((2, 3), name) for name in ("bf16", "e5m2", "e4m3")}
    np.savez("m.npz", **tensors)
    loaded = dict(widen.load("m.npz"))
    assert loaded["e4m3"].dtype == "V1"
    loaded["e4m3"] = loaded["e4m3"].view(tensors["e4m3"].dtype)
    for name, tensor in tensors.items():
        assert_same(loaded[name], tensor)
