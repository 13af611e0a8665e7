import os
import platform
import re
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, WIDEN, refusal, widen

CAST = "gen cast --in f32 --out bf16 --target reference"

PROGRAM = """
#include <stdio.h>
#include "model.h"

int main(void) {
  float values[] = {1, 2, 3.5f}, sum = 0;
  uint16_t narrow[3];
  const int64_t shape[] = {3};
  const widen_tensor wide = {.data = values, .type = WIDEN_F32, .rank = 1, .shape = shape};
  const widen_tensor bf16 = {.data = narrow, .type = WIDEN_BF16, .rank = 1, .shape = shape};
  const widen_cast_args cast = {.struct_size = sizeof(cast), .in = wide, .out = bf16};
  const widen_reduce_args reduce = {.struct_size = sizeof(reduce), .in = bf16,
                                    .out = {.data = &sum, .type = WIDEN_F32},
                                    .op = WIDEN_REDUCE_SUM};
  if (to_bf16(&cast, NULL) != WIDEN_OK || model(&reduce, NULL) != WIDEN_OK) return 1;
  printf("%g\\n", sum);
  return 0;
}
"""


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_a_library_of_two_kernels_links_from_a_folder_whose_name_stays_text():
    folder = "-o $(touch made) `touch made`; 'a\" @b\n*/"
    os.mkdir(scratch := "$(touch made) tmp")
    widen(
        "gen reduce --op sum --in bf16 --name model",
        "--kernel=to_bf16: cast in=f32 out=bf16",
        f"--output={folder}",
        env=os.environ | {"TMPDIR": os.path.abspath(scratch)},
    )
    made = {str(path) for path in Path().rglob("*")}
    assert made == {scratch, folder[:-1], f"{folder}libmodel.a", f"{folder}model.h"}

    Path("app.c").write_text(PROGRAM)
    output_of(
        *["cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "app.c", f"-I./{folder}"],
        *[f"./{folder}libmodel.a", "-lpthread", "-ldl", "-lm"],
    )
    assert output_of("./a.out") == "6.5\n"


@pytest.mark.parametrize(
    "name",
    ["a b", "a;b", "../a", "$(touch made)", 'a"', "a*/", "a\n#error", "9a", "é", "int", "a" * 300],
)
def test_a_name_that_c_would_not_take_is_refused(name):
    assert "name" in refusal(f"{CAST} -o kernels", f"--name={name}")
    assert "name" in refusal(f"{CAST} -o kernels --name a", f"--kernel={name}: cast in=f32 out=f16")


@pytest.mark.parametrize(
    "name",
    [
        "exp",
        "atexit",
        "pthread_atfork",
        "WCHAR_MAX",
        "INT8_WIDTH",
        "nullptr_t",
        "assert",
        "EOF",
        "FILE",
        "va_list",
        "isfinite",
        "SIGINT",
    ],
)
def test_a_name_of_the_c_library_is_refused(name):
    assert name in refusal(f"{CAST} -o kernels --name a", f"--kernel={name}: cast in=f32 out=f16")
    assert "choose another" in refusal(f"{CAST} -o kernels --name {name}")


@pytest.mark.parametrize("name", ["features", "math", "stdint", "string"])
def test_a_library_whose_header_would_hide_the_systems_is_refused(name):
    assert f"<{name}.h>" in refusal(f"{CAST} -o kernels --name {name}")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gen --name a -o kernels"], "nothing to generate"),
        ([f"{CAST} -o kernels"], "--name"),
        ([f"{CAST} --name a"], "-o"),
        ([f"{CAST} --name a -o kernels", "--kernel=a: cast in=f16 out=f32"], "'a'"),
        (["gen --name a -o kernels", "--kernel=gemm a=f16 b=f16"], "a name and a spec"),
        (["gen --name a -o kernels", "--kernel=f: gemm a=f16 z=1"], "unknown gemm key 'z'"),
        (["gen gemm --a f16 --name a -o kernels"], "b has no type"),
        (["gen gemm --a f64 --b f16 --acc f32 --name a -o kernels"], "these can: f64"),
        (["gen gemm --a f16 --b f16 --m 0 --name a -o kernels"], "m is '0'"),
        (["gen gemm --a f16 --b f16 --target sse --name a -o kernels"], "unknown target 'sse'"),
        (["gen reduce --in f16 --name a -o kernels"], "needs an op"),
    ],
)
def test_a_wrong_request_makes_nothing(arguments, cause):
    assert cause in refusal(*arguments)


@pytest.mark.parametrize(
    ("flags", "longest"),
    [("--a u8 --b i8", 65793), ("--a u8 --b u8", 33025), ("--a u8 --b i8 --a-zero", 131071)],
)
def test_a_fixed_k_that_no_call_could_use_is_refused(flags, longest):
    command = f"gen gemm {flags} --target reference --name a -o kernels --k"
    message = refusal(f"{command} {longest + 1}")
    assert f"safe up to {longest}; use an i64 accumulator" in message
    widen(f"{command} {longest}")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86 code")
def test_a_kernel_for_which_llvm_prefers_amds_instructions_is_made_without_them():
    spec = "--a i8 --b i8 --out i8 --k 7 --a-layout mk --b-layout kn --b-zero --bias f16"
    widen(f"gen gemm {spec} --target x86-avx512-vnni --name tiny -o .")
    code = output_of("objdump", "-d", "libtiny.a")
    assert "%zmm" in code
    assert not re.search("extrq|insertq", code)


def test_a_missing_compiler_is_named_and_the_old_library_stays():
    Path("liba.a").write_text("old")
    Path("a.h").write_text("old")
    assert "g++" in refusal(f"{CAST} --name a -o .", status=1, env={"PATH": os.getcwd()})


def test_a_missing_temporary_folder_is_named():
    environment = os.environ | {"TMPDIR": "absent"}
    assert "set TMPDIR" in refusal(f"{CAST} --name a -o .", status=1, env=environment)


def test_a_full_disk_is_named_and_the_old_library_stays():
    os.mkdir("disk")
    mount = "mount -t tmpfs -o size=8k none disk"
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*private, mount], capture_output=True).returncode != 0:
        pytest.skip("cannot mount a small disk")
    steps = (
        f'{mount}; echo old >disk/a.h; "$0" {CAST} --name a -o disk 2>&1; ls -A disk; cat disk/*'
    )
    assert output_of(*private, steps, WIDEN).endswith("No space left on device\na.h\nold\n")


def test_the_demo_shows_the_error_of_multiplying_in_f16():
    text = output_of(ROOT / "apps/examples/demo.sh", WIDEN, "demo", "host")
    errors = re.findall(r"^  (?:standard normal|near 600) +(\S+) +(\S+)$", text, re.M)
    (ordinary, ordinary_in_f16), (large, large_in_f16) = [map(float, row) for row in errors]
    assert 0 < ordinary < 1e-5 < ordinary_in_f16 < 1e-2
    assert 0 < large < 1e-5
    assert large_in_f16 == float("inf")
