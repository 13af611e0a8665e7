"""llama.cpp, through the bindings of llama-cpp-python, and the files that it quantizes."""

import ctypes
from importlib import import_module
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from problem import Array

llama: Any = import_module("llama_cpp")
convert: Any = import_module("convert")

FILE_TYPES = ["Q8_0", "Q4_0", "Q4_K_M"]
CHUNK = 512
# The shape of Llama 3.2 1B.
LARGE = {
    "max_position_embeddings": 131072,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "rms_norm_eps": 1e-5,
    "rope_theta": 5e5,
    "vocab_size": 128256,
}
SILENCE = llama.llama_log_callback(lambda *_: None)
llama.llama_log_set(SILENCE, None)
llama.llama_backend_init()


def version() -> str:
    features = llama.llama_print_system_info().decode()
    return f"llama.cpp of llama-cpp-python {llama.__version__}; {features.strip(' |')}"


def write_large(path: Path) -> None:
    """Its weights are random, and its output's are its embeddings."""
    writer = gguf.GGUFWriter(path, "llama")
    convert.describe(writer, LARGE)
    writer.add_tokenizer_model("none")
    random = np.random.default_rng(1)
    pool = random.normal(0, 0.02, 10_000_019).astype(np.float16)
    shapes = {"token_embd": (128256, 2048), "output_norm": (2048,)}
    for layer in (f"blk.{index}." for index in range(16)):
        for names, shape in (
            ("attn_norm ffn_norm", (2048,)),
            ("attn_q attn_output", (2048, 2048)),
            ("attn_k attn_v", (512, 2048)),
            ("ffn_up ffn_gate", (8192, 2048)),
            ("ffn_down", (2048, 8192)),
        ):
            shapes |= {layer + name: shape for name in names.split()}
    for name, extents in shapes.items():
        values = np.resize(np.roll(pool, random.integers(len(pool))), extents)
        writer.add_tensor(f"{name}.weight", values if values.ndim == 2 else np.ones(extents, "f4"))
    convert.finish(writer)


def model_file(folder: Path, model: str, file_type: str) -> Path:
    """`model` is 135M or 1B. The file is made once, by llama.cpp's quantizer."""
    folder.mkdir(parents=True, exist_ok=True)
    source, path = folder / f"{model}.gguf", folder / f"{model}-{file_type}.gguf"
    if path.exists():
        return path
    if not source.exists():
        convert.convert(source, "bf16") if model == "135M" else write_large(source)
    options, unfinished = llama.llama_model_quantize_default_params(), path.with_suffix(".part")
    options.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{file_type}")
    if llama.llama_model_quantize(bytes(source), bytes(unfinished), ctypes.byref(options)) != 0:
        raise SystemExit(f"llama.cpp could not quantize {source}")
    return unfinished.rename(path)


class LlamaModel:
    def __init__(self, path: Path) -> None:
        self.model = llama.llama_model_load_from_file(
            bytes(path), llama.llama_model_default_params()
        )
        self.vocabulary: int = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(self.model))

    def close(self) -> None:
        llama.llama_model_free(self.model)


class LlamaContext:
    """Its cache is in f16."""

    def __init__(self, model: LlamaModel, most_tokens: int, flash: bool) -> None:
        options = llama.llama_context_default_params()
        options.n_ctx, options.n_batch, options.n_ubatch = most_tokens, CHUNK, CHUNK
        options.flash_attn_type = int(flash)
        self.name, self.vocabulary = "llama.cpp" + " flash" * flash, model.vocabulary
        self.context = llama.llama_init_from_model(model.model, options)
        self.batch = llama.llama_batch_init(CHUNK, 0, 1)

    def close(self) -> None:
        llama.llama_batch_free(self.batch)
        llama.llama_free(self.context)

    def prepare(self, threads: int, position: int, tokens: Array, every: bool = False) -> None:
        """Forgets the tokens from `position` on."""
        llama.llama_set_n_threads(self.context, threads, threads)
        llama.llama_memory_seq_rm(llama.llama_get_memory(self.context), 0, position, -1)
        batch = self.batch
        batch.n_tokens, self.rows = len(tokens), len(tokens) if every else 1
        for at, token in enumerate(tokens.tolist()):
            batch.token[at], batch.pos[at], batch.n_seq_id[at] = token, position + at, 1
            batch.seq_id[at][0], batch.logits[at] = 0, every or at == len(tokens) - 1

    def advance(self) -> Array:
        """Returns the logits after the last token, or after every one."""
        if llama.llama_decode(self.context, self.batch) != 0:
            raise SystemExit("llama_decode failed")
        logits = llama.llama_get_logits(self.context)
        return np.ctypeslib.as_array(logits, (self.rows, self.vocabulary))
