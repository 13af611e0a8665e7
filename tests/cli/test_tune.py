"""`widen tune`. No test depends on a budget: the shapes are so small that the search runs out."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from gguf_files import records, write_gguf
from harness import WIDEN, refusal, require_vector_kernels, widen

SUM = "tune reduce --op sum --in f32 --threads 1 --budget 1h"
GEMM = "tune gemm --a f32 --b f32 --threads 1 --budget 1h"
LONG_SEARCH = f"{SUM} --outer 5 --length 700 --inner 300 -o t.json"


@pytest.fixture(autouse=True)
def tunable(in_an_empty_folder, monkeypatch):
    require_vector_kernels()
    os.mkdir("tmp")
    monkeypatch.setenv("TMPDIR", os.path.abspath("tmp"))
    monkeypatch.setenv("WIDEN_CACHE_DIR", "off")


def link_after(command, monkeypatch):
    """Runs a shell command before each link, with the pipeline's object as $last."""
    os.mkdir("tools")
    script = f'#!/bin/sh\nfor last; do :; done\n{command}\nexec {shutil.which("ld")} "$@"\n'
    Path("tools/ld").write_text(script)
    os.chmod("tools/ld", 0o755)
    monkeypatch.setenv("PATH", os.path.abspath("tools"), prepend=os.pathsep)


def entries(path="t.json"):
    return json.loads(Path(path).read_text())["entries"]


def trials(path="t.json"):
    return entries(path)[0]["trials"] if os.path.exists(path) else []


def tried(path="t.json"):
    return [json.dumps([trial["schedule"], trial["parameters"]]) for trial in trials(path)]


def outcomes(path="t.json"):
    return {trial["outcome"] for entry in entries(path) for trial in entry["trials"]}


@contextlib.contextmanager
def running(command):
    tuner = subprocess.Popen(
        [WIDEN, *command.split()],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        yield tuner
    finally:
        tuner.kill()
        tuner.wait()


def wait_for_trials(tuner, count):
    """Each look also shows that the file is whole."""
    while len(trials()) < count:
        assert tuner.poll() is None
        time.sleep(0.01)


def worker_of(tuner):
    """Its one child."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(") ")[2].split()[1]) == tuner.pid:
                return int(stat.parent.name)
    raise AssertionError("the tuner has no worker")


def test_a_run_records_what_it_tuned():
    said = widen(f"{GEMM} --m 2 --n 8 --k 300 --batch 3 --bias f32 --b-layout nk -o t.json")
    [entry] = entries()
    assert entry["spec"] == "gemm a=f32 b=f32 out=f32 a-layout=mk b-layout=nk bias=f32"
    assert entry["shape"] == {"m": 2, "n": 8, "k": 300, "batch": 3}
    assert entry["threads"] == 1
    assert entry["measurement"]["speedup"] >= 1
    assert any("tile" in trial["parameters"] for trial in entry["trials"])
    assert outcomes() == {"timed"}
    assert "keeps" in said.stdout
    assert os.listdir("tmp") == []


def parameters_tried():
    return {name for trial in trials() for name in trial["parameters"]}


def test_a_block_format_from_memory_is_tuned_by_its_tile_and_prefetch_too():
    spec = "--a f32 --b q4_0 --quantize-a --b-layout packed --m 20 --n 70 --k 64"
    with running(f"tune gemm {spec} --from-memory --threads 1 --budget 1h -o t.json") as tuner:
        while parameters_tried() != {"rows", "columns", "prefetch", "tile"}:
            wait_for_trials(tuner, len(trials()) + 1)
    assert outcomes() == {"timed"}
    assert entries()[0]["from_memory"] is True
    assert "--from-memory" in refusal(f"tune gemm {spec} --threads 1 -o t.json")


def test_attention_is_tuned_by_its_band_and_threads():
    shape = "--queries 9 --keys 30 --heads 4 --kv-heads 2 --depth 8"
    widen(f"tune attention --q f32 {shape} --mask f32 --threads 2 --budget 1h -o t.json")
    assert parameters_tried() == {"rows", "threads"}
    assert outcomes() == {"timed"}


def write_model(tensors):
    def describe(writer):
        writer.add_block_count(3)
        writer.add_embedding_length(64)
        writer.add_head_count(4)
        writer.add_head_count_kv([2, 0, 2])
        writer.add_expert_used_count(2)

    stored = {name: (kind, records(kind, shape)) for name, (kind, *shape) in tensors.items()}
    write_gguf("m.gguf", stored, describe)


def test_a_models_shapes_are_found_in_its_file(monkeypatch):
    monkeypatch.delenv("WIDEN_CACHE_DIR")
    write_model(
        {
            "token_embd.weight": ("q4_0", 99, 64),
            "blk.0.attn_q.weight": ("q4_0", 80, 64),
            "blk.2.attn_q.weight": ("q4_0", 80, 64),
            "blk.0.ffn_up_exps.weight": ("q4_0", 16, 96, 64),
            "blk.0.ffn_down.weight": ("iq2_xs", 64, 256),
        }
    )
    said = widen("tune m.gguf --threads 1 --budget 1h --shard 99/99")  # with nothing to search
    found = [each["shape"] for each in entries("tuning.json")]
    products = {(shape["m"], shape["n"]) for shape in found if "m" in shape}
    assert products == {(1, 99), (1, 80), (256, 80), (1, 96), (32, 96)}
    heads = {"heads": 4, "kv-heads": 2, "depth": 16}
    assert [shape for shape in found if "m" not in shape] == [
        heads | {"queries": 1, "keys": 128},
        heads | {"queries": 256, "keys": 512},
    ]
    assert not any("from_memory" in each for each in entries("tuning.json"))
    assert re.search(r"q4_0 m=1 n=80 k=64 batch=1 +2 .* the default", said.stdout)
    assert re.search(r"attention queries=1 .* depth=16 +2 ", said.stdout)
    assert "iq2_xs, which have no kernel" in said.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "either a GGUF file"),
        ("--budget 1s merge t.json -o u.json", "either a GGUF file"),
        ("absent.gguf", "absent.gguf"),
        ("m.gguf --start tile=5x3", "no tile 5x3"),
        ("m.gguf --target reference", "cannot be tuned"),
        ("empty.gguf", "no layers"),
    ],
)
def test_a_wrong_model_is_refused(words, cause):
    write_model({"blk.0.attn_q.weight": ("q4_0", 80, 64)})
    write_gguf("empty.gguf", {})
    Path("t.json").write_text('{"format": "widen-tuning", "version": 1, "entries": []}')
    assert cause in refusal(f"tune {words}")


def test_adams2019_is_sampled_by_shards_and_resumes():
    command = f"{GEMM} --m 20 --n 50 --k 70 --autoscheduler Adams2019 --shard 50/50 -o t.json"
    for count in 3, 5:
        with running(command) as tuner:
            wait_for_trials(tuner, count)
    samples = [trial for trial in trials() if trial["schedule"] == "Adams2019"]
    assert [trial["parameters"]["seed"] for trial in samples][:4] == [50, 100, 150, 200]
    assert [trial["after"] for trial in samples] == sorted(trial["after"] for trial in samples)
    assert outcomes() == {"timed"}


def test_a_lucky_trial_is_timed_again_and_loses():
    command = "tune reduce --op sum --in f32 --threads 1 --length 64 --inner 4096 -o t.json"
    with running(command + " --budget 1h") as tuner:
        wait_for_trials(tuner, 1)
    file = json.loads(Path("t.json").read_text())
    slow = {"lines": 1, "variant": "along"}  # copies each column, one element at a time
    file["entries"][0]["trials"] = [trials()[0] | {"parameters": slow, "speedup": 99}]
    Path("t.json").write_text(json.dumps(file))
    widen(command + " --budget 1h --shard 99/99")  # which has nothing to search
    [entry] = entries()
    assert entry["parameters"] == {}
    assert entry["trials"][0]["speedup"] < 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_keeps_its_trials_and_resumes(number):
    with running(LONG_SEARCH) as tuner:
        wait_for_trials(tuner, 3)
        before = trials()
        os.killpg(tuner.pid, number)
        assert tuner.wait() == (130 if number == signal.SIGINT else -number)
    assert number == signal.SIGKILL or os.listdir("tmp") == []
    with running(LONG_SEARCH) as tuner:
        wait_for_trials(tuner, len(trials()) + 2)
    assert trials()[: len(before)] == before
    assert len(set(tried())) == len(tried())


def test_a_crash_is_recorded_and_the_run_goes_on():
    with running(LONG_SEARCH) as tuner:
        wait_for_trials(tuner, 2)
        os.kill(worker_of(tuner), signal.SIGSEGV)
        wait_for_trials(tuner, len(trials()) + 4)
    [crash] = [trial for trial in trials() if trial["outcome"] != "timed"]
    assert crash["outcome"] == "crashed"
    assert "Segmentation fault" in crash["message"]
    assert trials()[-1]["outcome"] == "timed"


def test_a_hang_is_recorded_and_the_run_goes_on():
    with running(LONG_SEARCH) as tuner:
        wait_for_trials(tuner, 2)
        os.kill(worker_of(tuner), signal.SIGSTOP)
        wait_for_trials(tuner, len(trials()) + 4)
    assert "timed out" in outcomes()
    assert trials()[-1]["outcome"] == "timed"


def test_a_failure_to_compile_is_recorded_and_the_next_run_tries_again(monkeypatch):
    link_after('grep -q _1x1 "$last" && exit 1', monkeypatch)
    said = widen(f"{GEMM} --m 2 --n 4 --k 8 --autoscheduler Anderson2021 -o t.json").stdout
    failed = {t["message"].split(" /")[0] for t in trials() if t["outcome"] == "failed"}
    assert failed == {"ld failed to make", "Anderson2021 schedules only for GPUs"}
    assert "Anderson2021: failed" in said
    assert entries()[0]["measurement"]["speedup"] >= 1

    os.remove("tools/ld")
    widen(f"{GEMM} --m 2 --n 4 --k 8 -o t.json")
    assert [t["schedule"] for t in trials() if t["outcome"] == "failed"] == ["Anderson2021"]
    assert any(trial["parameters"].get("tile") == "1x1" for trial in trials())


LI2018 = "--m 1 --n 1 --k 256 --autoscheduler Li2018"


def test_an_autoscheduler_cannot_split_a_fused_sum():
    widen(f"{GEMM} {LI2018} -o t.json")
    assert [trial["outcome"] for trial in trials() if trial["schedule"] == "Li2018"] == ["timed"]


def test_a_kernel_with_wrong_bits_is_neither_kept_nor_generated(monkeypatch):
    idle = 'echo "int $name(void) { return 0; }" | gcc -xc -c -o "$last" -'
    link_after(f"""name=$(nm "$last" | grep -o 'widen.*Li2018_argv$') && {idle}""", monkeypatch)
    widen(f"{GEMM} {LI2018} -o t.json")
    assert [t["outcome"] for t in trials() if t["schedule"] == "Li2018"] == ["wrong bits"]
    assert "changes the result" in refusal(f"gen gemm --a f32 --b f32 {LI2018} --name f -o out")


def in_parallel(command):
    if shutil.which("parallel") is None:
        assert "CI" not in os.environ
        pytest.skip("needs GNU parallel")
    words = ["parallel", "--will-cite", "-q", WIDEN, *command.split(), ":::", "1", "2"]
    subprocess.run(words, check=True, env=os.environ | {"PARALLEL_HOME": os.path.abspath("tmp")})


def test_shards_split_a_list_of_shapes_and_may_share_a_file():
    Path("shapes.csv").write_text(
        'note,Length,op\r\n"a, b",100,\r\n\r\n,200,max\r\n,300,cumsum\r\n'
    )
    in_parallel(f"{SUM} --shapes shapes.csv --shard {{}}/2 -o t.json")
    found = {(entry["spec"].split()[1], entry["shape"]["length"]) for entry in entries()}
    assert found == {("op=sum", 100), ("op=max", 200), ("op=cumsum", 300)}
    assert all("measurement" in entry for entry in entries())
    assert outcomes() == {"timed"}


def test_shards_split_one_search_and_merge_joins_them():
    in_parallel(f"{SUM} --length 30 --inner 40 --shard {{}}/2 -o {{}}.json")
    first, second = set(tried("1.json")), set(tried("2.json"))
    assert first & second == {'["hand", {}]'}
    assert min(len(first), len(second)) > 1
    widen("tune merge 1.json 2.json -o t.json")
    assert set(tried()) == first | second
    speedups = [entries(path)[0]["measurement"]["speedup"] for path in ("1.json", "2.json")]
    assert entries()[0]["measurement"]["speedup"] == max(speedups)
    assert outcomes() == {"timed"}

    Path("2.json").write_text(Path("2.json").read_text().replace('"cpu": "', '"cpu": "Other '))
    assert "on Other " in refusal("tune merge 1.json 2.json -o t.json")
    assert "--threads 1" in refusal(
        "tune reduce --op sum --in f32 --length 30 --inner 40 --threads 2 -o t.json"
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--m 4 --n 4", "give --k"),
        ("--m 4 --n 4 --k 4 --budget soon", "such as 20s"),
        ("--m 4 --n 4 --k 4 --budget 0s", "above 0"),
        ("--m 4 --n 4 --k 4 --shard 3/2", "from 0 to 2"),
        ("--m 4 --n 4 --k 4 --shard 3", "write I/N"),
        ("--m 4 --n 4 --k 4 --autoscheduler Smith1999", "Anderson2021 or all"),
        ("--m 4 --n 4 --k 4 --start tile=5x1", "no tile 5x1"),
        ("--m 4 --n 4 --k 4 --target reference", "cannot be tuned"),
        ("--m 2000000000 --n 2000000000 --k 4", "GB of memory"),
        ("--m 1 --n 1 --k 200000", "i64"),
        ("--shapes absent.csv", "cannot read absent.csv"),
    ],
)
def test_a_wrong_request_is_refused(flags, cause):
    assert cause in refusal(f"tune gemm --a i8 --b i8 {flags} -o t.json")


def test_another_kind_of_file_is_not_overwritten():
    Path("t.json").write_text('{"name": "precious"}')
    assert "no tuning file" in refusal(f"{SUM} --length 9 -o t.json")


def test_a_file_given_as_an_open_descriptor_is_replaced_whole():
    widen(f"{SUM} --length 9 -o t.json")
    shutil.copy("t.json", "other.json")
    with open("t.json", "a") as file:
        widen(f"tune merge other.json -o /dev/fd/{file.fileno()}", pass_fds=[file.fileno()])
    assert len(entries()) == 1
