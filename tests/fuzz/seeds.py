"""Usage: seeds.py TARGET FOLDER. Writes sound inputs for a fuzz target of parsers.cpp."""

import io
import json
import struct
import sys
import tempfile
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import safetensors.numpy

ROOT = Path(__file__).resolve().parents[2]
ARRAYS = [
    np.arange(6).reshape(2, 3).astype(dtype)
    for dtype in ("f4", "f8", "i1", "u2", "u8", "?", ml_dtypes.bfloat16)
] + [np.zeros((0, 4), "f2"), np.array(7, "i4")]


def npy():
    for index, array in enumerate([*ARRAYS, ARRAYS[0].astype(">f4"), ARRAYS[1].T]):
        file = io.BytesIO()
        np.lib.format.write_array(file, array, (index % 3 + 1, 0))
        yield file.getvalue()


def npz():
    for array, savez in zip(ARRAYS, [np.savez, np.savez_compressed] * 2, strict=False):
        file = io.BytesIO()
        savez(file, x=array, y=ARRAYS[2])
        yield file.getvalue()


def tensors():
    for array in ARRAYS:
        yield safetensors.numpy.save({"x": array, "é": ARRAYS[2]}, {"format": "np"})


def models():
    kinds = gguf.GGMLQuantizationType
    for index, name in enumerate(["F32", "BF16", "I64", "Q4_0", "Q6_K", "IQ4_XS", "MXFP4"]):
        with tempfile.NamedTemporaryFile() as file:
            writer = gguf.GGUFWriter(file.name, "seed")
            writer.add_custom_alignment(1 << index)
            writer.add_array("words", [["a", ""], ["é"]] if index % 2 else [0.5, 2.0])
            for tensor, kind in ("y", kinds.Q8_1), ("x", kinds[name]), ("z", kinds.Q1_0):
                data = np.ones((index % 3, gguf.GGML_QUANT_SIZES[kind][1]), "u1")
                writer.add_tensor(tensor, data, raw_dtype=kind)
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
            writer.close()
            yield file.read()
    # Version 2, with no metadata and a tensor of no axes.
    yield struct.pack("<4sI3Qc2IQ15xf", b"GGUF", 2, 1, 0, 1, b"x", 0, 0, 0, 1.5)


def spec():
    for line in (ROOT / "runtime/catalogue.txt").read_text().splitlines():
        if line[:1].isalpha():
            yield line.encode()
    yield b"gemm a=i16 b=u8 acc=i64 m=1 n=2147483647 k=9 a-layout=km b-layout=packed b-zero=no"


def packed():
    for type_number, columns, group, descending in (2, 16, 1, 0), (4, 8, 2, 1), (8, 12, 4, 0):
        header = struct.pack("<4i2q24x", type_number, columns, group, descending, 5, columns)
        yield b"\1WIDENPK" + header + bytes(range(160)) * 2
    yield b"\1WIDENPK" + struct.pack("<4i2q24x", 4, 8, 2, 1, 0, 2**31 - 1)


def shapes():
    yield b'm,n,k,b_layout,note\r\n1,4096,64,packed,"a ""b""\nc"\r\n,,,,\r\n7,8,9.0,nk,\r\n'
    yield b"Our shapes\n# a comment\nM; N; K; Batch; bias; alpha\n1 024;2;3;4;f32;yes\n"
    yield b"op\tlength\tinner\rmax\t300\t5\r"


def tuning():
    sample = (ROOT / "tests/cli/tuning_version_1.json").read_bytes()
    yield sample
    file = json.loads(sample)
    for entry in file["entries"]:
        for changes in {"trials": []}, {"trials": [], "schedule": "Li2018", "parameters": {}}:
            yield json.dumps(file | {"entries": [entry | changes]}).encode()


def cgroup():
    yield b"0::/outer/inner\n\x00250000 100000\n"
    yield b"5:memory:/job\n4:cpu:/job\n\x0050000\n"
    yield b"0::/\n\x009223372036854775807 2\n"


def options():
    yield from (b"tile=2x1 rows=48", b"2/8", b"1.5m", b"200ms", b"x86,arm-neon,host")


SEEDS = {
    "npy": npy,
    "npz": npz,
    "safetensors": tensors,
    "gguf": models,
    "spec": spec,
    "packed": packed,
    "shapes": shapes,
    "tuning": tuning,
    "cgroup": cgroup,
    "options": options,
}


def write(inputs, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for index, data in enumerate(inputs):
        (folder / f"seed-{index}").write_bytes(data)
    return list(folder.iterdir())


if __name__ == "__main__":
    write(SEEDS[sys.argv[1]](), Path(sys.argv[2]))
