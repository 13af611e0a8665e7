"""`widen` and widen-device-gpu on lavapipe, and on CUDA kernels that run in the emulator."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from toolchain import NATIVE, ROOT, run

WIDEN, DEVICE = os.environ["WIDEN"], os.environ["WIDEN_DEVICE"]
IS_SAMPLE = NATIVE  # of the catalogue


@pytest.fixture(autouse=True)
def with_both_devices(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LD_LIBRARY_PATH", os.environ["STAND_IN"])
    monkeypatch.setenv("STAND_IN_EMULATES", "1")
    monkeypatch.setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")


def widen(command):
    return run(WIDEN, *command.split())


def refusal(program, command):
    done = subprocess.run([program, *command.split()], capture_output=True, text=True)
    assert done.returncode == 2
    return done.stderr


def test_the_device_program_is_small_and_needs_only_the_c_library():
    assert os.path.getsize(DEVICE) < 40e6
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", run("readelf", "-d", DEVICE))
    assert "libc" in needed
    assert all(name in ("libc", "libm") or name.startswith("ld-") for name in needed)


@pytest.mark.parametrize(("target", "cases"), [("vulkan", 6), ("cuda", 3)])
def test_the_report_times_the_main_kernels_and_verifies_the_whole_catalogue(target, cases):
    command = [DEVICE, *f"report --target {target} --size 16 --cases {cases} --json".split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    report, saved = done.stderr, json.loads(done.stdout)
    assert sum("rate" in row for row in saved["speeds"]) == len(
        re.findall(r"^ *[\d.]+ G", report, re.M)
    )
    assert {row["spec"].split()[0] for row in saved["speeds"]} >= {"attention", "norm", "softmax"}
    Path("report.json").write_text(done.stdout)
    table = run(sys.executable, "-B", ROOT / "apps/bench/gpu_report.py", "report.json")
    assert f"Of its kernels, {report.splitlines()[-1].split(',')[0]}" in table
    assert "| `gemm a=f32 b=f32 out=f32 b-layout=kn` | 16 x 16 x 16 | " in table
    assert "Validation" not in report
    refusals = [row["refusal"] for row in saved["speeds"] if "refusal" in row]
    assert [each for each in refusals if not (IS_SAMPLE and "has no kernel" in each)] == []
    assert re.search(r"GOP/s +16 x 16 x 16 +gemm a=f32", report)
    assert " passed, 0 failed, " in report.splitlines()[-1]
    skipped = re.findall(r"^skipped .*", report, re.M)
    assert all(target == "vulkan" and re.search("cast.*=(i?q|mx)", line) for line in skipped)
    if target == "cuda":
        assert re.search(r"GB/s +1 x 16 x 256 packed .* b=q4_k .* of peak bandwidth", report)
        assert "on stand-in 0\npeak bandwidth 1 GB/s; cuBLAS found" in report
        assert re.search(r"GB/s +1 x 16 x 16 packed .* of peak bandwidth, .* of cuBLAS", report)
    else:
        exact = re.findall(
            r"^passed.* (?:cast(?!.*activation)|reduce op=(?:arg)?m[ia][nx]) .*", report, re.M
        )
        assert exact
        assert all(line.endswith(": bit for bit") for line in exact)


def test_the_report_needs_a_gpu():
    assert "give --target cuda or --target vulkan" in refusal(DEVICE, "report")


def test_explain_shows_the_tile_the_nest_and_the_code():
    said = widen("explain gemm a=i8 b=i8 --target cuda --asm")
    assert "128 rows by 128 columns, 8 by 8 in each thread" in said
    assert "gpu_thread" in said
    assert "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32" in said
    assert "OpIAdd" in widen("explain reduce op=sum in=i8 --target vulkan --variant combine --asm")


def tuned(command):
    widen(f"tune {command} --budget 1h -o t.json")
    return json.loads(Path("t.json").read_text())["entries"][-1]


def test_a_tuned_tile_has_the_defaults_bits_and_reaches_run_and_gen():
    shape = "gemm --a f32 --b f32 --m 2 --n 40 --k 300"
    entry = tuned(f"{shape} --target vulkan --autoscheduler Anderson2021")
    by_hand = [trial for trial in entry["trials"] if trial["schedule"] == "hand"]
    assert len(by_hand) > 1
    assert {trial["outcome"] for trial in by_hand} == {"timed"}
    (failed,) = [trial for trial in entry["trials"] if trial not in by_hand]
    assert "give it to widen-generator" in failed["message"]

    entry["parameters"] = {"tile": "2x1"}
    file = {"format": "widen-tuning", "version": 1, "entries": [entry]}
    Path("t.json").write_text(json.dumps(file))
    generator = np.random.default_rng(1)
    np.save("a", generator.standard_normal((2, 300), "f4"))
    np.save("b", generator.standard_normal((300, 40), "f4"))
    widen("run gemm a.npy b.npy --target vulkan -o default.npy")
    command = "run gemm a.npy b.npy --target vulkan --tuning t.json -o tuned.npy --verbose"
    said = subprocess.run([WIDEN, *command.split()], capture_output=True, text=True, check=True)
    assert "tuned" in said.stderr + said.stdout
    assert Path("tuned.npy").read_bytes() == Path("default.npy").read_bytes()
    widen("gen gemm --a f32 --b f32 --target vulkan --tuning t.json --name tiled -o .")
    assert Path("libtiled.a").read_bytes().count(b"\x03\x02\x23\x07") == 3


def test_every_tile_on_tensor_cores_has_the_defaults_bits():
    entry = tuned("gemm --a f16 --b f16 --order any --m 20 --n 36 --k 72 --target cuda")
    assert [trial["outcome"] for trial in entry["trials"]] == ["timed"] * 9


def test_a_reduction_is_tuned_over_its_variants():
    entry = tuned("reduce --op sum --in f32 --outer 3 --length 300 --target cuda")
    assert entry["cpu"] == "stand-in 0"
    tried = {trial["parameters"].get("variant"): trial["outcome"] for trial in entry["trials"]}
    assert tried == dict.fromkeys([None, "by-lanes", "by-thread"], "timed")


def test_tuning_without_a_device_names_what_is_missing(monkeypatch):
    monkeypatch.setenv("STAND_IN_MAJOR", "7")
    said = refusal(WIDEN, "tune reduce --op sum --in f32 --length 9 --target cuda -o t.json")
    assert "compute capability 8.0" in said
    assert not os.path.exists("t.json")
