"""The ordinary archives, with both C libraries."""

import pytest
from building import HERE, LIBRARIES, OUTPUT, generate
from toolchain import require, run


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("linux")
    generate(folder, "linux")
    return [
        word
        for name in LIBRARIES
        for word in (f"-I{folder / name}", folder / name / f"lib{name}.a")
    ]


@pytest.mark.parametrize(
    "compiler", ["gcc", "gcc -static -Wl,--fatal-warnings", "musl-gcc", "musl-gcc -static"]
)
def test_the_checksums(tmp_path, archives, compiler):
    program, *flags = compiler.split()
    flags += ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", HERE / "checksums.c"]
    run(
        require(program, "musl-tools"),
        *flags,
        *archives,
        "-lpthread",
        "-lm",
        "-o",
        tmp_path / "app",
    )
    assert run(tmp_path / "app") == OUTPUT
