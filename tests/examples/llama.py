"""The llama architecture in f64, and widen-llm as its users run it."""

import os
import subprocess

import gguf
import numpy as np

LLM = os.environ["LLM"]


def llm(model, *words, status=0):
    done = subprocess.run([LLM, model, *map(str, words)], capture_output=True, errors="replace")
    assert done.returncode == status, done.stderr
    return done


def logits_of(model, tokens, *words):
    path = f"{model}.npy"
    llm(model, "--tokens", ",".join(map(str, tokens)), "--logits", path, *words)
    return np.load(path)


def forward(model, tokens):
    """All is f64, but that the cache is rounded to f16."""
    reader = gguf.GGUFReader(model)
    tensors = {each.name.removesuffix(".weight"): each for each in reader.tensors}

    def key(name):
        return reader.fields[f"llama.{name}"].contents()

    def weights(name):
        return gguf.dequantize(tensors[name].data, tensors[name].tensor_type).astype("f8")

    def normed(x, name):
        eps = key("attention.layer_norm_rms_epsilon")
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * weights(name)

    heads, count = key("attention.head_count"), len(tokens)
    width = key("embedding_length") // heads
    speeds = key("rope.freq_base") ** (-np.arange(0, width, 2) / width)
    speeds /= weights("rope_freqs") if "rope_freqs" in tensors else 1
    turns = np.exp(1j * np.arange(count)[:, None, None] * speeds)
    x = weights("token_embd")[tokens]
    for layer in (f"blk.{index}." for index in range(key("block_count"))):
        h = normed(x, layer + "attn_norm")
        q, k, v = ((h @ weights(f"{layer}attn_{c}").T).reshape(count, -1, width) for c in "qkv")
        q, k = ((each.view("c16") * turns).view("f8") for each in (q, k))
        k, v = (each.astype("f2").repeat(heads // each.shape[1], 1) for each in (k, v))
        scores = np.einsum("mhd,lhd->hml", q, k) / np.sqrt(width)
        e = np.exp(scores - scores.max(-1, keepdims=True)) * np.tri(count)
        mixed = np.einsum("hml,lhd->mhd", e / e.sum(-1, keepdims=True), v).reshape(count, -1)
        x = x + mixed @ weights(layer + "attn_output").T
        h = normed(x, layer + "ffn_norm")
        gate, up = h @ weights(layer + "ffn_gate").T, h @ weights(layer + "ffn_up").T
        x = x + (gate / (1 + np.exp(-gate)) * up) @ weights(layer + "ffn_down").T
    return normed(x, "output_norm") @ weights("output" if "output" in tensors else "token_embd").T
