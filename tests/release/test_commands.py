"""Release 0.1.0's command lines. commands.json has what that release printed and wrote for each."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from toolchain import ROOT, run

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "commands.json").read_text())
PROGRAMS = {
    "widen": os.environ.get("WIDEN", ROOT / "build/bin/widen"),
    "widen-generator": os.environ.get("WIDEN_GENERATOR", ROOT / "build/bin/widen-generator"),
}


def spread(*shape):
    """From -125 to 125, by a rule that no release of NumPy can change."""
    return (np.arange(np.prod(shape)).reshape(shape) + len(shape)) ** 2 * 7919 % 251 - 125


def write_inputs():
    shapes = {"a": (5, 300), "b": (300, 4), "c": (5, 4), "m": (5,), "n": (4,), "x": (2, 5, 300)}
    floats = {name: (spread(*shape) / 97).astype("f4") for name, shape in shapes.items()}
    for name, shape in shapes.items():
        np.save(name, floats[name])
        np.save(f"{name}8", spread(*shape).astype("i1"))
    safetensors.numpy.save_file({"w": floats["b"].T.copy(), "n": floats["n"]}, "model.safetensors")
    Path("shapes.csv").write_text("length,inner\n300,5\n")
    shutil.copy(HERE / "tuning.json", ".")


def summary(path):
    """A tensor's type, shape and bytes, or the functions that a header declares."""
    if path.endswith(".h"):
        declared = re.findall(r"^(?:WIDEN_API \w+|int) (\w+\(.*\));", Path(path).read_text(), re.M)
        # That release had no function that unpacks.
        return [each for each in declared if not re.match(r"widen_|halide_|\w+_unpack\(", each)]
    tensors = {"": np.load(path)} if path.endswith(".npy") else safetensors.numpy.load_file(path)
    return [
        f"{name} {each.dtype.str} {each.shape} {hashlib.sha256(each.tobytes()).hexdigest()[:16]}"
        for name, each in sorted(tensors.items())
    ]


def outcome(line, prints=False, writes=()):
    program, *words = shlex.split(line)
    done = subprocess.run([PROGRAMS[program], *words], capture_output=True, text=True)
    found = {"status": done.returncode, "writes": {path: summary(path) for path in writes}}
    return found | ({"prints": done.stdout} if prints else {}), done.stderr


@pytest.fixture(autouse=True)
def among_the_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs()


@pytest.mark.parametrize("line", RELEASED["lines"])
def test_a_command_line_does_what_it_did(line):
    released = RELEASED["lines"][line]
    found, errors = outcome(line, "prints" in released, released["writes"])
    assert found == released, errors
    assert "warning" not in errors


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_a_command_has_all_its_flags(command):
    words = re.findall(r"[\w-]+", run(PROGRAMS["widen"], *command.split(), "--help"))
    assert set(RELEASED["flags"][command].split()) <= set(words)


def test_a_tuning_file_opens_whole():
    run(PROGRAMS["widen"], "tune", "merge", "tuning.json", "-o", "merged.json")
    released, merged = (
        json.loads(Path(f"{name}.json").read_text()) for name in ("tuning", "merged")
    )
    assert merged["entries"] == released["entries"]
