"""The random models of llama.cpp's test-llama-archs, and its test-backend-ops."""

import os
import re

import pytest
from programs import BIN, alone, context, crowded, logits, run, squared_error

COUNT = 140
# A token of these sees the later ones in its batch.
NOT_CAUSAL = {"dream-dense", "llada-dense", "llada-moe-moe", "rnd1-moe"}
# The manual gives the causes.
MOVE_WITH_THE_BATCH = {"minimax-01-moe", "minimax-m3-moe"}
MOVE_IN_A_SHARED_CACHE = {"grok-moe", "minimax-01-moe"}
CANNOT_SHARE = {"plamo2-dense"}
OPERATIONS = [
    "MUL_MAT",
    "MUL_MAT_ID",
    "FLASH_ATTN_EXT",
    "SET_ROWS",
    "ROPE",
    "SOFT_MAX",
    "RMS_NORM",
    "NORM",
    "TANH,SIGMOID,EXP,SILU,GELU,GELU_ERF,GELU_QUICK",
    "SWIGLU,GEGLU,GEGLU_ERF,GEGLU_QUICK,SWIGLU_CLAMP,SWIGLU_OAI",
]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    run(BIN / "test-llama-archs", "-s", 1, "-o", folder, env=os.environ)
    yield {path.stem: path for path in sorted(folder.glob("*.gguf"))}
    for path in folder.iterdir():
        path.unlink()


def test_every_model_agrees_with_ggml_and_keeps_its_bits(models):
    errors, moved = {}, {"threads": set(), "batch": set(), "sharing": set()}
    for name, path in models.items():
        whole, others = context() + alone(COUNT, 512), [("threads", context(2) + alone(COUNT, 512))]
        if name not in NOT_CAUSAL:
            others += [("batch", context() + alone(COUNT, chunk)) for chunk in (1, 7)]
        if name not in NOT_CAUSAL | CANNOT_SHARE:
            others += [("sharing", context(sequences=3) + crowded(COUNT))]
        first, *rest = logits(path, whole, *(script for _, script in others))
        errors[name] = squared_error(first, logits(path, whole, env=os.environ)[0])
        for (change, _), values in zip(others, rest, strict=True):
            if values.tobytes() != first.tobytes():
                moved[change].add(name)
    print(f"{len(models)} models; the greatest error is {max(errors.values()):.2g}")
    assert {name: error for name, error in errors.items() if not error < 1e-6} == {}
    assert list(moved.values()) == [set(), MOVE_WITH_THE_BATCH, MOVE_IN_A_SHARED_CACHE]


@pytest.mark.parametrize(
    ("name", "file_type"),
    [
        ("llama-dense", "Q4_K_M"),
        ("qwen3moe-moe", "Q4_0"),
        ("gpt-oss-moe", "MXFP4_MOE"),
        ("gemma2-dense", "Q3_K_M"),
        ("phi3-dense", "IQ3_S"),
        ("deepseek2-moe", "Q8_0"),
    ],
)
def test_a_quantized_model_is_as_close_as_in_ggml(models, name, file_type, tmp_path):
    quantized, decoded = tmp_path / "quantized.gguf", tmp_path / "decoded.gguf"
    run(BIN / "llama-quantize", models[name], quantized, file_type)
    run(BIN / "llama-quantize", "--allow-requantize", quantized, decoded, "F32")
    whole = context() + alone(COUNT, 512)
    right = logits(decoded, whole, env=os.environ)[0]
    own, *others = logits(
        quantized, whole, context(2) + alone(COUNT, 1), context(sequences=3) + crowded(COUNT)
    )
    errors = [squared_error(x, right) for x in (own, logits(quantized, whole, env=os.environ)[0])]
    print(f"{name} {file_type}: Widen's error is {errors[0]:.2g}, and ggml's {errors[1]:.2g}")
    assert errors[0] <= 2 * errors[1]
    assert all(each.tobytes() == own.tobytes() for each in others)


@pytest.mark.parametrize("names", OPERATIONS)
def test_ggmls_own_tests_pass(names):
    done = run(BIN / "test-backend-ops", "-b", "CPU", "-o", names)
    assert b"Widen: the CPU's" in done.stderr
    passed, count = re.search(rb"(\d+)/(\d+) tests passed", done.stdout).groups()
    print(names, int(passed))
    assert passed == count != b"0"
