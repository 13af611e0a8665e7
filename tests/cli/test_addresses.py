"""Tensors in archives and sharded checkpoints, and under names of any case."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from harness import DTYPES, assert_same, random, refusal, run, save, widen
from safetensors.numpy import load_file, save_file

W, B = random((3, 5)), random(3, "i16")


@pytest.mark.parametrize("savez", [np.savez, np.savez_compressed])
def test_a_tensor_of_an_npz_is_read(savez):
    savez("layer.npz", w=W.T, b=B)
    assert_same(run("cast layer.npz:w --out f32"), W.T)
    assert_same(run("cast layer.npz:b.npy --out i16"), B)
    assert "no tensor 'v'; the nearest names are:\n  'w'" in refusal(
        "run cast layer.npz:v --out f32"
    )
    assert "holds 2 tensors; name one" in refusal("run cast layer.npz --out f32")
    savez("one.npz", W)
    assert_same(run("cast one.npz --out f32"), W)


def test_writing_a_tensor_of_an_npz_keeps_the_others():
    np.savez_compressed("layer.npz", w=W, b=B)
    for output in "layer.npz:w", "layer.npz:größe", "layer.npz", "new.npz", "NEW.NPZ:x":
        widen(f"run cast layer.npz:w --out f64 --target reference -o {output}")
    wide = W.astype("f8")
    wanted = {
        "layer.npz": {"w": wide, "b": B, "größe": wide, "out": wide},
        "new.npz": {"out": wide},
        "NEW.NPZ": {"x": wide},
    }
    for path, tensors in wanted.items():
        with np.load(path) as loaded:
            assert sorted(loaded) == sorted(tensors)
            for name in tensors:
                assert_same(loaded[name], tensors[name])
    assert "UTF-8" in refusal("run cast layer.npz:w --out f32 -o", b"layer.npz:\xff")


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_of_two_members_with_one_name_the_last_counts():
    np.savez("m.npz", w=W)
    save(x=-W)
    with zipfile.ZipFile("m.npz", "a") as archive:
        archive.write("x.npy", "w.npy")
    assert_same(run("cast m.npz:w --out f32"), -W)
    widen("run cast m.npz --out f64 --target reference -o m.npz:w")
    assert_same(np.load("m.npz")["w"], -W.astype("f8"))


def test_a_member_that_cannot_be_read_does_not_hide_the_others():
    np.savez("m.npz", deep=np.ones((1,) * 9), text=["a"], w=W.astype(DTYPES["bf16"]))
    assert_same(run("cast m.npz:w --out f32"), W.astype(DTYPES["bf16"]).astype("f4"))
    assert "rank 9" in refusal("run cast m.npz:deep --out f32")


def test_a_damaged_npz_is_neither_read_nor_added_to():
    save(x=W)
    np.savez("layer.npz", w=W)
    sound = Path("layer.npz").read_bytes()
    Path("layer.npz").write_bytes(sound.replace(W.tobytes(), (-W).tobytes()))
    assert "CRC" in refusal("run cast layer.npz:w --out f32")
    Path("layer.npz").write_bytes(sound[:-30])
    assert "layer.npz: the zip archive" in refusal("run cast layer.npz:w --out f32")
    assert "layer.npz: the zip archive" in refusal("run cast x.npy --out f32 -o layer.npz:x")
    with zipfile.ZipFile("layer.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("x.npy")
        archive.filelist[0].file_size = 2**50
    assert f"claims {2**50} bytes" in refusal("run cast layer.npz:x --out f32")


def write_index(**weight_map):
    text = json.dumps({"metadata": {}, "weight_map": weight_map})
    Path("model/model.safetensors.index.json").write_text(text, "utf-8-sig")


def test_an_index_leads_to_the_shard():
    os.mkdir("model")
    save_file({"w": W}, "model/1.safetensors")
    save_file({"b": B}, "model/2.safetensors")
    write_index(w="1.safetensors", b="2.safetensors", gone="3.safetensors")
    cast = "cast model/model.safetensors.index.json"
    assert_same(run(f"{cast}:w --out f32"), W)
    assert_same(run(f"{cast}:b --out i16"), B)
    assert "3.safetensors: No such file" in refusal(f"run {cast}:gone --out f32")
    write_index(w="1.safetensors")
    assert "no tensor 'x'" in refusal(f"run {cast}:x --out f32")
    assert "only read" in refusal(f"run {cast}:w --out f32 -o {cast[5:]}:w")
    for shard in "../out.npy", os.path.abspath("model/1.safetensors"), 7:
        write_index(w=shard)
        assert "no file in its folder" in refusal(f"run {cast}:w --out f32")
    Path(cast[5:]).write_text("[")
    assert "weight_map" in refusal(f"run {cast}:w --out f32")


def test_names_may_have_any_case_and_inputs_any_ending():
    save_file({"w": W, "b": B}, "M.SAFETENSORS")
    for output in "Y.NPY", "M.SAFETENSORS:y", "Y.SafeTensors":
        widen(f"run cast M.SAFETENSORS:w --out f32 --target reference -o {output}")
    for written in (
        np.load("Y.NPY"),
        load_file("M.SAFETENSORS")["y"],
        load_file("Y.SafeTensors")["out"],
    ):
        assert_same(written, W)
    os.rename("M.SAFETENSORS", "weights.bin")
    assert_same(run("cast weights.bin:w --out f32"), W)
    assert "leave out ':w'" in refusal("run cast Y.NPY:w --out f32")
