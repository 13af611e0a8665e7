"""The model files of the benchmark, in the mixes of types that llama.cpp's quantizer chooses."""

import subprocess
from importlib import import_module
from pathlib import Path
from typing import Any

import gguf
import numpy as np

convert: Any = import_module("convert")

Shapes = dict[str, tuple[int, ...]]
# Layers, width, the width of a feed-forward layer, experts, the experts of a token, and tokens.
RANDOM_MODELS = {
    "1B": (16, 2048, 8192, 0, 0, 128256),  # Llama 3.2 1B
    "MoE": (24, 1024, 512, 32, 8, 49152),  # Granite 3.0 1B-A400M
}
MODELS = ["135M", *RANDOM_MODELS]


def describe(path: Path, model: str, is_narrow: bool) -> tuple[gguf.GGUFWriter, Shapes]:
    layers, width, inner, experts, used, tokens = RANDOM_MODELS[model]
    if is_narrow:
        width = inner = tokens = 256
    writer = gguf.GGUFWriter(path, "llama")
    config = {
        "max_position_embeddings": 131072,
        "hidden_size": width,
        "intermediate_size": inner,
        "num_hidden_layers": layers,
        "num_attention_heads": width // 64,
        "num_key_value_heads": width // 256,
        "rms_norm_eps": 1e-5,
        "rope_theta": 5e5,
        "vocab_size": tokens,
    }
    convert.describe(writer, config)
    writer.add_tokenizer_model("none")
    layer: Shapes = dict.fromkeys(["attn_norm", "ffn_norm"], (width,))
    layer |= dict.fromkeys(["attn_q", "attn_output"], (width, width))
    layer |= dict.fromkeys(["attn_k", "attn_v"], (width // 4, width))
    dense = {"ffn_up": (inner, width), "ffn_gate": (inner, width), "ffn_down": (width, inner)}
    if experts:
        writer.add_expert_count(experts)
        writer.add_expert_used_count(used)
        layer["ffn_gate_inp"] = experts, width
    for name, shape in dense.items():
        layer |= {name + "_exps": (experts, *shape)} if experts else {name: shape}
    shapes: Shapes = {"token_embd": (tokens, width), "output_norm": (width,)}
    shapes |= {f"blk.{at}.{name}": shape for at in range(layers) for name, shape in layer.items()}
    return writer, {f"{name}.weight": shape for name, shape in shapes.items()}


def write_narrow(path: Path, model: str) -> None:
    writer, shapes = describe(path, model, is_narrow=True)
    random = np.random.default_rng(1)
    for name, shape in shapes.items():
        values = random.standard_normal(shape, np.float32) * 0.02 + (len(shape) == 1)
        writer.add_tensor(name, values)
    convert.finish(writer)


def write_wide(path: Path, model: str, narrow: Path) -> None:
    """Draws each tensor's records from the narrow model's: quantizing them all takes minutes."""
    writer, shapes = describe(path, model, is_narrow=False)
    random = np.random.default_rng(1)
    for tensor in gguf.GGUFReader(narrow).tensors:
        kind = tensor.tensor_type
        records = tensor.data.view(np.uint8).reshape(-1, gguf.GGML_QUANT_SIZES[kind][1])
        shape = gguf.quant_shape_to_byte_shape(shapes[tensor.name], kind)
        drawn = random.integers(len(records), size=np.prod(shape) // records.shape[1])
        writer.add_tensor(tensor.name, records[drawn].reshape(shape), raw_dtype=kind)
    convert.finish(writer)


def model_file(folder: Path, programs: Path, model: str, file_type: str) -> Path:
    """Each file is made once. 135M is SmolLM2, and the others have random weights."""
    folder.mkdir(parents=True, exist_ok=True)
    source, path = folder / f"{model}.gguf", folder / f"{model}-{file_type}.gguf"
    if path.exists():
        return path
    if not source.exists():
        convert.convert(source, "bf16") if model == "135M" else write_narrow(source, model)
    quantized, wide = folder / "quantized.part", folder / "wide.part"
    command = [programs / "llama-quantize", source, quantized, file_type]
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    if model == "135M":
        return quantized.rename(path)
    write_wide(wide, model, quantized)
    quantized.unlink()
    return wide.rename(path)
