"""Models of transformers keep their bits: pretrained ones, and small random ones."""

import functools
import hashlib
import json
import os
import subprocess
import sys

import pytest
import torch
from torch_models import MODELS, load, signal, tokens, transformers
from widen.torch import reproducible

F32, BF16 = torch.float32, torch.bfloat16
SMALL = {
    "vocab_size": 99,
    "hidden_size": 48,
    "intermediate_size": 80,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
GROUPED = {"num_key_value_heads": 2, "head_dim": 12}
FAMILIES = {
    "gemma3_text": GROUPED | {"sliding_window": 4},
    "gpt_neox": {},
    "mistral": GROUPED | {"sliding_window": 4},
    "mixtral": GROUPED | {"num_local_experts": 4},
    "olmo2": GROUPED,
    "opt": {"ffn_dim": 80, "word_embed_proj_dim": 48},
    "phi": {"partial_rotary_factor": 0.5},
    "qwen3": GROUPED,
    "qwen3_moe": GROUPED
    | {"num_experts": 4, "num_experts_per_tok": 3, "moe_intermediate_size": 16},
}
PRETRAINED = [*((name, F32) for name in MODELS), ("SmolLM2", BF16)]
CASES = [*PRETRAINED, *((name, dtype) for name in FAMILIES for dtype in (F32, BF16))]


def model_of(name, dtype):
    if name in MODELS:
        try:
            return load(name, dtype)
        except OSError as error:
            pytest.skip(f"{name} could not be downloaded: {error}")
    torch.manual_seed(1)
    config = transformers.AutoConfig.for_model(name, **SMALL | FAMILIES[name])
    return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


@pytest.fixture(scope="module", params=CASES, ids=lambda case: f"{case[0]}-{case[1]}")
def case(request):
    """The name, the model, and its result for the input alone."""
    name, dtype = request.param
    model = model_of(name, dtype)
    with torch.no_grad():
        with reproducible():
            alone = forward(name, model)
        yield name, model, alone


def prompts(name):
    return tokens(2, 9, below=20000 if name in MODELS else 99)


def forward(name, model, batch=1, side=None):
    """For the first input, which has 6 tokens if it has any. The second has 9."""
    if name == "ViT":
        return model(signal(2, 3, 224, 224)[:batch].to(model.dtype)).logits[0]
    ids, mask = prompts(name)[:batch], torch.ones(batch, 9, dtype=torch.long)
    own = slice(3, 9) if side == "left" else slice(6)
    mask[0] = 0
    ids[0, own], mask[0, own] = ids[0, :6].clone(), 1
    inputs = {"input_ids": ids, "attention_mask": mask}
    if side is None:
        inputs = {"input_ids": ids[:, own]}
    if side == "left":
        inputs["position_ids"] = (mask.cumsum(-1) - 1).clamp(min=0)
    if name == "Whisper-tiny":
        inputs = {f"decoder_{key}": value for key, value in inputs.items()}
        inputs["input_features"] = signal(2, 80, 3000)[:batch].to(model.dtype)
    return model(**inputs)[0][0, own]


def test_batches_padding_threads_and_packing_change_no_bit(case):
    name, model, alone = case
    before = torch.get_num_threads()
    for threads, side, pack in (1, "left", False), (2, "right", True), (3, None, False):
        torch.set_num_threads(threads)
        with reproducible(pack=pack):
            assert torch.equal(forward(name, model, 2 if side else 1, side), alone), side
    torch.set_num_threads(before)


def test_a_cache_changes_no_bit(case):
    name, model, alone = case
    if not model.can_generate():
        pytest.skip("it is no decoder")
    ids, cache, parts = prompts(name)[:1], None, []
    with reproducible():
        step = model
        if name == "Whisper-tiny":
            step = functools.partial(model, None, None, encoder_outputs=heard(model))
        for part in ids[:, :3], ids[:, 3:4], ids[:, 4:6]:
            result = step(part, past_key_values=cache, use_cache=True)
            cache = result.past_key_values
            parts.append(result.logits[0])
    assert torch.equal(torch.cat(parts), alone)


def heard(model):
    return model.get_encoder()(signal(2, 80, 3000)[:1])


def test_batched_generation_gives_each_prompt_its_own_scores(case):
    name, model, _ = case
    if not model.can_generate():
        pytest.skip("it is no decoder")
    ids = prompts(name)
    mask = (torch.arange(9) >= torch.tensor([[3], [0]])).long()
    sound = signal(2, 80, 3000)

    @reproducible()
    def scores(rows, first):
        inputs = {"input_ids": ids[rows, first:], "attention_mask": mask[rows, first:]}
        if name == "Whisper-tiny":
            inputs = {"input_features": sound[rows], "language": "en"}
        lengths = {"min_new_tokens": 3, "max_new_tokens": 3, "pad_token_id": 0}
        options = {"output_scores": True, "return_dict_in_generate": True, "do_sample": False}
        return torch.stack(model.generate(**inputs, **lengths, **options).scores, 1)

    assert torch.equal(scores([0, 1], 0), torch.cat([scores([0], 3), scores([1], 0)]))


def test_it_is_as_close_to_float64_as_pytorch(case):
    name, model, alone = case
    if name not in MODELS:
        torch.testing.assert_close(alone, forward(name, model), rtol=0, atol=tolerance(alone))
        return
    theirs, exact = forward(name, model), forward(name, load(name, model.dtype).double())
    ratio = (alone - exact).norm() / (theirs - exact).norm()
    print(f"{name}'s error is {ratio:.2f} of PyTorch's")
    assert ratio <= 2


def tolerance(result):
    return 16 * torch.finfo(result.dtype).eps * float(result.abs().max())


def checksum(result):
    return hashlib.md5(result.float().numpy().tobytes()).hexdigest()


@functools.cache
def checksums_without_vectors():
    lowest = {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE"}
    printed = subprocess.check_output([sys.executable, __file__], env=os.environ | lowest)
    return json.loads(printed)


def test_pytorchs_instruction_set_changes_no_bit(case):
    name, model, alone = case
    if name not in MODELS:
        pytest.skip("random weights depend on the instruction set")
    assert checksums_without_vectors()[f"{name} {model.dtype}"] == checksum(alone)


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_an_encoder_with_a_decoder_takes_padding_on_the_right(attention):
    torch.manual_seed(1)
    config = transformers.T5Config(vocab_size=99, d_model=48, d_kv=12, d_ff=80, num_layers=2)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config, attn_implementation=attention)
    ids, mask = prompts("t5"), torch.arange(9) < torch.tensor([[6], [9]])
    with torch.no_grad(), reproducible():
        both = model.eval()(ids, mask, decoder_input_ids=ids[:, :4]).logits
        assert torch.equal(model(ids[:1, :6], decoder_input_ids=ids[:1, :4]).logits, both[:1])


def test_a_convolutional_network_keeps_its_bits():
    torch.manual_seed(1)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32], depths=[1, 1])
    model, images = transformers.ResNetForImageClassification(config).eval(), signal(3, 3, 32, 32)
    with torch.no_grad():
        with reproducible():
            got = model(images).logits
            assert torch.equal(model(images[1:2]).logits, got[1:2])
        torch.testing.assert_close(got, model(images).logits)


if __name__ == "__main__":
    found = {}
    for name, dtype in PRETRAINED:
        model = load(name, dtype)
        with torch.no_grad(), reproducible():
            found[f"{name} {dtype}"] = checksum(forward(name, model))
    assert "widen._tools" not in sys.modules, "the catalogue lacks a kernel"
    print(json.dumps(found))
