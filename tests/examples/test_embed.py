import os

import numpy as np
import pytest
from compare import PRECISIONS, SENTENCES, Onnx, embed, least_cosine
from huggingface_hub import hf_hub_download
from token_ids import MODEL, token_ids
from toolchain import levels

EMBED = os.environ["EMBED"]
LEVELS = levels(os.environ["WIDEN"])
pytestmark = pytest.mark.skipif(not LEVELS, reason="this CPU runs only the reference")


@pytest.fixture(scope="module", autouse=True)
def onnx():
    try:
        for name in "model.safetensors", "tokenizer.json":
            hf_hub_download(MODEL, name)
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except Exception as error:  # each version of the client has its own network errors
        pytest.skip(f"the models could not be downloaded: {error}")
    return Onnx()


@pytest.mark.parametrize(
    ("precision", "least"), [("f32", 0.99999), ("bf16", 0.999), ("int8", 0.98)]
)
def test_embeddings_match_onnx_runtime(onnx, precision, least):
    assert least_cosine(EMBED, onnx, precision) >= least


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_sentence_has_the_same_bits_alone_and_in_a_batch_at_every_level(precision):
    sentences = token_ids(SENTENCES)
    batch = embed(EMBED, sentences, precision)[0].view(np.uint32)
    for level in LEVELS:
        for rows in slice(None), slice(1, 2):
            got = embed(EMBED, sentences[rows], precision, level)[0]
            np.testing.assert_array_equal(got.view(np.uint32), batch[rows], level)


@pytest.mark.parametrize(
    ("ids", "cause"),
    [([], "line 1"), (["x"], "line 1"), ([30522], "0 to 30521"), ([1] * 513, "512")],
)
def test_bad_tokens_are_refused(ids, cause):
    with pytest.raises(RuntimeError, match=cause):
        embed(EMBED, [ids], "f32")
