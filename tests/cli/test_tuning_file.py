"""--tuning and --autoscheduler. Files of version 1, like the sample, must be read for ever."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from gguf_files import records, write_gguf
from harness import random, refusal, save, widen

SAMPLE = Path(__file__).with_name("tuning_version_1.json")
GEN = "gen gemm --a f32 --b f32 --target x86-avx2 --name product -o out"
RUN = "run gemm a.npy b.npy --target x86-avx2 --tuning t.json"

# Holds three shapes against the reference, and prints the scratch that each asked for.
PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "product.h"
static float a[43 * 300], b[300 * 50], got[43 * 50], want[43 * 50];
static void *note(void *user, size_t bytes) { *(size_t *)user = bytes; return malloc(bytes); }
static void drop(void *user, void *memory) { (void)user; free(memory); }
static size_t multiply(int64_t m, widen_target target, float *out) {
  const int64_t sa[] = {m, 300}, sb[] = {300, 50}, so[] = {m, 50};
  size_t bytes = 0;
  widen_context context = {sizeof context, target, 1, 0, 0, note, drop, &bytes};
  widen_gemm_args args = {sizeof args, &context, {a, WIDEN_F32, 2, sa}, {b, WIDEN_F32, 2, sb},
                          {out, WIDEN_F32, 2, so}};
  if (product(&args, NULL) != WIDEN_OK) exit(1);
  return bytes;
}
int main(void) {
  for (int i = 0; i < 43 * 300; ++i) a[i] = 1.0f / (float)(i % 97 + 1) - 0.1f;
  for (int i = 0; i < 300 * 50; ++i) b[i] = 1.0f / (float)(i % 89 + 1) - 0.1f;
  for (int m = 21; m <= 43; m += 11) {
    printf("%zu ", multiply(m, WIDEN_TARGET_HOST, got));
    multiply(m, WIDEN_TARGET_REFERENCE, want);
    if (memcmp(got, want, sizeof got) != 0) return 2;
  }
  return 0;
}
"""


@pytest.fixture(autouse=True)
def sample(in_an_empty_folder):
    if "x86-avx2 available" not in " ".join(widen("targets").stdout.split()):
        pytest.skip("the sample is for x86-avx2")
    shutil.copy(SAMPLE, "t.json")
    save(a=random((21, 300)), b=random((300, 50)))


def edit(entry=0, **fields):
    file = json.loads(SAMPLE.read_text())
    file["entries"] = [file["entries"][entry] | fields]
    Path("t.json").write_text(json.dumps(file))


def tuned_run_has_the_references_bits(command, target="x86-avx2"):
    said = widen(f"run {command} --target {target} --tuning t.json --threads 2 -v -o tuned.npy")
    widen(f"run {command} --target reference -o out.npy")
    assert Path("tuned.npy").read_bytes() == Path("out.npy").read_bytes()
    return said.stderr


def scratch_of_each_shape():
    Path("main.c").write_text(PROGRAM)
    subprocess.run(["cc", "main.c", "-Iout", "out/libproduct.a", "-lpthread", "-lm"], check=True)
    return [int(word) for word in subprocess.check_output(["./a.out"]).split()]


def test_run_takes_both_entries_of_the_sample():
    assert "as tuned in t.json" in tuned_run_has_the_references_bits("gemm a.npy b.npy")
    save(x=random((3, 7, 100, 40)))
    command = "reduce x.npy --op sum --axis 1 --axis 2"
    assert "as tuned in t.json" in tuned_run_has_the_references_bits(command)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_merging_writes_the_sample_as_it_is_even_if_windows_saved_it(encoding):
    Path("t.json").write_text(SAMPLE.read_text(), encoding, newline="\r\n")
    widen("tune merge t.json t.json -o merged.json")
    assert json.loads(Path("merged.json").read_text()) == json.loads(SAMPLE.read_text())


def test_a_library_uses_the_tuned_kernel_for_like_shapes_and_the_default_for_others():
    command = f"{GEN} --a-layout mk --b-layout kn --k 300 --bias f32"
    widen(command)
    usual = scratch_of_each_shape()
    assert "is tuned for" in widen(f"{command} --tuning t.json").stdout
    differs = [x != y for x, y in zip(scratch_of_each_shape(), usual, strict=True)]
    assert differs == [True, True, False]


def is_tuned_at(m):
    save(a=random((m, 300)))
    return "as tuned" in tuned_run_has_the_references_bits("gemm a.npy b.npy")


@pytest.mark.parametrize(("timed", "least", "most"), [(21, 10, 42), (12, 9, 24), (6, 4, 6)])
def test_an_entry_serves_a_range_of_rows(timed, least, most):
    edit(shape=dict(m=timed, n=50, k=300, batch=1), parameters={"columns": 16})
    assert [is_tuned_at(m) for m in (least - 1, least, most, most + 1)] == [0, 1, 1, 0]


@pytest.mark.parametrize(("other", "own", "theirs"), [(40, 28, 29), (12, 16, 15), (80, 40, 41)])
def test_a_nearer_entry_that_kept_the_default_has_its_way(other, own, theirs):
    file = json.loads(SAMPLE.read_text())
    shape = dict(m=other, n=50, k=300, batch=1)
    file["entries"].append(file["entries"][0] | {"shape": shape, "parameters": {}})
    Path("t.json").write_text(json.dumps(file))
    assert is_tuned_at(own)
    assert not is_tuned_at(theirs)


def test_an_entry_serves_the_same_sum_with_any_epilogue():
    save(bias=random(50), x=random((3, 700, 40)))
    for command in (
        "gemm a.npy b.npy --bias bias.npy --activation relu --out f16",
        "reduce x.npy --op sum --axis 1 --out f16",
    ):
        assert "as tuned" in tuned_run_has_the_references_bits(command)
    assert "another spec" in refusal(f"{RUN} --acc f64")


def test_a_shared_file_need_have_no_entry_for_a_library_but_must_suit_its_targets():
    command = "gen softmax --in f32 --target reference --name f -o out --tuning t.json"
    assert "another spec" in refusal(command)
    assert "tuned" not in widen(f"{command} --shared-tuning").stdout
    edit(target="arm-neon")
    assert "another target" in refusal(f"{GEN} --tuning t.json --shared-tuning")


@pytest.mark.parametrize(
    ("name", "timed", "m", "parameters"),
    [
        ("q4_0", 16, 23, {"tile": "3x4", "prefetch": 64}),
        ("q8_0", 16, 13, {"tile": "6x1", "rows": 5}),
        ("q2_k", 8, 5, {"tile": "8x1", "columns": 16}),
        ("q6_k", 1, 1, {"tile": "1x4", "prefetch": 16384}),
        ("q4_k", 1, 1, {"tile": "1x1"}),
    ],
)
def test_no_tile_of_a_block_format_changes_a_bit(name, timed, m, parameters):
    shape = dict(m=timed, n=70, k=512, batch=1)
    edit(spec=f"gemm a=f32 b={name} quantize-a", shape=shape, parameters=parameters)
    save(a=random((m, 512)))
    write_gguf("w.gguf", {"w": (name, records(name, (70, 512)))})
    command = "gemm a.npy w.gguf --trans-b --quantize-a"
    assert "as tuned" in tuned_run_has_the_references_bits(command)


@pytest.mark.parametrize("rows", [1, 12, 96])
def test_no_band_of_an_attention_changes_a_bit(rows):
    shape = {"queries": 40, "keys": 64, "heads": 6, "kv-heads": 2, "depth": 16}
    edit(spec="attention q=f32", shape=shape, parameters={"rows": rows, "threads": 2})
    save(q=random((6, 61, 16)), k=random((2, 300, 16)), mask=random((61, 300)) > 0)
    command = "attention q.npy k.npy k.npy --causal --mask mask.npy"
    assert "as tuned" in tuned_run_has_the_references_bits(command)


def test_bench_takes_a_tuning_file():
    command = "bench gemm --a f32 --b f32 --m 21 --n 50 --k 300 --target x86-avx2 --tuning t.json"
    assert widen(command).stderr == ""
    assert "another spec" in refusal(command.replace("--a f32", "--a f16"))


def test_another_shape_runs_the_default_and_says_so():
    save(a=random((5, 300)))
    said = tuned_run_has_the_references_bits("gemm a.npy b.npy")
    assert "no entry with the shape" in said
    assert "as tuned" not in said


@pytest.mark.parametrize(
    ("types", "shape", "parameters"),
    [
        ("f32 f32", (9, 112, 40), {"tile": "1x7", "variant": "in-place", "columns": 1}),
        ("f32 f32", (9, 50, 40), {"variant": "in-place", "rows": 1}),  # which cannot read this B
        ("f16 bf16", (61, 2100, 9), {"tile": "3x3", "variant": "short", "columns": 2048}),
        ("f64 f64", (53, 7, 520), {"tile": "12x1", "variant": "shallow"}),
        ("i8 u8", (50, 70, 1030), {"tile": "2x4", "variant": "short", "rows": 7, "threads": 9}),
    ],
)
def test_no_parameter_changes_a_bit(types, shape, parameters):
    (a, b), (m, n, k) = types.split(), shape
    edit(spec=f"gemm a={a} b={b}", shape=dict(m=m, n=n, k=k, batch=1), parameters=parameters)
    save(a=random((m, k), a), b=random((k, n), b))
    assert "as tuned" in tuned_run_has_the_references_bits(f"gemm a.npy b.npy --a {a} --b {b}")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"schedule": "Smith1999"}, "no schedule 'Smith1999'"),
        ({"parameters": {"variant": "sideways"}}, "no variant 'sideways'"),
        ({"parameters": {"tile": "24x12"}}, "no tile 24x12"),
        ({"parameters": {"unroll": 4}}, "no parameter 'unroll'"),
    ],
)
def test_a_schedule_that_is_gone_falls_back_with_a_warning(fields, cause):
    edit(**fields)
    said = tuned_run_has_the_references_bits("gemm a.npy b.npy")
    assert cause in said
    assert "falls back to the default" in said
    assert "as tuned" not in said


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"spec": "gemm a=f16 b=f16"}, "another spec: for `gemm a=f16 b=f16"),
        ({"spec": "gemm a=f32 b=f32 order=any"}, "another spec"),
        ({"target": "arm-neon"}, "another target: for arm-neon, and not for x86-avx2"),
        ({"target": "x86"}, "not the name of one instruction set"),
        ({"target": "reference"}, "cannot be tuned"),
        ({"spec": "gemm a=f33"}, "f33"),
        ({"spec": "cast in=f32 out=f16"}, "nothing to tune"),
        ({"spec": 7}, '"spec" must be a string'),
        ({"shape": {"m": 21}}, '"n" is missing'),
        ({"threads": 0}, "threads is '0'"),
        ({"from_memory": 1}, "must be true or false"),
        ({"schedule": "Adams2019", "parameters": {"seed": 0}}, "seed is '0'"),
        ({"parameters": {"rows": -6}}, "entry 1: rows is '-6'"),
        ({"parameters": {"columns": 2**40}}, "from 1 to 2048"),
        ({"parameters": {"rows": 1.5}}, "whole number"),
        ({"parameters": {"tile": "0x4"}}, "rows of tile is '0'"),
        ({"parameters": {"tile": "big"}}, "as in 6x4"),
        ({"parameters": {"rows": [1]}}, "must be a number or a string"),
        ({"measurement": {"seconds": -1}}, "must not be negative"),
        ({"trials": [3]}, '"outcome" is missing'),
    ],
)
def test_a_wrong_entry_is_refused(fields, cause):
    edit(**fields)
    assert cause in refusal(RUN)
    assert cause in refusal(f"{GEN} --tuning t.json")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        (SAMPLE.read_text()[:400], "not valid JSON"),
        ("[" * 9999 + "]" * 9999, "no tuning file"),
        ('{"format": "widen-tuning", "version": 2}', "use a newer Widen"),
        ('{"format": "widen-tuning", "version": 1, "entries": []}', "no entries"),
    ],
    ids=range(5),
)
def test_a_wrong_file_is_refused(text, cause):
    Path("t.json").write_text(text)
    assert cause in refusal(RUN)


def test_a_fixed_shape_that_was_not_tuned_is_another_spec():
    assert "another spec" in refusal(f"{GEN} --m 43 --tuning t.json")


@pytest.mark.parametrize(
    ("name", "flags"),
    [("Mullapudi2016", "--n 50 --k 300 --bias f32 --clamp"), ("Li2018", "")],
)
def test_an_autoscheduled_library_has_the_references_bits(name, flags):
    widen(f"{GEN} --a-layout mk --b-layout kn {flags} --autoscheduler {name}")
    assert f"_{name}_argv".encode() in Path("out/libproduct.a").read_bytes()
    assert min(scratch_of_each_shape()) > 0


def test_an_autoscheduled_entry_runs_with_an_epilogue():
    edit(spec="gemm a=f32 b=f32 bias=f32 activation=gelu", schedule="Adams2019", parameters={})
    save(bias=random(50))
    command = "gemm a.npy b.npy --bias bias.npy --activation gelu"
    assert "as tuned" in tuned_run_has_the_references_bits(command)


@pytest.mark.parametrize(("seed", "types"), [(1, "f32 f32"), (2, "f16 bf16"), (3, "i8 u8")])
def test_a_sample_serves_other_rows_and_epilogues_with_the_references_bits(seed, types):
    a, b = types.split()
    edit(spec=f"gemm a={a} b={b}", schedule="Adams2019", parameters={"seed": seed})
    save(a=random((37, 300), a), b=random((300, 50), b), bias=random(50))
    command = f"gemm a.npy b.npy --a {a} --b {b} --bias bias.npy"
    assert "as tuned" in tuned_run_has_the_references_bits(command)


@pytest.mark.parametrize(
    ("name", "op", "inner"),
    [("Li2018", "sum", 1), ("Li2018", "cumsum", 40), ("Mullapudi2016", "argmax", 40)],
)
def test_an_autoscheduled_reduction_has_the_references_bits(name, op, inner):
    shape = {"outer": 3, "length": 700, "inner": inner}
    edit(1, spec=f"reduce op={op} in=f32", shape=shape, schedule=name, parameters={})
    save(x=random((3, 700, inner)))
    assert "as tuned" in tuned_run_has_the_references_bits(f"reduce x.npy --op {op} --axis 1")
    if inner == 1:  # the same shape, in a layout that only the hand schedule reads
        save(x=random((7, 3, 100)))
        said = tuned_run_has_the_references_bits("reduce x.npy --op sum --axis 0 --axis 2")
        assert "as tuned" not in said


def test_adams2019_takes_a_batch_reduce():
    flags = "--a-layout mk --b-layout kn --m 40 --n 70 --batch-reduce --autoscheduler Adams2019"
    assert "scheduled by Adams2019" in widen(f"{GEN} {flags}").stdout  # once its bits are checked


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--autoscheduler Li2018 --target arm-neon", "cannot be verified on this machine"),
        ("--autoscheduler Anderson2021", "only for GPUs"),
        ("--autoscheduler Smith1999", "Adams2019, Li2018, Mullapudi2016"),
        ("--autoscheduler Li2018 --b-layout packed", "packed weights"),
        ("--autoscheduler Li2018 --target reference", "needs a GEMM and an x86 or arm target"),
        ("--autoscheduler Li2018 --tuning t.json", "give one"),
    ],
)
def test_an_autoscheduler_is_refused(flags, cause):
    assert cause in refusal(f"gen gemm --a f32 --b f32 --name product -o out {flags}")
