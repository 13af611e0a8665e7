"""The pretrained models that widen.torch is tested and timed on, and seeded inputs for them."""

import sys
from typing import Any

import torch

# Otherwise transformers would take kernels.py, in this folder, for a package of that name.
sys.modules["kernels"] = None  # type: ignore[assignment]
import transformers  # noqa: E402

MODELS = {
    "GPT-2": ("AutoModelForCausalLM", "openai-community/gpt2"),
    "MiniLM": ("AutoModel", "sentence-transformers/all-MiniLM-L6-v2"),
    "SmolLM2": ("AutoModelForCausalLM", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "Whisper-tiny": ("AutoModelForSpeechSeq2Seq", "openai/whisper-tiny"),
    "ViT": ("AutoModelForImageClassification", "google/vit-base-patch16-224"),
}


def load(name: str, dtype: torch.dtype) -> Any:
    kind, repository = MODELS[name]
    return getattr(transformers, kind).from_pretrained(repository, dtype=dtype, use_kernels=False)


def tokens(*shape: int, below: int = 20000) -> torch.Tensor:
    return torch.randint(5, below, shape, generator=torch.Generator().manual_seed(1))


def signal(*shape: int) -> torch.Tensor:
    """From -1 to 1. PyTorch's normal numbers differ between instruction sets."""
    return tokens(*shape, below=261) / 128 - 133 / 128
