#!/usr/bin/env bash
# Usage: demo.sh WIDEN FOLDER [TARGETS]
# Generates an f16 GEMM library in FOLDER, builds a plain C program on it, and runs that.
set -euo pipefail

widen=$1
folder=$2
targets=${3:-$([[ $(uname -m) == aarch64 ]] && echo arm || echo x86)}

show() {
  echo "\$ $*"
  "$@"
}
kilobytes() { echo "$(($(wc -c <"$1") / 1000)) kB"; }

show "$widen" gen gemm --a f16 --b f16 --target "$targets" --name matmul -o "$folder"
show "${CC:-cc}" -std=c99 -O2 "$(dirname "$0")/demo.c" -I"$folder" "$folder/libmatmul.a" \
  -lpthread -ldl -lm -o "$folder/demo"
echo
echo "Size:  $(kilobytes "$folder/libmatmul.a") for the library (target $targets)," \
  "$(kilobytes "$folder/demo") for the whole program"
"$folder/demo"
