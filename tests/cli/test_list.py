"""`widen list`."""

import json
import os
import re
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from gguf_files import TYPES, entry, image, records, write_gguf
from harness import random, refusal, save, widen
from safetensors.numpy import save_file


def listed(path):
    lines = widen("list", path).stdout.splitlines()
    return [tuple(re.split(r"  +", line)) for line in lines]


def write_index(**shards):
    Path("model/m.index.json").write_text(json.dumps({"weight_map": shards}))


def test_gguf_is_listed_in_its_order_with_every_type():
    write_gguf("m.gguf", {f"w.{name}": (name, records(name, (3, 256))) for name in TYPES})
    assert listed("m.gguf") == [(f"w.{name}", name, "[3, 256]") for name in TYPES]


def test_columns_line_up():
    Path("m.gguf").write_bytes(image([entry(b"first", (2, 3), 200), entry(b"b", (), 0, 32)]))
    assert widen("list m.gguf").stdout == "first  unknown-200  [2, 3]\nb      f32          []\n"


def test_a_file_of_metadata_alone_lists_nothing():
    Path("m.gguf").write_bytes(image(data=b"", alignment=1))
    assert listed("m.gguf") == []


ARRAYS = {
    "f16": np.ones((2, 3), ">f2", "F"),
    "u16": np.ones(0, "u2"),
    "bool": np.array(True),
    "|V2": np.zeros(4, "V2"),
    "<c8": np.ones(5, "c8"),
    "|O": np.array([None, 1]),
    "structured": np.zeros((6, 7), [("a]'", "f4"), ("b", [("c", "i1", (2,))])]),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_npy(name):
    save(x=ARRAYS[name])
    assert listed("x.npy") == [("-", name, str(list(ARRAYS[name].shape)))]


@pytest.mark.parametrize("savez", [np.savez, np.savez_compressed])
def test_npz(savez):
    arrays = ARRAYS | {"f32": random((300, 300))}
    savez("m.npz", **{f"x{name}": array for name, array in arrays.items()})
    with zipfile.ZipFile("m.npz", "a") as archive:
        archive.writestr("notes.txt", "no tensor")
    want = [(f"x{name}", name, str(list(array.shape))) for name, array in arrays.items()]
    assert listed("m.npz") == want


def test_safetensors():
    dtypes = {"a": "F8_E4M3", "b": "BOOL", "c": "F8_E8M0", "d": "\x1b[2J"}
    header = json.dumps(
        {
            name: {"dtype": dtype, "shape": [1, 2], "data_offsets": [2 * at, 2 * at + 2]}
            for at, (name, dtype) in enumerate(dtypes.items())
        }
    ).encode()
    Path("m.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + bytes(8))
    names = ["e4m3", "bool", "f8_e8m0", "?[2j"]
    assert listed("m.safetensors") == list(zip(dtypes, names, ["[1, 2]"] * 4, strict=True))


def test_an_index_is_listed_from_its_shards():
    os.mkdir("model")
    save_file({"w": random((2, 3)), "unlisted": random(1)}, "model/1.safetensors")
    save_file({"b": random(3, "bf16")}, "model/2.safetensors")
    write_index(w="1.safetensors", b="2.safetensors")
    assert listed("model/m.index.json") == [("b", "bf16", "[3]"), ("w", "f32", "[2, 3]")]
    for shard, cause in [
        ("2.safetensors", "tensor 'w' in '2.safetensors', which does not hold it"),
        ("3.safetensors", "model/3.safetensors: No such file"),
        ("../model/1.safetensors", "no file in its folder"),
        ("\x1b[2J", "'?[2J', which is no file in its folder"),
    ]:
        write_index(w=shard, b="2.safetensors")
        assert cause in refusal("list model/m.index.json")


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (b"a\x1b[2J\n\0\x7fb", "a?[2J???b"),
        ("a\u009b\u202e\u2066b".encode(), "a???b"),
        (b"\x9b.\xff.\xe2", "?.?.?"),
        ("é重み😀".encode(), "é重み😀"),
        (b"n" * 300, "n" * 300),
    ],
    ids=["ascii", "unicode", "not-utf8", "harmless", "long"],
)
def test_names_are_safe_for_a_terminal(name, shown):
    Path("m.gguf").write_bytes(image([entry(name)]))
    assert listed("m.gguf") == [(shown, "f32", "[8]")]
    assert f"'{shown[:120]}" in refusal("run cast m.gguf:other --out f32")


def test_a_bad_file_is_refused():
    save(x=random(100))
    os.truncate("x.npy", 300)
    with zipfile.ZipFile("m.npz", "w") as archive:
        archive.write("x.npy")
    Path("m.gguf").write_bytes(image([entry(shape=(100,))]))
    Path("notes.txt").write_text("These are no tensors.")
    for path, cause in [
        ("x.npy", "the file is truncated"),
        ("m.npz", "'x.npy': the file is truncated"),
        ("m.gguf", "the file is truncated"),
        ("notes.txt", "it is neither"),
        ("gone.gguf", "No such file"),
    ]:
        assert f"{path}: {cause}" in refusal("list", path)
