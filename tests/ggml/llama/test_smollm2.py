"""A real model, in every way that llama.cpp runs it."""

import hashlib
import io
import json
import os
import re
import subprocess
import sys
import tarfile
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from programs import (
    BACKEND,
    BIN,
    LLAMA,
    LOGITS,
    Q8_0,
    WITH_WIDEN,
    alone,
    context,
    crowded,
    logits,
    run,
    serving,
    smollm2,
)
from toolchain import ROOT

TOOLS = ROOT / ".deps/bin"
TEXT = Path("/usr/share/common-licenses/GPL-3")
FIRST_20 = context() + alone(20, 512)


def assert_has_the_readmes_checksum(values):
    file = io.BytesIO()
    np.save(file, values.reshape(20, -1))
    digest = hashlib.sha256(file.getvalue()).hexdigest()
    assert f"`{digest[:16]}`" in (ROOT / "README.md").read_text()


def assert_all_equal(rows):
    assert [row.tobytes() == rows[0].tobytes() for row in rows] == [True] * len(rows)


def build(source, folder, targets, *options):
    """Another build of llama.cpp, which must not take Widen's commit for its own, or of Widen."""
    cmake, env = TOOLS / "cmake", os.environ | {"GIT_CEILING_DIRECTORIES": str(LLAMA)}
    options += ("-GNinja", f"-DCMAKE_MAKE_PROGRAM={TOOLS}/ninja")
    run(cmake, "-S", source, "-B", folder, *options, env=env)
    run(cmake, "--build", folder, "--parallel", os.cpu_count(), "--target", *targets, env=env)
    return folder


def test_it_has_the_checksum_of_widen_llm():
    assert_has_the_readmes_checksum(logits(smollm2("Q8_0"), FIRST_20))
    with pytest.raises(AssertionError):
        assert_has_the_readmes_checksum(logits(smollm2("Q8_0"), FIRST_20, env=os.environ))


def test_a_build_without_avx_has_it_too():
    """This one also loads its CPU back end at run time, and has OpenMP."""
    options = [
        f"-DGGML_{each}=OFF" for each in ["NATIVE", "SSE42", "AVX", "AVX2", "FMA", "F16C", "BMI2"]
    ]
    options += ["-DGGML_BACKEND_DL=ON", "-DLLAMA_BUILD_COMMON=OFF", "-DLLAMA_BUILD_APP=OFF"]
    folder = build(LLAMA / "source", LLAMA / "sse2", ["ggml", "ggml-cpu"], *options) / "bin"
    for way in "LD_PRELOAD", "GGML_BACKEND_PATH":
        variables = os.environ | {"LD_LIBRARY_PATH": str(folder), way: str(BACKEND)}
        script = "\n".join(context(2) + alone(20, 7)).encode()
        done = run(LOGITS, smollm2("Q8_0"), env=variables, cwd=folder, input=script)
        assert f"loaded CPU backend from {folder}".encode() in done.stderr
        assert_has_the_readmes_checksum(np.frombuffer(done.stdout, np.float32))


def test_arm_has_it_too():
    toolchain = ROOT / "cmake/aarch64-linux-gnu.cmake"
    shared = ["--toolchain", toolchain, "-DCMAKE_EXE_LINKER_FLAGS="]
    options = ["-DGGML_NATIVE=OFF", "-DLLAMA_BUILD_COMMON=OFF", "-DLLAMA_BUILD_APP=OFF"]
    folder = build(LLAMA / "source", LLAMA / "arm", ["llama"], *shared, *options) / "bin"
    run(ROOT / "scripts/build", "--tests", "widen_catalogue_tool", env=os.environ)
    options = [
        f"-DWIDEN_CATALOGUE_TOOL={ROOT}/build/catalogue/widen-catalogue",
        "-DWIDEN_TESTS=OFF",
    ]
    options += [f"-DWIDEN_LLAMA_CPP={LLAMA}/source"]
    widen = build(ROOT, ROOT / "build/arm-llama", ["widen_ggml"], *shared, *options)
    includes = [f"-I{LLAMA}/source/{each}" for each in ("include", "ggml/include")]
    libraries = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lllama", "-lggml", "-lggml-base"]
    source = Path(__file__).with_name("logits.cpp")
    run("aarch64-linux-gnu-g++", source, *includes, *libraries, "-o", widen / "logits")
    qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    qemu += ["-E", f"LD_PRELOAD={widen}/lib/libggml-widen.so"]
    for cpu in "neoverse-n1", "max,sve=off":
        program = [*qemu, "-cpu", cpu, widen / "logits"]
        assert_has_the_readmes_checksum(
            logits(smollm2("Q8_0"), FIRST_20, env=os.environ, program=program)
        )


def test_two_rpc_servers_have_it_too():
    with (
        serving("ggml-rpc-server", "-t", 1) as first,
        serving("ggml-rpc-server", "-t", 1) as second,
    ):
        script = "\n".join(context() + alone(20, 7)).encode()
        done = run(LOGITS, smollm2("Q8_0"), first, second, input=script)
    assert len(set(re.findall(rb"layer +\d+ assigned to device (RPC\d)", done.stderr))) == 2
    assert_has_the_readmes_checksum(np.frombuffer(done.stdout, np.float32))


@pytest.mark.parametrize("options", [{}, {"cache": Q8_0}, {"flash": False}])
def test_no_setting_moves_a_logit(options):
    scripts = [context(t, **options) + alone(270, chunk) for t, chunk in ((2, 512), (1, 7), (2, 1))]
    if "flash" not in options:
        scripts += [context(sequences=3, **options) + crowded(270)]
    assert_all_equal(logits(smollm2("Q4_K_M"), *scripts))


def test_a_restored_state_keeps_the_bits(tmp_path):
    model, save, load = smollm2("Q4_0"), [f"save {tmp_path}/state"], [f"load {tmp_path}/state"]
    shared, rest = context(sequences=3), alone(80, 512, first=70)
    right = logits(model, context() + alone(80, 512))[0]
    assert (
        logits(model, shared + crowded(70) + save + shared + load + rest).tobytes()
        == right.tobytes()
    )
    # Another process knows only the order of the cells.
    logits(model, shared + alone(70, 512) + save)
    last = logits(model, shared + load + rest)[0]
    assert last.tobytes() == right[-len(last) :].tobytes()


def chat(address, messages, tokens):
    request = {"messages": messages, "max_tokens": tokens, "temperature": 0}
    request |= {"logprobs": True, "top_logprobs": 5}
    url, headers = f"http://{address}/v1/chat/completions", {"Content-Type": "application/json"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while True:
        try:
            with direct.open(
                urllib.request.Request(url, json.dumps(request).encode(), headers)
            ) as got:
                return json.load(got)["choices"][0]
        except urllib.error.HTTPError as error:
            if error.code != 503:  # the model is still loading
                raise
            time.sleep(0.2)


def conversation(address, number):
    """Two turns, so that the server restores the first from its cache of prompts."""
    question = TEXT.read_text()[900 * number :][: 120 * number] + " What is the capital of France?"
    messages = [{"role": "user", "content": question}]
    first = chat(address, messages, 8 + 5 * (number % 4))
    time.sleep(0.3 * (number % 3))
    messages += [first["message"], {"role": "user", "content": "And that of Italy?"}]
    return first, chat(address, messages, 10)


def test_the_servers_answers_do_not_depend_on_other_requests():
    options = ["-m", smollm2("Q4_K_M"), "-t", 1, "-c", 2048]
    with serving("llama-server", *options, "-np", 1, "--no-cache-prompt") as address:
        right = [conversation(address, number) for number in range(8)]
    assert "Paris" in right[0][0]["message"]["content"]
    assert right[0][0]["logprobs"]["content"]
    for env, shared in (WITH_WIDEN, "-kvu"), (WITH_WIDEN, "-no-kvu"), (os.environ, "-kvu"):
        server = serving("llama-server", *options, "-np", 4, shared, env=env)
        with server as address, ThreadPoolExecutor(6) as clients:
            got = list(clients.map(conversation, [address] * 8, range(8)))
        assert (got == right) == (env is WITH_WIDEN)


@pytest.mark.parametrize("file_type", ["Q8_0", "Q4_K_M"])
def test_perplexity_is_llama_cpps(file_type):
    def perplexity(env):
        command = [BIN / "llama-perplexity", "-m", smollm2(file_type), "-f", TEXT, "--chunks", 8]
        done = run(*command, env=env)
        return float(re.search(rb"PPL = ([\d.]+)", done.stderr + done.stdout)[1])

    own, theirs = perplexity(WITH_WIDEN), perplexity(os.environ)
    print(f"{file_type}: perplexity {own}, and llama.cpp's {theirs}")
    assert own != theirs
    assert own == pytest.approx(theirs, rel=0.005)


@pytest.mark.parametrize("mode", ["mmap", "none"])
def test_it_takes_one_more_embedding_of_memory(mode):
    def peak(env, own_mode):
        command = [BIN / "llama-bench", "-m", smollm2("Q8_0"), "-lm", own_mode]
        command += ["-p", "512", "-n", "4", "-r", "1", "--no-warmup"]
        sizes = []
        with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as child:
            while child.poll() is None:
                with suppress(OSError):
                    status = Path(f"/proc/{child.pid}/status").read_text()
                    sizes += map(int, re.findall(r"RssAnon:\s*(\d+)", status))
                time.sleep(0.005)
        assert child.returncode == 0
        return max(sizes) / 1024

    own, theirs, embedding = peak(WITH_WIDEN, mode), peak(os.environ, "none"), 49152 * 612 / 2**20
    print(f"{mode}: {own:.0f} MiB, and llama.cpp's without mmap {theirs:.0f}")
    assert own <= 1.1 * theirs + embedding


def test_the_manuals_lines_load_it_into_llama_cpp_python(tmp_path):
    with tarfile.open(next(LLAMA.glob("*.tar.gz"))) as release:
        modules = [each for each in release if each.name.split("/")[1] == "llama_cpp"]
        release.extractall(tmp_path, modules)
    lines = re.search(r"```python\n(.*?)```", (ROOT / "docs/llama-cpp.md").read_text(), re.S)[1]
    lines = lines.replace("model.gguf", str(smollm2("Q8_0")))
    lines += "print(model('The capital of France is', max_tokens=4, temperature=0)['choices'])"
    paths = {"PYTHONPATH": str(next(tmp_path.iterdir())), "LLAMA_CPP_LIB_PATH": str(BIN)}
    done = run(sys.executable, "-c", lines, env=os.environ | paths, cwd=ROOT)
    assert b"Paris" in done.stdout
    assert b"CPU_WIDEN model buffer" in done.stderr
