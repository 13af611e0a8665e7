import json
import os
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors
from harness import DTYPES, assert_same, random, refusal, run, save, widen
from safetensors.numpy import load_file, save_file

STORED_NAMES = {"e4m3": "F8_E4M3", "e5m2": "F8_E5M2"}


def write_file(header, payload=b""):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    Path("m.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + payload)


def entry(dtype="F32", shape=(2,), data_offsets=(0, 8)):
    return {"x": {"dtype": dtype, "shape": shape, "data_offsets": data_offsets}}


@pytest.mark.parametrize("name", DTYPES)
def test_every_type_goes_both_ways(name):
    x = random((3, 5), name)
    save_file({"x": x, "other": np.uint8([1, 2, 3])}, "m.safetensors")
    assert_same(run("cast m.safetensors:x --out f64"), x.astype(np.float64))

    widen(f"run cast m.safetensors:x --out {name} --target reference -o out.safetensors:y")
    [(key, written)] = safetensors.deserialize(Path("out.safetensors").read_bytes())
    assert (key, written["dtype"]) == ("y", STORED_NAMES.get(name, name.upper()))
    assert (written["shape"], bytes(written["data"])) == ([3, 5], x.tobytes())


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_scalars_and_empty_tensors(shape):
    x = np.ones(shape, np.float32)
    save_file({"x": x}, "m.safetensors")
    widen("run cast m.safetensors --out f32 --target reference -o out.safetensors")
    assert_same(load_file("out.safetensors")["out"], x)


@pytest.mark.parametrize("padding", range(4))
def test_data_at_any_alignment_is_read(padding):
    write_file(json.dumps(entry()) + " " * padding, np.float32([1, 2]).tobytes())
    assert run("cast m.safetensors:x --out f64").tolist() == [1, 2]


def test_writing_one_tensor_keeps_the_others():
    tensors = {"a": np.uint8([1, 2, 3]), "b": np.ones(2, np.complex64), "c": np.float32([5, 6, 7])}
    save_file(tensors, "m.safetensors", metadata={"format": "pt"})
    widen("run cast m.safetensors:c --out f64 --target reference -o m.safetensors:d")
    widen("run cast m.safetensors:c --out i16 --target reference -o m.safetensors:c")
    loaded = load_file("m.safetensors")
    wanted = tensors | {"c": np.int16([5, 6, 7]), "d": np.float64([5, 6, 7])}
    assert loaded.keys() == wanted.keys()
    for name in wanted:
        assert_same(loaded[name], wanted[name])
    with safetensors.safe_open("m.safetensors", "np") as file:
        assert file.metadata() == {"format": "pt"}


@pytest.mark.parametrize("name", ['a"b\\', "a:b.safetensors:c", "größe\n", "[" * 20])
def test_a_name_stays_text(name):
    save(x=np.float32([1, 2]))
    widen("run cast x.npy --out f32 --target reference -o", f"a:b.safetensors:{name}")
    assert list(load_file("a:b.safetensors")) == [name]
    done = widen("run cast --out i8 --target reference", f"a:b.safetensors:{name}")
    assert done.stdout == "i8 [2]\n[1, 2]\n"


@pytest.mark.parametrize(
    ("name", "cause"), [(b"__metadata__", "reserves"), (b"\xff", "UTF-8"), (b"", "missing")]
)
def test_an_impossible_name_is_refused(name, cause):
    save(x=np.float32([1]))
    assert cause in refusal("run cast x.npy --out f32 -o", b"m.safetensors:" + name)


def test_a_wrong_name_lists_the_near_ones():
    names = [f"model.layer.{i}.{part}.weight" for i in range(12) for part in ("query", "dense")]
    save_file({name: np.float32([1]) for name in names}, "m.safetensors")
    for typed in ("model.layer.7.qeury.weight", "7.query"):
        lines = refusal(f"run cast m.safetensors:{typed} --out f32").splitlines()
        assert f"no tensor '{typed}'" in lines[0]
        assert lines[1] == "  'model.layer.7.query.weight' [1]"
        assert len(lines) == 6
    assert "holds 24 tensors; name one" in refusal("run cast m.safetensors --out f32")


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (entry(shape=[10**9, 10**3], data_offsets=[0, 4 * 10**12]), "truncated"),
        (entry(shape=[10**9, 10**3]), "needs 4000000000000 bytes"),
        (entry(shape=[1]), "needs 4 bytes"),
        (entry(shape=[-2]), "no valid shape"),
        (entry(shape=[2.0]), "no valid shape"),
        (entry(shape=[2**63]), "no valid shape"),
        (entry(data_offsets=[8, 0]), "data_offsets"),
        (entry(data_offsets=[0]), "data_offsets"),
        (entry(dtype="F8_E8M0"), "'F8_E8M0'"),
        (entry(dtype=4), "no dtype"),
        (entry(shape=[[2]]), "no valid shape"),
        (entry() | {"y": entry(shape=[1], data_offsets=[4, 8])["x"]}, "'x' and 'y' overlap"),
        (entry() | {"y": entry()["x"]}, "overlap"),
        (json.dumps(entry() | {"y": entry()["x"]}).replace('"y"', '"x"'), "two tensors are named"),
        ({"x": 1}, "no dtype"),
        ({}, "no tensor"),
        ('{"x": ', "not a JSON object"),
        pytest.param('{"__metadata__":' + "[" * 10**5 + "]" * 10**5 + "}", "nested", id="deep"),
    ],
)
def test_a_bad_header_is_refused(header, cause):
    write_file(header, bytes(8))
    assert cause in refusal("run cast m.safetensors:x --out f32 -o out.npy")


@pytest.mark.parametrize("lost", [1, 20])
def test_a_file_cut_short_is_neither_read_nor_added_to(lost):
    save(x=np.float32([1]))
    write_file(entry(), bytes(8))
    os.truncate("m.safetensors", os.path.getsize("m.safetensors") - lost)
    assert "truncated" in refusal("run cast m.safetensors:x --out f32")
    assert "truncated" in refusal("run cast x.npy --out f32 -o m.safetensors:y")


def test_runs_that_add_to_one_file_at_once_lose_no_tensor():
    np.save("x.npy", np.ones(100_000, np.float32))
    names = [f"t{number}" for number in range(8)]
    command = "run cast x.npy --out f32 --target reference -o all.safetensors:"
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(widen, [command + name for name in names]))
    assert sorted(load_file("all.safetensors")) == names


@pytest.mark.parametrize("blank", [" ", "\n\t  "])
def test_a_header_may_begin_with_blanks(blank):
    write_file(blank + json.dumps(entry()), np.float32([1, 2]).tobytes())
    assert run("cast m.safetensors:x --out f64").tolist() == [1, 2]


def test_any_metadata_and_unknown_fields_are_kept():
    metadata = {"a": 'é"', "shape": [1, -2, 0.5, {"b": None, "c": []}], "dtype": {"d": True}}
    more = {"notes": [{"shape": [9]}, 1], "other": {"dtype": "I8"}}
    write_file({"x": entry()["x"] | more, "__metadata__": metadata}, np.float32([1, 2]).tobytes())
    widen("run cast m.safetensors:x --out f32 --target reference -o m.safetensors:y")
    written = Path("m.safetensors").read_bytes()
    assert json.loads(written[8:-16])["__metadata__"] == metadata
    assert more.items() <= json.loads(written[8:-16])["x"].items()
    assert written[-16:] == np.float32([1, 2, 1, 2]).tobytes()


def test_a_file_of_named_tensors_is_not_replaced_by_a_npy_file():
    save_file({"a": np.float32([1])}, "m.safetensors")
    os.symlink("m.safetensors", "link.npy")
    assert "would be lost" in refusal("run cast m.safetensors --out bf16 -o link.npy")


def test_without_a_name_only_the_tensor_out_is_replaced():
    save_file({"a": np.array([True])}, "m.safetensors", metadata={"format": "pt"})
    for command in "cast m.safetensors --out f64", "reduce m.safetensors:a --op max":
        widen(f"run {command} --target reference -o m.safetensors")
    with safetensors.safe_open("m.safetensors", "np") as file:
        assert (file.keys(), file.metadata()) == (["a", "out"], {"format": "pt"})
        assert_same(file.get_tensor("out"), np.array(True))


def test_a_header_past_the_formats_limit_is_refused():
    Path("m.safetensors").write_bytes((10**8 + 1).to_bytes(8, "little") + b"{")
    os.truncate("m.safetensors", 2 * 10**8)
    assert "longer than 100 MB" in widen("list m.safetensors", status=2).stderr


def test_a_header_too_large_for_the_memory_is_a_message():
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, [80 << 20] * 2)

    write_file(f'{{"__metadata__": [{"[]," * 4_000_000}0]}}')
    assert "out of memory" in refusal("list m.safetensors", status=1, preexec_fn=limit_memory)
