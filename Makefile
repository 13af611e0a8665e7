# Each target fetches what it lacks, and says so. CMAKE_OPTIONS goes to CMake.
.PHONY: all arm gpu demo llm-demo llama test test-all test-llama bench lint install package wheel
.NOTPARALLEL:
PREFIX ?= /usr/local

all:
	@scripts/build

arm:
	@scripts/build-arm

gpu:
	@scripts/build --portable widen_device_gpu

demo:
	@scripts/build widen_gen
	@apps/examples/demo.sh build/bin/widen-gen build/demo

llm-demo:
	@apps/examples/llm/demo.sh

llama:
	@scripts/build-llama llama-cli llama-server llama-bench llama-perplexity llama-quantize \
	  ggml-rpc-server test-backend-ops test-llama-archs
	@scripts/build widen_ggml

CTEST = .deps/bin/ctest --test-dir build --parallel $$(nproc) --output-on-failure --no-tests=error

test:
	@scripts/build --tests
	@$(CTEST) --label-exclude long

test-all:
	@scripts/setup test-all torch
	@scripts/build --tests --portable
	@$(CTEST)

test-llama: llama
	@tests/ggml/run.sh

bench:
	@apps/bench/run.sh

lint:
	@scripts/lint

install:
	@scripts/build --portable
	@.deps/bin/cmake --install build --prefix "$(PREFIX:~/%=$(HOME)/%)"

wheel:
	@scripts/setup build python
	@scripts/build --portable widen_python
	@scripts/wheel build dist

package:
	@scripts/build --portable package
