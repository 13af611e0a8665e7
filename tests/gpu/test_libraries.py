"""Generated GPU libraries, linked into C programs. The CUDA tests cover the host's side only."""

import os
from pathlib import Path

import pytest
from toolchain import ROOT, WIDEN_GEN, run

PROGRAMS = Path(__file__).parent / "programs"
STAND_IN = os.environ["STAND_IN"]
GEMM = ["gemm", "--a", "f32", "--b", "f32", "--name", "product"]
SUM = ["reduce", "--op", "sum", "--in", "f32", "--name", "total"]
UNAVAILABLE = "status 4 target cuda is not available here: it needs "


def generate(folder, target, spec):
    run(WIDEN_GEN, "gen", *spec, "--target", target, "-o", folder)
    return folder / f"lib{spec[-1]}.a"


def link(folder, name, *libraries):
    source = PROGRAMS / f"{name}.c"
    flags = ["-I", ROOT / "runtime/include", "-lpthread", "-ldl", "-lm"]
    run("gcc", source, *libraries, *flags, "-o", folder / name)
    return folder / name


@pytest.fixture(scope="module")
def cuda(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuda")
    program = link(folder, "product", generate(folder, "cuda", GEMM))

    def lines(*words, **variables):
        environment = {**os.environ, "LD_LIBRARY_PATH": STAND_IN, **variables}
        return [line.strip() for line in run(program, *words, env=environment).splitlines()]

    return lines


@pytest.fixture(scope="module")
def vulkan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vulkan")
    return [generate(folder, "vulkan", spec) for spec in (GEMM, SUM)]


def test_device_pointers_take_one_launch_on_the_callers_context_and_stream(cuda):
    launch = "launch 1x2x1 of 256 on 0x51 with"
    lines = cuda("device", "stream", "own-context")
    assert [line.split(" 0x")[0] for line in lines[:2]] == ["push", "load"]
    assert lines[2].startswith(launch)
    assert sorted(lines[2].removeprefix(launch).split()) == ["0x1000", "0x2000", "0x3000"]
    assert lines[3:] == ["status 0", lines[2], "status 0", "out 7"]


def test_without_a_context_the_primary_one_is_retained_once_and_left_again(cuda):
    lines = cuda("device", "gpu-1", STAND_IN_OWNER="1")
    steps = [line for line in lines if line[:4] in ("reta", "push", "pop")]
    assert steps == ["retain 1", *["push device 1", "pop"] * 2]


def test_after_a_reset_the_primary_context_is_retained_again(cuda):
    assert cuda("device", STAND_IN_RESETS="1").count("retain 0") == 2


def test_a_captured_stream_takes_device_tensors_and_refuses_host_ones_untouched(cuda):
    assert cuda("device", "stream", "own-context", STAND_IN_CAPTURES="1")[-2] == "status 0"
    lines = cuda("stream", "own-context", STAND_IN_CAPTURES="1")
    assert [line.split()[0] for line in lines] == ["push", "status", "status", "out"]
    assert lines[1].startswith("status 1 the stream is being captured into a graph")
    assert cuda("own-context", STAND_IN_FAIL="cuStreamIsCapturing:906")[1] == lines[1]


@pytest.mark.parametrize("caller", ["own-context", "no-context"])
def test_a_call_runs_on_the_device_of_its_stream(cuda, caller):
    lines = cuda("device", "stream-of-1", caller, STAND_IN_OWNER="1", STAND_IN_OLD="0")
    assert [line.split(" with")[0] for line in lines[-5:-1]] == [
        "push device 1",
        "launch 1x2x1 of 256 on 0x52",
        "pop",
        "status 0",
    ]
    lines = cuda("device", "stream-of-1", caller, STAND_IN_OWNER="1", STAND_IN_OLD="1")
    assert lines[-4:-1] == ["push device 1", "pop", lines[-2]]
    assert "compute capability 8.0" in lines[-2]


@pytest.mark.parametrize(("words", "owner"), [("own-context", 1), ("stream", 1), ("gpu-1", 0)])
def test_a_tensor_of_another_device_is_refused_unless_that_is_a_peer(cuda, words, owner):
    lines = cuda("device", words, STAND_IN_OWNER=str(owner))
    assert lines[-2].startswith("status 1 ")
    assert f"on CUDA device {owner}, but this call runs on device {1 - owner}" in lines[-2]
    assert not any(line.startswith("launch") for line in lines)
    assert cuda("device", words, STAND_IN_OWNER=str(owner), STAND_IN_PEERS="1")[-2] == "status 0"


def test_a_library_for_both_gpus_asks_the_device_of_the_call(tmp_path):
    program = link(tmp_path, "product", generate(tmp_path, "cuda,vulkan", GEMM))
    environment = {**os.environ, "LD_LIBRARY_PATH": STAND_IN, "STAND_IN_OLD": "0"}
    assert "launch" in run(program, "gpu-1", env=environment)
    assert "launch" not in run(program, env=environment)


def test_host_pointers_are_copied_on_the_stream_and_all_memory_is_freed(cuda):
    lines = cuda("stream")
    call = lines[: lines.index("status 0")]
    assert [line for line in call if "load " in line] == [
        "upload 1560 on 0x51",
        "upload 24 on 0x51",
        "download 1040 on 0x51",
    ]
    assert call[-5:] == ["wait on 0x51", *["free on 0x51"] * 3, "pop"]
    assert sum(line.startswith("allocate") for line in call) == 3
    assert lines[-1] == "out -nan"  # as the stand-in leaves fresh memory


def test_without_memory_pools_memory_is_freed_once_the_stream_has_finished(cuda):
    lines = cuda("stream", STAND_IN_NO_POOLS="1")
    call = lines[: lines.index("status 0")]
    assert sum(line.startswith("allocate") for line in call) == 3
    assert call[-7:] == [*["wait on 0x51", "free"] * 3, "pop"]
    assert cuda(STAND_IN_NO_POOLS="1", STAND_IN_EMULATES="1") == ["status 0", "status 0", "out 0"]


def test_a_grid_past_the_limit_is_split(cuda):
    grids = [line.split()[1] for line in cuda("device", "many-batches") if "launch" in line]
    assert grids[:2] == ["1x2x65535", "1x2x4465"]


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("cuInit:100", UNAVAILABLE + "an NVIDIA GPU, but cuInit failed with STAND_IN_ERROR_100"),
        ("cuMemAllocAsync:2", "status 5 the CUDA device is out of memory"),
        ("cuLibraryLoadData:222", "status 8 cuLibraryLoadData failed with STAND_IN_ERROR_222"),
        ("cuLibraryGetKernel:500", "status 8 cuLibraryGetKernel failed with STAND_IN_ERROR_500"),
        ("cuLaunchKernel:701", "status 8 cuLaunchKernel failed with STAND_IN_ERROR_701"),
    ],
)
def test_a_failure_gives_a_status_writes_nothing_and_leaks_nothing(cuda, failure, message):
    lines = cuda(STAND_IN_FAIL=failure)
    assert lines[-2].startswith(message)
    assert lines[-1] == "out 7"
    words = [line.split()[0] for line in lines]
    assert words.count("allocate") == words.count("free")
    assert words.count("push") == words.count("pop")
    assert words.count("unload") == (2 if "GetKernel" in failure else 0)


def test_what_cuda_lacks_is_named(cuda, tmp_path):
    assert cuda(STAND_IN_MAJOR="7")[0] == UNAVAILABLE + "a GPU of compute capability 8.0 or later"
    assert cuda("gpu-9")[0] == UNAVAILABLE + "a CUDA device with the number 9"
    assert cuda("fork")[-2].startswith(UNAVAILABLE + "a process that did not fork")
    driver = tmp_path / "libcuda.so.1"
    run("gcc", "-shared", "-xc", "-", "-o", driver, input="int cuInit;")
    assert "CUDA 12 or later" in cuda(LD_LIBRARY_PATH=str(tmp_path))[0]
    driver.write_text("no library")
    assert "libcuda.so.1 cannot be loaded" in cuda(LD_LIBRARY_PATH=str(tmp_path))[0]


def test_a_cpu_target_refuses_device_pointers(cuda):
    message = "status 1 a is in the memory of cuda, but this call runs on reference"
    assert cuda("device", "reference")[0] == message


def test_a_benchmark_uploads_once_and_times_cublas_if_it_has_the_types():
    def bench(b, a="f32"):
        command = f"bench gemm a={a} b={b} --m 3 --n 5 --k 7 --target cuda".split()
        environment = {**os.environ, "LD_LIBRARY_PATH": STAND_IN}
        return run(os.environ["WIDEN"], *command, env=environment)

    said = bench("f32")
    assert said.count("upload ") == 3
    assert " of cuBLAS\n" in said
    assert "cuBLAS" not in bench("f16")
    assert " of cuBLAS\n" in bench("i8", "i8")


def test_a_benchmark_allocates_its_temporaries_once():
    command = ["bench", "reduce", "op=sum", "in=f32", "--shape", "5000", "--target", "cuda"]
    said = run(os.environ["WIDEN"], *command, env={**os.environ, "LD_LIBRARY_PATH": STAND_IN})
    assert said.count("launch ") > 10
    # The input, the output and the partial sums.
    assert said.count("allocate ") == said.count("free ") == 3


def test_a_cpu_library_holds_no_gpu_code(tmp_path):
    archive = generate(tmp_path, "reference", GEMM).read_bytes()
    assert b"dlopen" not in archive
    assert b"cuLaunchKernel" not in archive


def test_without_a_vulkan_driver_nothing_runs(vulkan, tmp_path):
    environment = {**os.environ, "VK_ICD_FILENAMES": str(tmp_path / "none.json")}
    lines = run(link(tmp_path, "product", vulkan[0]), env=environment).splitlines()
    assert lines[0].startswith("status 4 target vulkan is not available here: it needs a Vulkan")
    assert lines[-1] == "out 7"


def test_vulkan_memory_passes_between_libraries_and_many_calls_do_not_grow(vulkan, tmp_path):
    program = link(tmp_path, "chain", *vulkan)
    product, sums, growth = run(program).split(", ")
    assert (product, sums) == ("19 22 43 50", "41 93")
    assert int(growth) < 256
