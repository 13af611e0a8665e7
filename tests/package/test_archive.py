"""The CPack archive, unpacked somewhere else."""

import os
import shutil

import pytest
from outside import APP, BUILD, CMAKE, FOR_ARM, build_project, example
from toolchain import HOST_FAMILY, ROOT, require, run

HELLO = "share/doc/widen/examples/hello.c"
PRODUCT = "97155 0\n762 -2\n"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    run(CMAKE.with_name("cpack"), "--config", BUILD / "CPackConfig.cmake", "-B", folder / "packed")
    (archive,) = folder.glob("packed/*.tar.gz")
    run("tar", "-xf", archive, "-C", folder)
    shutil.rmtree(archive.parent)
    (unpacked,) = folder.iterdir()
    yield unpacked.rename(folder / "moved")
    shutil.rmtree(folder)


def test_nothing_leads_back_to_the_checkout(prefix):
    assert not any(path.is_symlink() for path in prefix.rglob("*"))
    for path in [*prefix.glob("lib/cmake/*/*"), *prefix.glob("lib/pkgconfig/*")]:
        assert str(ROOT) not in path.read_text()
    for program in "widen", "widen-gen", "widen-generator":
        assert f"libHalide.so => {prefix}/" in run("ldd", prefix / "bin" / program)
    notices = {"LICENSE", "NOTICE", "LICENSE.halide", "cli.md"}
    assert notices <= {path.name for path in prefix.glob("share/doc/widen/*")}


def test_a_project_generates_a_kernel_and_links_the_catalogue(prefix, tmp_path):
    more = f"add_executable(hello {prefix / HELLO})\n"
    more += "target_link_libraries(hello PRIVATE Widen::widen)\n"
    more += f"add_executable(dynamic {prefix / HELLO})\n"
    more += "target_link_libraries(dynamic PRIVATE Widen::shared)\n"
    lists = example("project(App") + more
    built = build_project(tmp_path / "with space", lists, APP, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert run(built / "app") == "600\n"
    assert run(built / "hello") == run(built / "dynamic") == PRODUCT
    assert "libwiden.so" in run("ldd", built / "dynamic")
    assert "libstdc++" not in run("ldd", built / "dynamic")
    assert "no work to do" in run(CMAKE, "--build", built)


def test_a_project_in_fortran_alone_links_every_library(prefix, tmp_path):
    require("gfortran", "gfortran")
    lists = example("project(App").replace("App C", "App Fortran").replace("app.c", "app.f90")
    lists = lists.replace("b-layout=kn)", "b-layout=kn TARGETS reference)")
    lists = lists.replace("PRIVATE first", "PRIVATE Widen::blas Widen::widen first")
    source = ROOT / "tests/package/product.f90"
    built = build_project(tmp_path, lists, source, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert run(built / "app") == "6 0\n"


@pytest.mark.skipif(HOST_FAMILY != "x86", reason="the sample is for x86-avx2")
def test_a_kernel_follows_its_tuning_file(prefix, tmp_path):
    spec = "gemm a=f32 b=f32 k=300 a-layout=mk b-layout=kn"
    lists = example("project(App") + (
        f'widen_add_kernel(tuned SPEC {spec} TARGETS x86-avx2 TUNING "my tuning.json")\n'
    )
    sample = (ROOT / "tests/cli/tuning_version_1.json").read_text()
    (tmp_path / "my tuning.json").write_text(sample)
    lists = lists.replace("b-layout=kn)", "b-layout=kn TARGETS reference)")
    lists += "target_link_libraries(app PRIVATE tuned)\n"
    built = build_project(tmp_path, lists, APP, f"-DCMAKE_PREFIX_PATH={prefix}")
    archive = built / "widen_kernels/tuned/libtuned.a"
    assert b"_4x3_argv" in archive.read_bytes()

    (tmp_path / "my tuning.json").write_text(sample.replace("4x3", "3x2"))
    run(CMAKE, "--build", built)
    assert b"_3x2_argv" in archive.read_bytes()
    assert b"_4x3_argv" not in archive.read_bytes()


def test_one_variable_tunes_each_library_that_the_file_has_entries_for(prefix, tmp_path):
    spec = "gemm a=f32 b=f32 k=300 a-layout=mk b-layout=kn"
    lists = example("project(App").replace("b-layout=kn)", "b-layout=kn TARGETS reference)")
    lists += f"widen_add_kernel(tuned SPEC {spec} TARGETS x86-avx2)\n"
    lists += "target_link_libraries(app PRIVATE tuned)\n"
    tuning = f"-DWIDEN_TUNING={ROOT}/tests/cli/tuning_version_1.json"
    built = build_project(tmp_path, lists, APP, f"-DCMAKE_PREFIX_PATH={prefix}", tuning)
    assert b"_4x3_argv" in (built / "widen_kernels/tuned/libtuned.a").read_bytes()


@pytest.mark.skipif(HOST_FAMILY != "x86", reason="ARM is native here")
def test_the_same_project_cross_compiles(prefix, tmp_path):
    require("aarch64-linux-gnu-g++", "g++-aarch64-linux-gnu")
    package = f"-DWiden_DIR={prefix}/lib/cmake/Widen"
    built = build_project(tmp_path, example("project(App"), APP, package, *FOR_ARM)
    assert run(require("qemu-aarch64", "qemu-user"), built / "app") == "600\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("gemm a=f16", "needs SPEC or KERNELS"), ("SPEC gemm a=f17 b=f16", "f17")],
)
def test_a_wrong_kernel_is_named(prefix, tmp_path, arguments, cause):
    lists = example("project(App") + f"widen_add_kernel(wrong {arguments})\n"
    lists = lists.replace("PRIVATE first", "PRIVATE wrong")
    with pytest.raises(AssertionError, match=cause):
        build_project(tmp_path, lists, APP, f"-DCMAKE_PREFIX_PATH={prefix}")


def test_pkg_config_builds_a_program_and_knows_the_version(prefix, tmp_path):
    options = {"cwd": tmp_path, "env": os.environ | {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}}
    version = run(require("pkg-config", "pkg-config"), "--modversion", "widen", **options)
    assert run(prefix / "bin/widen", "--version") == f"widen {version}"
    shutil.copy(prefix / HELLO, tmp_path)
    run("sh", "-ec", example("$(pkg-config"), **options)
    assert run(tmp_path / "hello") == PRODUCT
