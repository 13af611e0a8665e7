#!/usr/bin/env bash
# `make test-llama`: the back end in llama.cpp's own programs. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."

scripts/setup llm
scripts/build --tests widen_ggml widen_llama_logits
PYTHONPATH=apps/bench:apps/examples/llm:tests/binaries .deps/bin/python -B -m pytest -q -rsP \
  -p no:cacheprovider tests/ggml/llama "$@"
