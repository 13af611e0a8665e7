#!/usr/bin/env bash
# `make llm-demo`: fetches SmolLM2-135M-Instruct (270 MB), converts it once, and answers a prompt.
set -euo pipefail
cd "$(dirname "$0")/../../.."

scripts/setup llm
scripts/build widen_llm
model=build/smollm2-q8_0.gguf
[[ -e $model ]] || .deps/bin/python apps/examples/llm/convert.py "$model"
question="What is the capital of France, and what is it known for?"
echo "$question"
build/bin/widen-llm "$model" -p $'<|im_start|>user\n'"$question"$'<|im_end|>\n<|im_start|>assistant\n'
