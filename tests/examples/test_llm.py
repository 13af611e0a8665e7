"""widen-llm on a small random model with every type of weights, and on SmolLM2."""

import hashlib
import itertools
import json
import os
import random
import re
import subprocess
from pathlib import Path

import convert
import gguf
import numpy as np
import pytest
import tokenizers
from gguf_files import FORMATS, TYPES, records, split_gguf
from huggingface_hub import hf_hub_download
from llama import LLM, forward, llm, logits_of
from toolchain import ROOT, levels, ptxas, run

LEVELS = levels(os.environ["WIDEN"])
CONFIG = {
    "max_position_embeddings": 300,
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "rms_norm_eps": 1e-5,
    "rope_theta": 5e5,
    "vocab_size": 70,
}
SHAPES = {
    **dict.fromkeys(["attn_q", "attn_output"], (256, 256)),
    **dict.fromkeys(["attn_k", "attn_v"], (128, 256)),
    **dict.fromkeys(["ffn_up", "ffn_gate"], (512, 256)),
    "ffn_down": (256, 512),
}
TOKENS = [at * at % 70 for at in range(270)]


def write_model(path, change=lambda writer: None, architecture="llama"):
    writer = gguf.GGUFWriter(path, architecture)
    convert.describe(writer, CONFIG)
    generator, kinds = np.random.default_rng(1), itertools.cycle([*FORMATS, "f32", "f16", "bf16"])

    def add_matrix(name, shape):
        """Returns the size of its values."""
        kind = next(kinds)
        data = generator.normal(0, 0.05, shape).astype("f4")
        data = records(kind, shape) if kind in FORMATS else gguf.quantize(data, TYPES[kind])
        writer.add_tensor(f"{name}.weight", data, raw_dtype=TYPES[kind])
        return np.sqrt(np.mean(gguf.dequantize(data, TYPES[kind]) ** 2))

    def add_norm(name, size):
        writer.add_tensor(f"{name}.weight", generator.uniform(0.5, 1, 256).astype("f4") / size)

    add_matrix("token_embd", (70, 256))
    for layer in "blk.0.", "blk.1.":
        size = max(add_matrix(layer + name, shape) for name, shape in SHAPES.items())
        add_norm(layer + "attn_norm", 16 * size)
        add_norm(layer + "ffn_norm", 16 * size)
    add_norm("output_norm", 16 * add_matrix("output", (70, 256)))
    writer.add_tensor("rope_freqs.weight", np.linspace(1, 8, 32, dtype="f4"))
    change(writer)
    convert.finish(writer)
    return path


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("llm") / "small.gguf")


def test_every_type_agrees_with_f64(small):
    right = forward(small, TOKENS)
    errors = [abs(logits_of(small, TOKENS, *mode) - right).max() for mode in (["--exact"], [])]
    assert errors[0] < 1e-3 * right.std() < errors[1] < 0.2 * right.std()


@pytest.mark.parametrize("mode", [[], ["--exact"]])
def test_the_logits_have_the_same_bits_in_any_setting(small, mode):
    right = logits_of(small, TOKENS, *mode).view("u4")
    settings = [["--chunk", chunk, "--threads", 7 if chunk == 1 else 1] for chunk in (1, 7)]
    for words in settings + [["--target", level] for level in LEVELS]:
        np.testing.assert_array_equal(logits_of(small, TOKENS, *mode, *words).view("u4"), right)
    by_reference = logits_of(small, TOKENS[:9], *mode, "--target", "reference")
    np.testing.assert_array_equal(by_reference.view("u4"), right[:9])


@pytest.fixture
def emulated_cuda(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", os.environ["STAND_IN"])
    monkeypatch.setenv("STAND_IN_EMULATES", "1")


# Nine tokens take the tiles, and the tenth the kernels for few rows.
@pytest.mark.parametrize(("mode", "count"), [([], 10), (["--exact"], 2)])
def test_cuda_gives_the_cpus_logits(small, emulated_cuda, mode, count):
    got = logits_of(small, TOKENS[:count], *mode, "--target", "cuda", "--chunk", 9)
    np.testing.assert_array_equal(
        got.view("u4"), logits_of(small, TOKENS[:count], *mode).view("u4")
    )


def test_cuda_generates_with_its_weights_and_cache_on_the_device(small, emulated_cuda, monkeypatch):
    words = ["--tokens", "1,2", "--chunk", 1, "-n", 2]
    assert llm(small, *words, "--target", "cuda").stdout == llm(small, *words).stdout
    monkeypatch.delenv("STAND_IN_EMULATES")
    calls = llm(small, *words, "--target", "cuda", status=1).stdout
    # Of each token, its embedding and its angles. Nothing ran, so the logits are NaN.
    copies = re.findall(r"(?:up|down)load \d+", calls[calls.index("launch") :])
    assert copies[:3] == ["upload 1024", "upload 256", "download 280"]


def test_cuda_needs_no_memory_pools(small, emulated_cuda, monkeypatch):
    monkeypatch.setenv("STAND_IN_NO_POOLS", "1")
    np.testing.assert_array_equal(logits_of(small, [1], "--target", "cuda"), logits_of(small, [1]))


def test_a_failure_of_cuda_is_named(small, emulated_cuda, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAIL", "cuMemAllocAsync:2")
    said = llm(small, "--tokens", 1, "--target", "cuda", status=1).stderr
    assert "cuMemAllocAsync failed with STAND_IN_ERROR_2" in said


def test_the_rotary_kernel_assembles(tmp_path):
    source = (ROOT / "apps/examples/llm/rotary.cpp").read_text()
    (tmp_path / "turn.ptx").write_text(re.search(r'R"\((.*)\)"', source, re.DOTALL)[1])
    run(ptxas(), "-arch=sm_90", tmp_path / "turn.ptx", "-o", tmp_path / "turn.cubin")
    assert b"turn" in (tmp_path / "turn.cubin").read_bytes()


def test_generating_takes_the_greatest_logit_until_the_context_is_full(small):
    done = llm(small, "--tokens", ",".join(map(str, TOKENS)), "--chunk", 100, "-n", 1000)
    made = list(map(int, done.stdout.split(",")))
    assert made == logits_of(small, TOKENS + made[:-1]).argmax(-1)[269:].tolist()
    assert len(made) == 31
    assert "context is full" in done.stderr
    assert "tokens a second" in done.stderr


def test_a_model_that_cannot_be_mapped_gives_the_same_tokens(small):
    words = ["--tokens", "1,2,3", "-n", "9"]
    command = [LLM, "/dev/stdin", *words]
    piped = subprocess.run(command, input=small.read_bytes(), capture_output=True, check=True)
    assert piped.stdout.decode() == llm(small, *words).stdout


def test_a_split_model_is_one(small):
    names = [each.name for each in gguf.GGUFReader(small).tensors if each.name != "output.weight"]
    first, second = split_gguf(small, names, ["output.weight"])
    np.testing.assert_array_equal(logits_of(first, TOKENS[:3]), logits_of(small, TOKENS[:3]))
    os.remove(second)
    assert f"{second} is missing" in llm(first, "--tokens", 1, status=2).stderr


def put(writer, name, values):
    del writer.tensors[0][name]
    writer.add_tensor(name, values.astype("f4"))


@pytest.mark.parametrize("target", ["host", "cuda"])
@pytest.mark.parametrize(
    ("name", "rows", "value", "cause"),
    [
        ("output", 70, np.nan, "logits are NaN"),
        ("blk.0.attn_k", 128, 1e9, "a key of layer 0 is too large for the f16 cache"),
        ("blk.1.attn_v", 128, 1e9, "a value of layer 1 is too large for the f16 cache"),
    ],
)
def test_a_number_that_is_lost_is_a_failure(
    tmp_path, emulated_cuda, target, name, rows, value, cause
):
    weights = np.zeros((rows, 256))
    weights[-1, 0] = value
    model = write_model(tmp_path / "m.gguf", lambda writer: put(writer, f"{name}.weight", weights))
    words = ["--tokens", 1, "--target", target, "--logits", tmp_path / "l.npy"]
    assert cause in llm(model, *words, status=1).stderr
    assert not words[-1].exists()


def test_keys_that_change_nothing_are_accepted(small, tmp_path):
    def describe(writer):
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(1)
        writer.add_rope_scaling_attn_factors(1)
        writer.add_causal_attention(True)
        writer.add_expert_count(0)
        writer.add_value_length(64)
        writer.add_name("small")
        writer.add_string("quantize.imatrix.file", "imatrix.dat")

    model = write_model(tmp_path / "m.gguf", describe)
    np.testing.assert_array_equal(logits_of(model, TOKENS[:3]), logits_of(small, TOKENS[:3]))


def spoil_type(writer):
    del writer.tensors[0]["output.weight"]
    writer.add_tensor("output.weight", records("tq2_0", (70, 256)), raw_dtype=TYPES["tq2_0"])


@pytest.mark.parametrize(
    ("options", "words", "cause"),
    [
        ({"architecture": "gemma"}, ["--tokens", 1], "architecture is 'gemma'"),
        ({"change": lambda w: w.add_tokenizer_model("llama")}, ["-p", "a"], "tokenizer is 'llama'"),
        ({"change": lambda w: w.add_string("llama.rope.scaling.type", "yarn")}, [], "'yarn'"),
        ({"change": lambda w: w.add_tensor("blk.0.attn_q.bias", np.ones(1, "f4"))}, [], "q.bias"),
        ({"change": lambda w: w.add_key_length(32)}, [], "rope_freqs.weight has shape [32]"),
        ({"change": lambda w: w.add_rope_scaling_factor(2)}, [], "'linear'"),
        ({"change": lambda w: w.add_causal_attention(False)}, [], "'llama.attention.causal'"),
        ({"change": lambda w: w.add_rope_scaling_attn_factors(2)}, [], "scaling.attn_factor'"),
        ({"change": lambda w: w.add_uint32("prism.hadamard.version", 1)}, [], "'prism.hadamard"),
        ({"change": lambda w: w.add_expert_count(8)}, [], "has experts"),
        ({"change": spoil_type}, [], "has type tq2_0"),
        ({}, ["--tokens", ",".join("1" * 301)], "301 tokens, but the model's context has room"),
        ({}, ["--tokens", "1,70"], "token 70 is past"),
        ({}, ["--tokens", "1,,2"], "--tokens has ''"),
        ({}, ["--tokens", 1, "--chunk", 0], "--chunk has '0'"),
        ({}, ["--tokens", 1, "-p", "a"], "either -p or --tokens"),
    ],
)
def test_what_cannot_run_is_refused_by_name(tmp_path, options, words, cause):
    model = write_model(tmp_path / "m.gguf", **options)
    logits = ["--logits", tmp_path / "l.npy"]
    assert cause in llm(model, *(words or ["--tokens", 1]), *logits, status=2).stderr
    assert not logits[1].exists()


def write_speaker(path, word, describe=lambda writer: None, kind="CONTROL", pattern="gpt-2"):
    """Tokens 0 and 1 begin and end a text, 2 is `word`, and 3 is "a". It only ever says `word`."""

    def change(writer):
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(pattern)
        writer.add_token_list(["<B>", "<E>", word, "a", "aa"])
        writer.add_token_types([3, 3, gguf.TokenType[kind], 1, 1])
        writer.add_token_merges(["a a"])
        writer.add_bos_token_id(0)
        writer.add_eos_token_id(1)
        put(writer, "token_embd.weight", np.full((70, 256), 1e6))
        put(writer, "output.weight", np.eye(70)[:, 2:3] * np.ones(256))
        describe(writer)

    return write_model(path, change)


@pytest.mark.parametrize(
    ("word", "describe", "steps"),
    [
        ("<|im_start|>", lambda writer: None, True),
        ("<|im_end|>", lambda writer: None, False),
        ("<|eot_id|>", lambda writer: None, False),
        ("<|endoftext|>", lambda writer: None, False),
        ("<|done|>", lambda writer: writer.add_eom_token_id(2), False),
    ],
)
def test_generating_stops_at_the_end_of_a_turn(tmp_path, word, describe, steps):
    model = write_speaker(tmp_path / "m.gguf", word, describe, "USER_DEFINED")
    assert llm(model, "-p", "a", "-n", 2).stdout == word * 2 * steps + "\n"


@pytest.mark.parametrize(
    ("options", "prompt", "tokens"),
    [
        *[({"pattern": name}, "a", "0,3") for name in ("llama3", "llama-v3", "falcon3")],
        ({"pattern": "llama-bpe"}, "<B>a", "0,3"),
        ({"describe": lambda writer: writer.add_add_eos_token(True)}, "a", "3,1"),
        ({"describe": lambda writer: writer.add_add_eos_token(True)}, "a<E>", "3,1"),
        ({"kind": "UNKNOWN"}, "a<unk>a", "3,2,3"),
    ],
)
def test_special_tokens(tmp_path, options, prompt, tokens):
    model = write_speaker(tmp_path / "m.gguf", "<unk>", **options)
    assert llm(model, "-p", prompt, "--print-tokens").stdout == tokens + "\n"


def test_a_tokenizer_that_normalizes_is_refused(tmp_path):
    key = "tokenizer.ggml.normalizer.lowercase"
    model = write_speaker(tmp_path / "m.gguf", "b", lambda writer: writer.add_bool(key, True))
    assert key in llm(model, "-p", "a", status=2).stderr


@pytest.fixture(scope="module")
def vocabulary():
    try:
        for name in "config.json", "model.safetensors", "tokenizer.json":
            path = hf_hub_download(convert.MODEL, name)
    except Exception as error:  # each version of the client has its own network errors
        pytest.skip(f"{convert.MODEL} could not be downloaded: {error}")
    return json.loads(Path(path).read_text(encoding="utf-8"))


# As Llama 3's tokenizer.json has it.
LLAMA_3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
WORDS = (
    "the Widen's I'LL we've x'S naïve Straße Ελλάδα привет 漢字 かな 한국어 عربى हिन्दी "
    "½ ² ٣ Ⅷ 1 2024 3.14 1,000 ... ?! -- == $ _ ' <|im_start|> <|im_end| 🙂 👩\u200d👧 🇩🇪 e\u0301"
)
PIECES = [
    *WORDS.split(),
    *[" ", "  ", "   ", "\n", "\r\n", "\t", "\x0b", "\x04", "\x1c", "\x85", "\xa0", "\u180e"],
    *["\u2003", "\u2028", "\u200b", "\u3000", "\ufeff", "\U000f0000", "a" * 300, " ", " ", " "],
]


@pytest.mark.parametrize("pattern", ["smollm", "gpt-2", "llama-bpe"])
def test_the_tokenizer_agrees_with_the_tokenizers_package(vocabulary, pattern, tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "words.gguf", "llama")
    writer.add_context_length(1)
    convert.add_tokenizer(writer, vocabulary, pattern)
    convert.finish(writer)
    spell = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    split = {
        "type": "Split",
        "pattern": {"Regex": LLAMA_3},
        "behavior": "Isolated",
        "invert": False,
    }
    changes = {
        "gpt-2": {"pre_tokenizer": spell | {"use_regex": True}},
        "llama-bpe": {
            "pre_tokenizer": {
                "type": "Sequence",
                "pretokenizers": [split, spell | {"use_regex": False}],
            },
            "model": vocabulary["model"] | {"ignore_merges": True},
        },
    }
    theirs = tokenizers.Tokenizer.from_str(json.dumps(vocabulary | changes.get(pattern, {})))
    text = "".join(random.Random(1).choices(PIECES, k=5000))
    own = llm(tmp_path / "words.gguf", "-p", text, "--print-tokens").stdout
    assert list(map(int, own.split(","))) == theirs.compile().encode(text).ids


def test_smollm2_answers_and_has_the_checksum_of_the_readme(vocabulary, tmp_path):
    model = tmp_path / "smollm2.gguf"
    convert.convert(model, "q8_0")
    prompt = "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n"
    assert "Paris" in llm(model, "-p", prompt, "-n", 12).stdout
    logits_of(model, range(1000, 1020))
    digest = hashlib.sha256(Path(f"{model}.npy").read_bytes()).hexdigest()
    model.unlink()
    assert f"`{digest[:16]}`" in (ROOT / "README.md").read_text()
