#!/usr/bin/env bash
# The part of `make bench` that runs whole models. It writes 6 GB of them to build/bench/models.
# Arguments go to llm_bench.py, which then runs alone.
set -euo pipefail
cd "$(dirname "$0")/../.."

scripts/setup bench llm
scripts/build widen_llm widen_llm_bench
if ! .deps/bin/python -c 'import llama_cpp' 2>/dev/null; then
  echo "bench: building the newest llama-cpp-python for this machine, into .deps"
  CMAKE_ARGS="-DGGML_NATIVE=ON -DGGML_LLAMAFILE=ON -DGGML_CPU_REPACK=ON -DLLAVA_BUILD=OFF" \
    .deps/bin/python -m pip install --quiet --disable-pip-version-check --no-cache-dir \
    --no-binary llama-cpp-python llama-cpp-python
fi

export PYTHONPATH=apps/examples/llm
.deps/bin/python apps/bench/llm_bench.py --json build/bench/llm.json "$@"
(($# > 0)) || .deps/bin/python apps/bench/llm_error.py --json build/bench/llm-error.json
