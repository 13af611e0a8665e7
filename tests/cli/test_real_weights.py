import numpy as np
import pytest
from harness import DTYPES, assert_same, require_vector_kernels, run, widen
from huggingface_hub import hf_hub_download
from safetensors import safe_open

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
A = "encoder.layer.0.output.dense.weight"  # [384, 1536]
B = "encoder.layer.0.intermediate.dense.weight"  # [1536, 384]


@pytest.fixture(scope="module")
def weights():
    try:
        return hf_hub_download(MODEL, "model.safetensors")
    except Exception as error:  # each version of the client has its own network errors
        pytest.skip(f"{MODEL} could not be downloaded: {error}")


@pytest.mark.parametrize("name", ["f32", "f16", "bf16"])
def test_the_tuned_product_equals_the_reference_and_keeps_the_bound(weights, name, tmp_path):
    (tmp_path / "model.safetensors").symlink_to(weights)
    gemm = f"gemm model.safetensors:{A} model.safetensors:{B} --a {name} --b {name}"
    require_vector_kernels()
    assert "on reference" not in widen(f"run {gemm} --verbose -o tuned.npy").stderr
    tuned = np.load("tuned.npy")
    assert_same(tuned.view(np.uint32), run(gemm, "reference").view(np.uint32))

    with safe_open(weights, "np") as file:
        a, b = (file.get_tensor(key).astype(DTYPES[name]).astype(np.float64) for key in (A, B))
    k = a.shape[1]
    roundings = min(k, 256) + -(-k // 256)
    gamma = roundings * 2.0**-24 / (1 - roundings * 2.0**-24)
    assert np.all(abs(tuned - a @ b) <= gamma * (abs(a) @ abs(b)))
    widen(f"check {gemm} --got tuned.npy")
