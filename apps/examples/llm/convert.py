"""Fetches SmolLM2 and writes it as a GGUF file, with the gguf package."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (it teaches NumPy bf16)
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
Config = dict[str, Any]


def read_json(name: str) -> Config:
    found: Config = json.loads(Path(hf_hub_download(MODEL, name)).read_text(encoding="utf-8"))
    return found


def describe(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: Config, pattern: str) -> None:
    ids = tokenizer["model"]["vocab"]
    special = {each["content"] for each in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pattern)
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if each in special else kinds.NORMAL for each in tokens])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    writer.add_add_bos_token(False)


def in_pairs(weights: NDArray[Any], heads: int) -> NDArray[Any]:
    """The hub's models turn elements that are half a head apart, and GGUF's turn neighbours."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def convert(path: Path, type_name: str) -> None:
    config = read_json("config.json")
    unfinished = path.with_name(path.name + ".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    describe(writer, config)
    add_tokenizer(writer, read_json("tokenizer.json"), "smollm")
    writer.add_chat_template(read_json("tokenizer_config.json")["chat_template"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, stored in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        weights, part = stored.astype(np.float32), name.split(".")[-2]
        weights = in_pairs(weights, heads[part]) if part in heads else weights
        kind = gguf.GGMLQuantizationType[type_name.upper() if weights.ndim == 2 else "F32"]
        own = str(names.get_name(name, try_suffixes=[".weight"]))
        writer.add_tensor(own, gguf.quantize(weights, kind), raw_dtype=kind)
    finish(writer)
    os.replace(unfinished, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=f"Writes {MODEL} as a GGUF file.")
    parser.add_argument("output", type=Path)
    parser.add_argument("--type", choices=["f32", "f16", "bf16", "q8_0", "q4_0"], default="q8_0")
    options = parser.parse_args()
    convert(options.output, options.type)
