#!/usr/bin/env bash
# The part of `make bench` that runs whole models in llama.cpp. It writes 8 GB of them to
# build/models. Arguments go to llm_bench.py.
set -euo pipefail
cd "$(dirname "$0")/../.."

scripts/setup llm
scripts/build-llama llama-bench llama-quantize
scripts/build widen_ggml
PYTHONPATH=apps/examples/llm .deps/bin/python apps/bench/llm_bench.py --json build/bench/llm.json "$@"
