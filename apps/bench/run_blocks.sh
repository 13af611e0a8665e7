#!/usr/bin/env bash
# The part of `make bench` that times the block formats. Arguments go to blocks_bench.py.
set -euo pipefail
cd "$(dirname "$0")/../.."

scripts/setup bench
scripts/build widen_gen widen_bench
scripts/build-llama ggml

.deps/bin/python apps/bench/blocks_bench.py --json build/bench/blocks.json "$@"
[[ " $* " =~ \ (-h|--help|--json) ]] ||
  .deps/bin/python apps/bench/blocks_report.py build/bench/blocks.json build/bench/blocks.svg >/dev/null
