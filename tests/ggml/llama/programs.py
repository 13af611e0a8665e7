"""llama.cpp's programs, and scripts for widen_llama_logits, which logits.cpp describes."""

import contextlib
import os
import socket
import subprocess
import time

import numpy as np
from llm_models import model_file
from toolchain import ROOT

LLAMA = (ROOT / ".deps/llama").resolve()
BIN = LLAMA / "bin"
BACKEND = ROOT / "build/lib/libggml-widen.so"
LOGITS = ROOT / "build/bin/widen_llama_logits"
WITH_WIDEN = os.environ | {"LD_PRELOAD": str(BACKEND)}
F16, Q8_0 = 1, 8


def run(*words, env=WITH_WIDEN, **options):
    done = subprocess.run(list(map(str, words)), env=env, capture_output=True, **options)
    assert done.returncode == 0, (done.stdout[-2000:] + done.stderr[-2000:]).decode(
        errors="replace"
    )
    return done


def smollm2(file_type):
    return model_file(ROOT / "build/models", BIN, "135M", file_type)


def context(threads=1, flash=True, sequences=1, cache=F16):
    return [f"context {threads} {int(flash)} {sequences} {cache}"]


def tokens(sequence, first, end):
    return " ".join(f"{sequence} {at} {1000 + at + 50 * sequence}" for at in range(first, end))


def alone(count, chunk, first=0):
    starts = range(first, count, chunk)
    return [f"decode {tokens(0, at, min(at + chunk, count))}" for at in starts]


def crowded(count):
    """Sequence 0 shares its batches with another, and then moves into the cells of a third."""
    script = [f"decode {tokens(1, 0, 40)}"]
    for step, at in enumerate(range(0, count, 7)):
        script += ["remove 1"] if step == count // 14 else []
        script += [
            f"decode {tokens(2, 3 * step, 3 * step + 3)} {tokens(0, at, min(at + 7, count))}"
        ]
    return script


def logits(model, *scripts, env=WITH_WIDEN, program=(LOGITS,), servers=()):
    """A row for each script."""
    text = "".join(line + "\n" for script in scripts for line in script)
    done = run(*program, model, *servers, env=env, input=text.encode())
    return np.frombuffer(done.stdout, np.float32).reshape(len(scripts), -1)


def squared_error(got, right):
    got, right = got.astype(np.float64), right.astype(np.float64)
    return float(((got - right) ** 2).sum() / (right**2).sum())


@contextlib.contextmanager
def serving(program, *options, env=WITH_WIDEN):
    """Gives the address of a server on the loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    command = list(map(str, (BIN / program, "--host", host, "--port", port, *options)))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, **quiet) as server:
        try:
            while True:
                assert server.poll() is None
                with contextlib.suppress(OSError), socket.create_connection((host, port)):
                    break
                time.sleep(0.1)
            yield f"{host}:{port}"
        finally:
            server.kill()
