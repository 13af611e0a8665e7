"""Reading and writing GGUF files, with the gguf package as the judge."""

import os
import resource
import struct
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
from gguf_files import (
    ARRAY,
    FORMATS,
    STRING,
    TYPES,
    U8,
    U64,
    alignment_key,
    array,
    entry,
    image,
    key,
    records,
    split_gguf,
    string,
    write_gguf,
)
from harness import DTYPES, WIDEN, assert_same, random, refusal, run, save, widen

PLAIN = ["f64", "f32", "f16", "bf16", "i8", "i16", "i32", "i64"]
UNSUPPORTED = sorted(TYPES.keys() - {*PLAIN, *FORMATS, "f8_e4m3"})
W = random((3, 5))
WRITE = "run cast w.npy --out f32 --target reference -o"


@pytest.fixture(autouse=True)
def an_input(in_an_empty_folder):
    save(w=W)


def tensors_of(path):
    return {
        tensor.name: (tensor.tensor_type, tensor.shape.tolist()[::-1], tensor.data.tobytes())
        for tensor in gguf.GGUFReader(path).tensors
    }


def metadata_of(path):
    fields = gguf.GGUFReader(path).fields
    del fields["GGUF.tensor_count"]
    return [(name, [part.tobytes() for part in field.parts]) for name, field in fields.items()]


def every_kind_of_value(writer):
    for kind in gguf.GGUFValueType:
        value = {"STRING": "naïve", "ARRAY": [["a", ""], ["bc"]]}.get(kind.name, 1)
        writer.add_key_value(f"one.{kind.name.lower()}", value, kind)
        writer.add_key_value(f"two.{kind.name.lower()}", [value] * 2, kind.ARRAY, kind)


@pytest.mark.parametrize("name", PLAIN)
def test_plain_types_are_read_and_written(name):
    x = random((2, 3, 5), name)
    write_gguf("m.gguf", {"w": W, "x": (name, x.view("u1"))}, every_kind_of_value)
    assert_same(run("cast m.gguf:x --out f64"), x.astype("f8"))
    widen(f"run cast m.gguf:x --out {name} --target reference -o y.gguf:y")
    assert tensors_of("y.gguf") == {"y": (TYPES[name], [2, 3, 5], x.tobytes())}


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("alignment", [1, 8, 4096])
def test_versions_and_alignments(version, alignment):
    entries = [entry(b"ww", W.shape, 0, alignment), entry(b"first", (1,), TYPES["i8"])]
    data = bytes(alignment) + W.tobytes()
    Path("m.gguf").write_bytes(image(entries, [alignment_key(alignment)], data, version, alignment))
    assert_same(run("cast m.gguf:ww --out f32"), W)


def test_addresses():
    write_gguf("M.GGUF", {"blk.0:w": W})
    assert_same(run("cast M.GGUF --out f32"), W)
    widen(WRITE, "M.GGUF:blk.1:w")
    assert "holds 2 tensors; name one, as in M.GGUF:TENSOR" in refusal("run cast M.GGUF --out f32")
    assert "are:\n  'blk.1:w' [3, 5]\n" in refusal("run cast M.GGUF:blk.1:v --out f32")
    os.rename("M.GGUF", "weights.bin")
    assert_same(run("cast weights.bin:blk.1:w --out f32"), W)


def test_a_count_that_looks_like_a_brace_is_not_taken_for_safetensors():
    write_gguf("m.gguf", {f"w{at}": W for at in range(ord("{"))})
    assert_same(run("cast m.gguf:w7 --out f32"), W)


def test_an_unsupported_type_is_refused_by_name_and_only_when_asked_for():
    write_gguf("m.gguf", {name: (name, records(name, (2, 256))) for name in UNSUPPORTED} | {"w": W})
    assert_same(run("cast m.gguf:w --out f32"), W)
    for name in UNSUPPORTED:
        message = refusal(f"run cast m.gguf:{name} --out f32")
        assert f"m.gguf: tensor '{name}' has type {name}, which Widen cannot read" in message


def test_a_tensor_of_an_unknown_type_is_kept():
    entries = [entry(b"w", (8,), 0, 64), entry(b"new", (99,), 200), entry(b"end", (9,), 201, 96)]
    data = bytes(range(1, 111))
    Path("m.gguf").write_bytes(image(entries, data=data))
    assert "'new' has type unknown-200" in refusal("run cast m.gguf:new --out f32")
    widen(WRITE, "m.gguf:w")
    entries = [entry(b"w", W.shape), entry(b"new", (99,), 200, 64), entry(b"end", (9,), 201, 128)]
    data = W.tobytes() + bytes(4) + data[:64] + data[96:] + bytes(18)
    assert Path("m.gguf").read_bytes() == image(entries, data=data)


def nested(depth):
    return key(b"k", ARRAY, array(ARRAY, 1) * (depth - 1) + array(U8, 0))


DAMAGED = {
    "version 1, and Widen reads versions 2 and 3": image([entry()], version=1),
    "version 4": image([entry()], version=4),
    "truncated: the data up to the end of tensor 'y'": image([entry(), entry(b"y", (9,), 0, 32)]),
    "tensor 'y' needs 4398046511136 bytes": image([entry(), entry(b"y", (2**20, 2**20), 0, 32)]),
    "tensor 'y' needs 65 bytes": image([entry(), entry(b"y", (1,), 200, 64)]),
    "too large for any file": image([entry(shape=(2**32, 2**32))]),
    "extent of a tensor is 18446744073709551615": image([entry(shape=(2**64 - 1,))]),
    "offset of a tensor is 18446744073709551584": image([entry(offset=2**64 - 32)]),
    "past the limit of 2147483647": image([entry(shape=(0, 2**31))]),
    "rank of a tensor is 9": image([entry(shape=(1,) * 9)]),
    "tensors 'x' and 'y' overlap": image([entry(shape=(9,)), entry(b"y", offset=32)]),
    "tensors 'new' and 'x' overlap": image([entry(b"new", type_id=200), entry()]),
    "gap of 32 bytes before tensor 'x'": image([entry(offset=32)]),
    "gap of 32 bytes before tensor 'y'": image([entry(), entry(b"y", offset=64)], data=bytes(96)),
    "counts 0 tensors, but describes more": image([entry()], counts=(0, 0)),
    "two tensors are named 'x'": image([entry(), entry(offset=32)]),
    "two metadata keys are named 'k'": image([entry()], [key(b"k", U8, b"1")] * 2),
    "offset 4, which is no multiple of the alignment, 32": image([entry(offset=4)]),
    "general.alignment is 0": image([entry()], [alignment_key(0)]),
    "general.alignment is 24": image([entry()], [alignment_key(24)]),
    "general.alignment is 2147483648": image([], [alignment_key(2**31)]),
    "general.alignment is not a u32": image([entry()], [key(b"general.alignment", U64, bytes(8))]),
    "q4_k is a multiple of 256": image([entry(shape=(4, 576), type_id=12)], data=bytes(9 * 144)),
    "q4_0 is a multiple of 32": image([entry(shape=(), type_id=2)]),
    "unknown type 13": image([entry()], [key(b"k", 13, b"")]),
    "nested past the limit of 8": image([entry()], [nested(9)]),
    "number of tensors is 1048577": image(counts=(2**20 + 1, 0)),
    "number of metadata keys is 65537": image(counts=(0, 2**16 + 1)),
    "length of a name is 65536": image([entry(b"x" * 2**16)]),
    "length of a string is 9223372036854775808": image(
        [], [key(b"k", STRING, struct.pack("<Q", 2**63))]
    ),
    "length of an array is 2305843009213693952": image([], [key(b"k", ARRAY, array(U64, 2**61))]),
    "next field needs 8000 bytes": image([], [key(b"k", ARRAY, array(STRING, 1000))]),
    "truncated: the header": image(counts=(2**20, 2**16)),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_file_is_named_with_the_cause(cause):
    Path("m.gguf").write_bytes(DAMAGED[cause])
    message = refusal("run cast m.gguf:x --out f32")
    assert message.startswith("widen: m.gguf: ")
    assert cause in message


@pytest.mark.parametrize("count", [256, 271])
def test_a_count_of_tensors_that_is_too_low_is_refused(count):
    write_gguf("m.gguf", {f"w{at}": W for at in range(272)})
    with open("m.gguf", "r+b") as file:
        file.seek(8)
        file.write(struct.pack("<Q", count))
    assert f"counts {count} tensors, but describes more" in refusal("run cast m.gguf:w0 --out f32")


def test_type_43_is_e4m3():
    x = random((2, 16), "e4m3")
    Path("m.gguf").write_bytes(image([entry(b"x", x.shape, 43)], data=x.tobytes()))
    assert_same(run("cast m.gguf:x --out f32"), x.astype("f4"))
    before = Path("m.gguf").read_bytes()
    widen("run cast out.npy --out e4m3 --target reference -o m.gguf:x")
    assert Path("m.gguf").read_bytes() == before


def test_any_part_of_a_split_model_stands_for_the_whole():
    write_gguf("m.gguf", {"a": W, "b": -W, "c": 2 * W})
    parts = split_gguf("m.gguf", [], ["a", "b"], ["c"])
    for part in parts:
        assert widen("list", part).stdout == widen("list m.gguf").stdout
        assert_same(run(f"cast {part}:c --out f32"), 2 * W)
    assert "takes no new tensor 'c'" in refusal(WRITE, f"{parts[0]}:c")
    widen(WRITE, f"{parts[2]}:c")
    assert_same(run(f"cast {parts[0]}:c --out f32"), W)
    os.rename(parts[2], "other.gguf")
    assert f"{parts[2]} is missing" in refusal(f"run cast {parts[0]}:a --out f32")
    assert "does not end in -00003-of-00003.gguf" in refusal("list other.gguf")
    os.symlink(parts[1], parts[2])
    assert f"{parts[2]} is not the part" in refusal("list", parts[0])


@pytest.mark.parametrize(
    ("second", "cause"), [(["a"], "two parts hold tensor 'a'"), ([], "hold 1 tensors, and not 2")]
)
def test_parts_that_do_not_add_up_are_refused(second, cause):
    write_gguf("m.gguf", {"a": W, "b": W})
    assert cause in refusal("list", split_gguf("m.gguf", ["a"], second)[0])


def test_a_header_may_reach_the_limits():
    keys = [nested(8), key(b"k" * 65535, STRING, string(b"v"))]
    Path("m.gguf").write_bytes(image([entry(shape=(1,) * 8)], keys))
    assert run("cast m.gguf --out f32").shape == (1,) * 8


def test_an_endless_header_is_refused_before_it_is_read():
    Path("m.gguf").write_bytes(image([], [key(b"k", ARRAY, array(STRING, 2**28))]))
    os.truncate("m.gguf", 2**32)
    assert "longer than the limit of 268435456" in widen("list m.gguf", status=2).stderr


def test_a_big_endian_file_is_refused():
    write_gguf("m.gguf", {"w": W.copy()}, endianess=gguf.GGUFEndian.BIG)
    assert "m.gguf: it is a big-endian GGUF file" in refusal("run cast m.gguf:w --out f32")


def test_a_file_cut_anywhere_is_refused():
    write_gguf("whole.gguf", {"w": W, "q": ("q4_0", records("q4_0", (16, 32)))})
    whole = Path("whole.gguf").read_bytes()
    for length in [*range(4, 200, 13), len(whole) - 1]:
        Path("m.gguf").write_bytes(whole[:length])
        assert "m.gguf: the file is truncated" in refusal("run cast m.gguf:w --out f32")


def test_a_large_file_is_mapped_and_not_read():
    entries = [entry(b"w", W.shape), entry(b"large", (2**16, 2**16), TYPES["i8"], 64)]
    Path("m.gguf").write_bytes(image(entries, data=W.tobytes()))
    os.truncate("m.gguf", 2**32 + 4096)
    command = "run cast m.gguf:w --out f32 --target reference -o y.npy"
    _, status, usage = os.wait4(os.posix_spawn(WIDEN, [WIDEN, *command.split()], os.environ), 0)
    assert status == 0
    assert usage.ru_maxrss < 2**21  # KiB
    assert_same(np.load("y.npy"), W)


@pytest.mark.parametrize("name", ["w", "new", ""])
@pytest.mark.parametrize("alignment", [8, 256])
def test_writing_keeps_the_other_tensors_and_the_metadata(name, alignment):
    def describe(writer):
        every_kind_of_value(writer)
        writer.add_custom_alignment(alignment)

    others = {each: (each, records(each, (3, 256))) for each in [*FORMATS, *UNSUPPORTED]}
    write_gguf("m.gguf", {"w": random(99, "f16"), "none": np.ones((0, 2), "f4")} | others, describe)
    tensors, metadata = tensors_of("m.gguf"), metadata_of("m.gguf")
    widen(WRITE, f"m.gguf:{name}".rstrip(":"))
    tensors[name or "out"] = (TYPES["f32"], [3, 5], W.tobytes())
    assert list(tensors_of("m.gguf").items()) == list(tensors.items())
    assert metadata_of("m.gguf") == metadata
    # ggml accepts no other placing.
    reader = gguf.GGUFReader("m.gguf")
    sizes = [tensor.n_bytes + -tensor.n_bytes % alignment for tensor in reader.tensors]
    starts = [tensor.data_offset for tensor in reader.tensors] + [os.path.getsize("m.gguf")]
    assert starts == np.cumsum([reader.data_offset, *sizes]).tolist()


@pytest.mark.parametrize(
    ("x", "out", "shape"),
    [
        (np.float32(3), "bf16", [1]),
        (np.ones((2, 0), "f4"), "f16", [2, 0]),
        (np.asfortranarray(W), "f32", [3, 5]),
        (W.astype("f2"), "tf32", [3, 5]),
    ],
)
def test_a_new_file_gets_one_tensor(x, out, shape):
    save(x=x)
    widen(f"run cast x.npy --out {out} --target reference -o y.gguf")
    stored = out.removeprefix("t")
    assert tensors_of("y.gguf") == {
        "out": (TYPES[stored], shape, x.astype(DTYPES[stored]).tobytes())
    }


def test_runs_at_the_same_time_lose_no_tensor():
    runs = [subprocess.Popen([WIDEN, *WRITE.split(), f"m.gguf:{name}"]) for name in "abcd"]
    assert [each.wait() for each in runs] == [0] * 4
    assert sorted(tensors_of("m.gguf")) == list("abcd")


def test_a_full_disk_leaves_the_file_as_it_was():
    write_gguf("m.gguf", {"large": random(4096)})

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert "cannot write m.gguf" in refusal(WRITE, "m.gguf:w", status=1, preexec_fn=limit)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        # A missing input shows that the refusal comes first.
        ("cast gone.npy --out f32 -o two.gguf:", "name is missing"),
        ("cast gone.npy --out f32 -o two.gguf:" + "n" * 64, "up to 63 bytes"),
        ("cast gone.npy --out f32 -o two.gguf:\udcff", "UTF-8"),
        ("cast gone.npy --out u8 -o two.gguf:y", "GGUF has no type u8"),
        ("cast gone.npy --out e5m2 -o y.gguf", "GGUF has no type e5m2"),
        ("cast gone.npy --out q4_0 -o y.npy", "only GGUF holds q4_0"),
        ("cast gone.npy --out q8_0 -o y.npz:y", "only GGUF holds q8_0"),
        ("cast gone.npy --out q8_0 -o y.safetensors:y", "only GGUF holds q8_0"),
        ("reduce bytes.npy --op max -o y.gguf", "GGUF has no type u8"),
        ("cast bytes.npy --out f32 -o y.gguf", "limit of 4 axes"),
        ("cast w.npy --out f32 -o cut.gguf:y", "cut.gguf: the file is truncated"),
        ("cast w.npy --out f32 -o cut.gguf", "cut.gguf: the file is truncated"),
        ("cast w.npy --out f32 -o other.gguf:y", "other.gguf: it is not a GGUF file"),
    ],
)
def test_a_wrong_destination_is_refused(command, cause):
    save(bytes=random((1, 1, 1, 1, 2), "u8"))
    write_gguf("two.gguf", {"a": W, "b": W})
    Path("cut.gguf").write_bytes(Path("two.gguf").read_bytes()[:-32])
    Path("other.gguf").write_bytes(Path("w.npy").read_bytes())
    assert cause in refusal(f"run {command} --target reference")
