"""C programs written against release 0.1.0's headers, linked to today's libwiden.a."""

import os
from pathlib import Path

import pytest
from toolchain import ARCHIVE, ROOT, levels, run

HERE = Path(__file__).parent
WIDEN = os.environ.get("WIDEN", ROOT / "build/bin/widen")
NUMBERS = {
    "host": 0,
    "reference": 1,
    "x86-avx2": 2,
    "x86-avx512": 3,
    "x86-avx512-vnni": 4,
    "x86-avx512-dot": 5,
    "arm-neon": 6,
    "arm-neon-dot": 7,
}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    flags = ["-std=c99", "-pedantic", "-O1", "-Wall", "-Wextra", "-Werror", f"-I{HERE}/include"]
    for name in "results", "weights":
        libraries = [ARCHIVE, "-lpthread", "-ldl", "-lm"]
        run("gcc", *flags, HERE / f"{name}.c", *libraries, "-o", folder / name)
    return folder


@pytest.fixture(scope="module", params=NUMBERS)
def target(request):
    if request.param not in ("host", "reference", *levels(WIDEN)):
        pytest.skip("this CPU or this build lacks the instruction set")
    return str(NUMBERS[request.param])


def test_every_catalogue_spec_keeps_its_bits(programs, target):
    released = (HERE / "checksums.txt").read_text().splitlines()
    specs = "\n".join(line.split(" ", 1)[1] for line in released)
    threads = "3" if target == "0" else "1"
    assert run(programs / "results", target, threads, input=specs).splitlines() == released


def test_packed_weights_of_every_layout_give_the_product_of_their_matrix(programs, target):
    """The files are named TYPE-COLUMNSxGROUP, and hold each layout that a target gave the type."""
    files = sorted(HERE.glob("packed/*"))
    assert files
    for path in files:
        command = [programs / "weights", target, path.name.split("-")[0]]
        assert run(*command, path) == run(*command), path.name
