"""Help, errors, exit statuses and output files."""

import io
import os
import re
import resource
import stat
from pathlib import Path

import numpy as np
import pytest
from harness import assert_same, random, refusal, save, widen


@pytest.fixture(autouse=True)
def inputs(in_an_empty_folder):
    save(a=random((2, 3)), b=random((3, 4)), v=random(3), q=random((3, 3), "i8"))
    save(long=np.ones((3, 3), np.int64), two=random((2, 3, 3)), five=random((5, 3, 3)))
    save(empty=np.ones(0, np.float32), wide=np.ones((1, 33026), np.uint8))


def test_every_command_has_an_example():
    pending, seen = [""], []
    while pending:
        command = pending.pop()
        text = widen(f"{command} --help").stdout
        assert re.search(rf"Examples?:\n(.*\n)*  widen{command}\b", text), command
        listing = text.partition("Subcommands:\n")[2].partition("\n\n")[0]
        pending += [f"{command} {name}" for name in re.findall(r"^  (\w+)", listing, re.M)]
        seen.append(command.strip())
    assert {"gen reduce", "run gemm", "run cast", "check reduce", "targets"} <= set(seen)


def test_version():
    assert re.fullmatch(r"widen \d+\.\d+\.\d+\n", widen("--version").stdout)


def test_each_target_runs_or_says_why_not():
    lines = dict(line.split(None, 1) for line in widen("targets").stdout.splitlines())
    assert lines["reference"] == "available"
    for target, state in lines.items():
        command = f"run gemm a.npy b.npy --verbose --target {target}"
        if state == "available":
            assert re.search(rf"ran gemm a=f32 b=f32 .* on {target}(,|\n)", widen(command).stderr)
        else:
            assert state in refusal(command)


def test_verbose_claims_no_tuned_code_that_did_not_run():
    assert widen("run reduce empty.npy --op sum --verbose").stderr.endswith(" on reference\n")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("", "a command is missing"),
        ("frob", "unknown command 'frob'"),
        ("run", "use one of gemm, cast, reduce, softmax, norm, attention"),
        ("run gemm a.npy", "B is required"),
        ("run gemm a.npy b.npy --frob", "unexpected argument '--frob'"),
        ("run gemm a.npy a.npy", "K is 3 in A but 2 in B"),
        ("run gemm v.npy a.npy", "K is 3 in A but 2 in B"),
        ("run gemm two.npy five.npy", "do not broadcast"),
        ("run gemm long.npy b.npy", "convert it with --a"),
        ("run gemm a.npy b.npy --a fp16", "unknown type 'fp16'; use one of f64"),
        ("run gemm a.npy b.npy --acc i32", "these can: f64, f32"),
        ("run gemm a.npy b.npy --alpha 1x", "--alpha is '1x'"),
        ("run gemm a.npy b.npy --alpha 1e999", "--alpha is '1e999'"),
        ("run gemm a.npy b.npy --beta 2", "beta"),
        ("run gemm a.npy b.npy --bias v.npy", "bias"),
        ("run gemm a.npy b.npy --bias-type f16", "requires --bias"),
        ("run gemm a.npy b.npy --clamp 1", "write LO,HI"),
        ("run gemm a.npy b.npy --clamp 2,1", "clamp"),
        ("run gemm a.npy b.npy --activation any", "none, relu, gelu"),
        ("run gemm a.npy b.npy --a-zero 1", "zero points belong to the integer types"),
        ("run gemm a.npy b.npy --threads 0", "--threads is '0'"),
        ("run gemm a.npy b.npy --target x86,arm", "one target"),
        ("run gemm q.npy q.npy --a-zero 128", "from -128 to 127"),
        ("run gemm q.npy q.npy --a-zero 1.5", "whole number"),
        ("run gemm q.npy q.npy --b-zero v.npy", "whole number"),
        ("run gemm q.npy q.npy --a-scale q.npy", "convert it with --a-scale-type"),
        ("run gemm wide.npy wide.npy --trans-b", "i64"),
        ("run reduce a.npy", "--op is required"),
        ("run reduce a.npy --op avg", "sum, prod, mean"),
        ("run reduce a.npy --op sum --axis 2", "axis 2 does not exist"),
        ("run reduce a.npy --op sum --axis 1 --axis -1", "repeated"),
        ("run reduce a.npy --op sum --axis x", "--axis is 'x'"),
        ("run reduce a.npy --op cumsum", "one axis"),
        ("run reduce empty.npy --op max", "max"),
        ("run cast a.npy", "--out is required"),
    ],
)
def test_a_wrong_request_names_its_cause_and_keeps_the_old_output(command, cause):
    Path("out.npy").write_text("old")
    assert cause in refusal(command + (" -o out.npy" if ".npy" in command else ""))


def test_an_empty_value_is_not_an_omitted_one():
    assert "--bias is empty" in refusal("run gemm a.npy b.npy --bias", "")


@pytest.mark.parametrize(
    ("output", "cause"),
    [("no/out.npy", "no folder no"), (".", "name a file"), ("out.csv", ".npy or .safetensors")],
)
def test_a_wrong_destination_is_refused(output, cause):
    assert cause in refusal(f"run cast a.npy --out f32 -o {output}")


@pytest.mark.parametrize("output", ["new.npy", "b.npy", "new.safetensors:x"])
def test_a_write_that_fails_midway_leaves_nothing(output):
    message = refusal(
        f"run cast wide.npy --out f64 --target reference -o {output}",
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert "File too large" in message


def test_a_result_too_large_for_memory_is_an_error():
    save(tall=np.ones((2**29, 0), np.float32))
    assert "out of memory" in refusal("run gemm tall.npy tall.npy --trans-b -o out.npy", status=1)


def test_replacing_a_file_keeps_its_mode_and_the_links_to_it():
    a = np.load("a.npy")
    os.chmod("a.npy", 0o640)
    os.symlink("a.npy", "link.npy")
    widen("run cast link.npy --out f64 --target reference -o link.npy")
    assert_same(np.load("a.npy"), a.astype(np.float64))
    assert stat.S_IMODE(os.stat("a.npy").st_mode) == 0o640


def test_a_pipe_is_written_and_not_replaced():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        widen("run cast a.npy --out f32 --target reference -o pipe")
        assert_same(np.load(io.BytesIO(pipe.read())), np.load("a.npy"))


def test_a_small_result_is_printed_in_full():
    save(x=np.float32([[600000, 0.1, -0.0], [1e-9, np.inf, np.nan]]))
    printed = widen("run cast x.npy --out f32 --target reference").stdout
    assert printed == "f32 [2, 3]\n[[600000, 0.1, -0],\n [1e-09, inf, nan]]\n"


def test_a_large_result_is_printed_in_short():
    save(x=np.arange(1000) + 2**60)
    printed = widen("run cast x.npy --out i64 --target reference").stdout
    ends = [str(2**60 + i) for i in (0, 1, 2, 997, 998, 999)]
    assert printed == f"i64 [1000]\n[{', '.join([*ends[:3], '...', *ends[3:]])}]\n"
