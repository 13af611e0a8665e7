import io
import os
import resource
import zipfile
from pathlib import Path

import numpy as np
import pytest
from harness import DTYPES, assert_same, random, refusal, run, save, widen

TO_F64 = "cast x.npy --out f64"


def write_npy(header, payload=b""):
    text = header.encode()
    Path("x.npy").write_bytes(
        b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text + payload
    )


def header(descr="<f4", shape="(2,)", fortran_order=False):
    return f"{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n"


def test_fortran_order_is_honoured():
    write_npy(header("<i4", "(2, 3)", True), np.arange(1, 7, dtype="<i4").tobytes())
    assert run("reduce x.npy --op sum --axis 1").tolist() == [9, 12]


def test_an_index_counts_in_row_major_order_whatever_the_storage():
    x = np.asfortranarray([[0, 9, 0], [0, 0, 0]], np.float32)
    assert run("reduce x.npy --op argmax", x=x) == 1


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize(
    "code", ["f8", "f4", "f2", "i1", "u1", "i2", "i4", "i8", "b1", "u2", "u4", "u8"]
)
def test_every_numeric_dtype_is_read(code, byte_order, order):
    x = random((2, 3, 4), "i16").astype(np.uint16 if code == "u8" else np.int16)
    x = x.astype(byte_order + code, order=order)
    assert_same(run(TO_F64, x=x), x.astype(np.float64))


@pytest.mark.parametrize(
    ("descr", "name"),
    [
        ("<V2", "bf16"),
        ("|V2", "bf16"),
        ("|V2", "f16"),
        ("<V1", "e4m3"),
        ("|V1", "e4m3"),
        ("|V1", "e5m2"),
    ],
)
def test_a_raw_file_takes_the_type_of_its_flag(descr, name):
    write_npy(header(descr), np.array([1.5, -3], DTYPES[name]).tobytes())
    assert run(f"{TO_F64} --in {name}").tolist() == [1.5, -3]
    assert "cannot be f32" in refusal(f"run {TO_F64} --in f32")


def test_only_raw_bytes_need_their_type_named():
    for name in "bf16", "e5m2":
        assert run(TO_F64, x=np.array([1.5, -3], DTYPES[name])).tolist() == [1.5, -3]
    assert run(f"{TO_F64} --in e4m3").tolist() == [1.5, -3]
    save(x=np.ones(2, DTYPES["e4m3"]))
    assert "name their type with --in e4m3 or --in e5m2" in refusal(f"run {TO_F64}")


def test_booleans_are_0_or_1_and_their_extremes_are_booleans():
    save(x=np.uint8([255, 0, 1]).view(bool))
    assert run("reduce x.npy --op sum") == 2
    assert_same(run("reduce x.npy --op max"), np.array(True))
    assert run("reduce x.npy --op max --out u8").dtype == np.uint8
    assert widen("run reduce x.npy --op min --target reference").stdout == "bool []\nFalse\n"


@pytest.mark.parametrize("name", DTYPES)
def test_what_ml_dtypes_and_numpy_save_comes_back(name):
    x = random((3, 5), name)
    out = run(f"cast x.npy --in {name} --out {name}", x=x)
    assert out.dtype.str == (f"|V{x.itemsize}" if name in ("bf16", "e4m3", "e5m2") else x.dtype.str)
    assert (out.shape, out.tobytes()) == (x.shape, x.tobytes())


def test_tf32_takes_its_storage_width():
    out = run("cast x.npy --out tf32", x=np.float32([1, 1 + 3 * 2**-12, -2.5]))
    assert_same(out, np.float32([1, 1 + 2**-10, -2.5]))
    assert_same(run("cast x.npy --in tf32 --out f32", x=out), out)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (3, 0, 2), (1, 2) * 4])
def test_scalars_and_empty_tensors_are_read_and_written(shape):
    x = np.ones(shape, np.float32)
    assert_same(run("cast x.npy --out f32", x=x), x)
    assert (os.path.getsize("out.npy") - x.nbytes) % 64 == 0


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_header_version_is_read(version):
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, np.float32([1, 2]), version)
    assert run(TO_F64).tolist() == [1, 2]


@pytest.mark.parametrize(
    "text",
    [
        "{'descr': '<f4', 'fortran_order': False, 'shape': (2L,), }",
        '{"shape":(2,),"fortran_order":False,"descr":"<f4"} ',
        header() + " ",
    ],
)
def test_headers_of_other_writers_are_read_even_unaligned(text):
    write_npy(text, np.float32([1, 2]).tobytes())
    assert run(TO_F64).tolist() == [1, 2]


def test_a_pipe_is_read():
    file = io.BytesIO()
    np.save(file, np.float32([1, 2]))
    done = widen(
        "run reduce /dev/stdin --op sum --target reference",
        input=file.getvalue().decode("latin-1"),
        encoding="latin-1",
    )
    assert done.stdout == "f32 []\n3\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (header(shape="(1000000000, 1000)"), "needs 4000000000000 bytes, but only 8 remain"),
        (header(shape="(2147483648,)"), "past the limit of 2147483647"),
        (header(shape=str((2**31 - 1,) * 4)), "too large"),
        (header(shape=str((0,) + (2**31 - 1,) * 4)), "too large"),
        (header(shape=str((1,) * 9)), "rank 9"),
        (header(shape="(-2,)"), "an extent"),
        (header(shape=f"({10**30},)"), "an extent"),
        (header(fortran_order="1"), "True or False"),
        ("{'descr': '<f4', 'shape': (2,)}", "the key 'fortran_order'"),
        ("{'descr': '<f4', 'descr': '<f8'}", "once each"),
        ("{'descr", "a string"),
        (header() + "x", "its end"),
        (header(descr=""), "dtype ''"),
        (header(descr="\x1b[2J"), "dtype '?[2J'"),
    ],
)
def test_a_bad_header_is_refused_before_any_allocation(text, cause):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (2**28, 2**28))

    write_npy(text, bytes(8))
    message = refusal(
        f"run {TO_F64} -o out.npy",
        # ASan's shadow memory alone is larger than the limit.
        preexec_fn=None if "ASAN_OPTIONS" in os.environ else limit_memory,
    )
    assert "x.npy: " in message
    assert cause in message


@pytest.mark.parametrize("length", [0, 3, 6, 9, 10, 60, 128, 135])
def test_a_file_cut_short_is_refused(length):
    save(x=np.float32([1, 2]))
    os.truncate("x.npy", length)
    cause = "empty" if length == 0 else "neither" if length < 6 else "truncated"
    assert cause in refusal(f"run {TO_F64}")


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (np.ones(2, np.complex64), "complex"),
        (np.array([{}]), "pickled"),
        (np.array(["a"]), "'<U1'"),
        (np.ones(2, np.longdouble), "'<f16'"),
        (np.zeros(2, [("a", "f4")]), "structured"),
        (np.uint64([2**63]), "9223372036854775808 does not fit i64"),
    ],
)
def test_other_contents_are_named(x, cause):
    save(x=x)
    assert cause in refusal(f"run {TO_F64}")


def test_other_files_are_named():
    with zipfile.ZipFile("x.pt", "w") as archive:
        archive.writestr("data.pkl", "")
    Path("x.npy").write_text("version https://git-lfs.github.com/spec/v1\n")
    os.mkdir("folder")
    assert "zip archive" in refusal("run cast x.pt --out f32")
    assert "Git LFS" in refusal("run cast x.npy --out f32")
    assert "folder: Is a directory" in refusal("run cast folder --out f32")
    assert "y.npy: No such file" in refusal("run cast y.npy --out f32")
