#!/usr/bin/env bash
# `make bench`: the GEMM and the drop-in beside their peers, the reductions, softmax, norms and
# attention, the Python package, the block formats beside ggml, and whole models beside llama.cpp.
# With arguments, only the first runs.
set -euo pipefail
cd "$(dirname "$0")/../.."

scripts/setup bench python
scripts/build widen_gen widen_bench widen_blas

peers=${WIDEN_PEERS:-$(pwd -P)/.deps/peers}
if [[ ! -e $peers/lib/libdnnl.so.3 ]]; then
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "bench: the peers come from conda-forge; install micromamba, or set WIDEN_PEERS to a" \
      "prefix that has onednn, openblas, blis and libxsmm" >&2
    exit 1
  }
  echo "bench: fetching the peers from conda-forge into $peers"
  "$conda" create --quiet --yes --prefix "$peers" --override-channels --channel conda-forge \
    'onednn=3.*=omp*' openblas blis libxsmm=1.17 >/dev/null
fi

# oneDNN needs its own libstdc++, and NumPy would load the system's first.
LD_PRELOAD=$peers/lib/libstdc++.so.6 .deps/bin/python apps/bench/gemm_bench.py --peers "$peers" \
  --json build/bench/gemm.json "$@"
(($# == 0)) || exit 0
.deps/bin/python apps/bench/blas_bench.py --peers "$peers" --json build/bench/blas.json
.deps/bin/python apps/bench/reduce_bench.py
LD_PRELOAD=$peers/lib/libstdc++.so.6 .deps/bin/python apps/bench/rows_bench.py --peers "$peers" \
  --json build/bench/rows.json
scripts/build widen_python
OMP_NUM_THREADS=1 PYTHONPATH=build/python .deps/bin/python apps/bench/python_bench.py \
  --json build/bench/python.json
apps/bench/run_blocks.sh
apps/bench/run_llm.sh
