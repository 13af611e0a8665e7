"""GGUF files for tests: by the gguf package, or field by field where it would refuse."""

import struct

import gguf
import numpy as np

TYPES = {member.name.lower(): member for member in gguf.GGMLQuantizationType}
# Where each format's f16 scales lie in a record.
SCALES = {
    **dict.fromkeys(["q8_0", "q4_0", "q5_0", "iq4_nl", "iq4_xs"], (0,)),
    **dict.fromkeys(["q4_1", "q5_1", "q4_k", "q5_k"], (0, 2)),
    "q6_k": (208,),
    "mxfp4": (),
    "q2_k": (80, 82),
    "q3_k": (108,),
}
FORMATS = list(SCALES)
U8, U32, STRING, ARRAY, U64 = 0, 4, 8, 9, 10


def records(name, shape):
    """The bytes of a tensor of that many weights, with any codes and moderate scales."""
    weights, size = gguf.GGML_QUANT_SIZES[TYPES[name]]
    generator = np.random.default_rng([TYPES[name], *shape])
    data = generator.integers(0, 256, (np.prod(shape) // weights, size), np.uint8)
    for at in SCALES.get(name, ()):
        data[:, at : at + 2] = generator.normal(0, 0.01, (len(data), 1)).astype("f2").view("u1")
    if name == "mxfp4":
        data[:, 0] = generator.integers(120, 130, len(data))
    return data.reshape(*shape[:-1], shape[-1] // weights * size)


def write_gguf(path, tensors, describe=lambda writer: None, **options):
    """A tensor is an array, or a type's name and its bytes."""
    writer = gguf.GGUFWriter(path, "test", **options)
    describe(writer)
    for name, tensor in tensors.items():
        if isinstance(tensor, tuple):
            writer.add_tensor(name, tensor[1], raw_dtype=TYPES[tensor[0]])
        else:
            writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def split_gguf(path, *parts):
    """Copies a file's tensors, in these groups of names, to NAME-0000I-of-0000N.gguf."""
    reader = gguf.GGUFReader(path)
    tensors = {each.name: (each.tensor_type.name.lower(), each.data) for each in reader.tensors}
    paths = []
    for number, names in enumerate(parts):

        def describe(writer, number=number):
            writer.kv_data[0].clear()
            for name, field in reader.fields.items():
                if number == 0 and not name.startswith("GGUF."):
                    writer.add_key_value(name, field.contents(), field.types[0])
            writer.add_uint16("split.no", number)
            writer.add_uint16("split.count", len(parts))
            writer.add_int32("split.tensors.count", len(tensors))

        paths.append(f"{str(path).removesuffix('.gguf')}-{number + 1:05}-of-{len(parts):05}.gguf")
        write_gguf(paths[-1], {name: tensors[name] for name in names}, describe)
    return paths


def string(text):
    return struct.pack("<Q", len(text)) + text


def key(name, type_id, value):
    return string(name) + struct.pack("<I", type_id) + value


def array(type_id, count, elements=b""):
    return struct.pack("<IQ", type_id, count) + elements


def alignment_key(value):
    return key(b"general.alignment", U32, struct.pack("<I", value))


def entry(name=b"x", shape=(8,), type_id=0, offset=0):
    return string(name) + struct.pack(
        f"<I{len(shape)}QIQ", len(shape), *shape[::-1], type_id, offset
    )


def image(entries=(), keys=(), data=bytes(64), version=3, alignment=32, counts=None):
    header = b"GGUF" + struct.pack("<IQQ", version, *(counts or (len(entries), len(keys))))
    header += b"".join([*keys, *entries])
    return header + bytes(-len(header) % alignment) + data
