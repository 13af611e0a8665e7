"""What becomes of the files around a command: those that it writes, and its temporary ones."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from harness import WIDEN, require_vector_kernels, save, widen

CAST = "run cast x.npy --out f32 --target reference"
GEN = "gen cast --in f32 --out f16 --name half -o ."
WRITERS = {
    "y.npy": f"{CAST} -o y.npy",
    "y.safetensors": f"{CAST} -o y.safetensors:y",
    "half.h": f"{GEN} --target reference",
}
COMPILING = [
    "gen reduce --op sum --in f32 --target host --name total -o kernels",
    "run gemm x.npy x.npy --a e5m2 --b tf32 --trans-b -o y.npy",
]


@pytest.fixture(autouse=True)
def with_an_input_and_a_temporary_folder(in_an_empty_folder, monkeypatch):
    save(x=np.float32([[1, 2]]))
    os.mkdir("tmp")
    monkeypatch.setenv("TMPDIR", os.path.abspath("tmp"))
    monkeypatch.setenv("WIDEN_CACHE_DIR", "off")


@pytest.mark.parametrize("output", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "link.npy"])
@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_standard_output_is_written_where_it_stands(output, mode):
    os.symlink("/dev/stdout", "link.npy")
    with open("log", mode, buffering=0) as log:
        log.write(b"before")
        subprocess.run([WIDEN, *CAST.split(), "-o", output], stdout=log, check=True)
        log.write(b"after")
    assert Path("log").read_bytes() == b"before" + Path("x.npy").read_bytes() + b"after"


def test_a_pipe_that_does_not_block_is_waited_for():
    save(x=np.zeros(100_000, "f4"))
    source, sink = os.pipe()
    os.set_blocking(sink, False)
    with subprocess.Popen([WIDEN, *CAST.split(), "-o", "/dev/stdout"], stdout=sink) as process:
        os.close(sink)
        written = b"".join(iter(lambda: os.read(source, 64), b""))
    os.close(source)
    assert (process.returncode, written) == (0, Path("x.npy").read_bytes())


@pytest.mark.parametrize("name", WRITERS)
def test_a_umask_without_the_owners_search_bit_does_no_harm(name):
    # Root ignores modes, unless it gives up that right.
    plain = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    subprocess.run([*plain, WIDEN, *WRITERS[name].split()], umask=0o177, check=True)
    assert os.stat(name).st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", WRITERS)
def test_a_dangling_link_is_followed(name):
    os.mkdir("store")
    os.symlink("store/next", name)
    os.symlink("real", "store/next")
    widen(WRITERS[name])
    assert Path(name).is_symlink()
    assert sorted(os.listdir("store")) == ["next", "real"]


def test_a_loop_of_links_is_an_error():
    os.symlink("y.npy", "y.npy")
    assert "y.npy: Too many levels" in widen(WRITERS["y.npy"], status=1).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may give a file away")
@pytest.mark.parametrize("name", WRITERS)
def test_a_file_keeps_its_owner(name):
    widen(WRITERS[name])
    os.chown(name, 1234, 5678)
    widen(WRITERS[name])
    assert (os.stat(name).st_uid, os.stat(name).st_gid) == (1234, 5678)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("command", COMPILING)
def test_a_signal_leaves_nothing_behind(command, stop, monkeypatch):
    require_vector_kernels()
    # A linker that never ends, so that the signal is sure to find the command at work.
    Path("ld").write_text("#!/bin/sh\necho $$ >pid\nmv pid linker\nexec sleep 600\n")
    os.chmod("ld", 0o755)
    monkeypatch.setenv("PATH", os.getcwd(), prepend=os.pathsep)
    with subprocess.Popen(
        [WIDEN, *command.split()],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
    ) as process:
        while not Path("linker").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(stop)
        assert (process.wait(), process.stderr.read()) == (-stop, b"")
    assert sorted(map(str, Path().rglob("*"))) == ["ld", "linker", "tmp", "x.npy"]
    command_line = Path("/proc", Path("linker").read_text().strip(), "cmdline")
    for _ in range(1000):
        if not command_line.exists() or not command_line.read_bytes():
            return
        time.sleep(0.01)
    pytest.fail("the linker is still running")


@pytest.mark.parametrize("command", COMPILING)
def test_a_limit_on_file_sizes_names_the_temporary_folder(command):
    require_vector_kernels()
    done = widen(
        command,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    assert os.path.abspath("tmp") in done.stderr
    assert sorted(map(str, Path().rglob("*"))) == ["tmp", "x.npy"]


@pytest.mark.parametrize("command", COMPILING)
def test_a_full_temporary_folder_is_named(command):
    require_vector_kernels()
    mounted = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=4k none tmp"
    if subprocess.run([*mounted, mount], capture_output=True).returncode != 0:
        pytest.skip("this system lets no small file system be mounted")
    script = f'{mount}; "$0" {command}; echo $?; ls -A tmp'
    done = subprocess.run([*mounted, script, WIDEN], capture_output=True, text=True)
    assert done.stdout == "1\n"
    assert done.stderr.startswith("widen: ")
    assert os.path.abspath("tmp") in done.stderr
    assert "No space left" in done.stderr
