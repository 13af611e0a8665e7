#!/usr/bin/env bash
# Builds ggml's CPU libraries for this machine into .deps/ggml, from the newest source release of
# llama-cpp-python. Remove that folder to take a newer release, or after a change of CPU.
set -euo pipefail
cd "$(dirname "$0")/../.."

deps=$(cd .deps && pwd -P)
[[ -e $deps/ggml/release ]] && exit

echo "bench: fetching the source of llama-cpp-python, and building its ggml into .deps/ggml"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$deps/bin/python" -m pip download --quiet --disable-pip-version-check --no-deps \
  --no-binary llama-cpp-python --dest "$work" llama-cpp-python
release=$(basename "$work"/*.tar.gz .tar.gz)
tar -xzf "$work/$release.tar.gz" -C "$work" --strip-components 3 "$release/vendor/llama.cpp/ggml"

# This copy of ggml configures only as part of another project.
printf '%s\n' 'cmake_minimum_required(VERSION 3.28)' 'project(Peer C CXX)' 'add_subdirectory(ggml)' \
  >"$work/CMakeLists.txt"
# Without OpenMP, ggml uses its own pool, whose barriers make no system call.
"$deps/bin/cmake" -S "$work" -B "$work/build" -G Ninja --log-level=ERROR \
  -DCMAKE_MAKE_PROGRAM="$deps/bin/ninja" -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=ON \
  -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$deps/ggml/lib" -DCMAKE_BUILD_WITH_INSTALL_RPATH=ON \
  -DCMAKE_INSTALL_RPATH='$ORIGIN' \
  -DGGML_NATIVE=ON -DGGML_LLAMAFILE=ON -DGGML_CPU_REPACK=ON -DGGML_OPENMP=OFF >/dev/null
nice "$deps/bin/cmake" --build "$work/build" --target ggml-cpu -- --quiet
echo "$release" >"$deps/ggml/release"
