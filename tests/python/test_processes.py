"""Threads, fork, and what importing and compiling need."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import widen
from harness import assert_same, random, require_vector_kernels
from toolchain import run

A = random((200, 300))


def product(threads):
    return widen.matmul(A, A.T, threads=threads)


def test_threads_call_at_once():
    with ThreadPoolExecutor(4) as pool:
        for got in pool.map(product, [1, 2, 3, 7] * 8):
            assert_same(got, product(1))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_has_threads_of_its_own():
    want = product(3)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for got in pool.map_async(product, [3] * 4).get(60):
            assert_same(got, want)


FORKING = """
import os, signal, threading, numpy as np, widen
x = np.ones(8, "f2")
def loop():
    while True: widen.softmax(x)
threading.Thread(target=loop, daemon=True).start()
for _ in range(100):
    if os.fork() == 0:
        signal.alarm(60)
        os._exit(int(widen.softmax(x)[0] != 0.125))
    assert os.wait()[1] == 0
"""


def test_a_fork_may_meet_a_thread_that_imports_compiles_or_looks_up_a_kernel():
    run(sys.executable, "-W", "ignore", "-c", FORKING, env=os.environ | {"WIDEN_CACHE_DIR": "off"})


EXITING = """
import sys, threading, time, numpy as np, widen
x, ready = np.ones((200, 200), "f4"), threading.Event()
def loop():
    while True: eval(sys.argv[1]), ready.set()
threading.Thread(target=loop, daemon=True).start()
ready.wait()
class Slow:
    def __del__(self, sleep=time.sleep): sleep(0.1)
sys.modules["slow"] = Slow()
"""


@pytest.mark.parametrize("call", ["widen.matmul(x, x)", "widen.softmax(x.astype('f2'))"])
def test_python_may_exit_while_a_daemon_thread_is_in_a_call(call):
    assert run(sys.executable, "-c", EXITING, call) == ""


def test_the_scratch_of_a_huge_call_is_given_back():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    keys, before = np.broadcast_to(np.float32(1), (2_000_000, 1)), resident()
    widen.attention(np.ones((32, 1), "f4"), keys, keys, threads=1)
    assert resident() - before < 32 << 20


def test_python_runs_during_a_call():
    """Another thread can see the output half written only if the call lets go of the GIL."""
    ones, out = np.ones((256, 256), "f4"), np.zeros((256, 256), "f4")
    options = {"out": out, "threads": 1, "target": "reference"}
    caller = threading.Thread(target=widen.matmul, args=(ones, ones), kwargs=options)
    caller.start()
    seen = set()
    while caller.is_alive():
        seen.add((float(out[0, 0]), float(out[-1, -1])))
    assert (256, 0) in seen


def test_the_catalogue_needs_neither_the_compiler_nor_ml_dtypes():
    code = (
        "import re, widen; widen.matmul([[1]], [[2]]); widen.sum([1.0]);"
        "print(re.findall('libHalide|ml_dtypes', open('/proc/self/maps').read()))"
    )
    assert run(sys.executable, "-c", code, env=os.environ | {"PATH": ""}) == "[]\n"


def test_another_kernel_is_compiled_once_and_a_missing_tool_is_named(tmp_path):
    require_vector_kernels()
    code = (
        "import numpy, widen\n"
        "try: print(widen.cast(numpy.int16([300]), 'i8'))\n"
        "except RuntimeError as error: print(error)"
    )
    with_tools = os.environ | {"WIDEN_CACHE_DIR": str(tmp_path / "cache")}
    without = with_tools | {"PATH": str(tmp_path)}
    assert "g++" in run(sys.executable, "-c", code, env=without)
    for variables in with_tools, without:
        assert run(sys.executable, "-c", code, env=variables) == "[127]\n"
