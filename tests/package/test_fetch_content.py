import shutil

from outside import APP, WITH_HALIDE, build_project, example
from toolchain import ROOT, require, run


def test_a_project_fetches_widen_from_a_git_url_and_builds_only_what_it_uses(tmp_path):
    origin = tmp_path / "origin"
    shutil.copytree(ROOT, origin, ignore=shutil.ignore_patterns(".*", "build*", "tests"))
    git = [
        require("git", "git"),
        "-C",
        origin,
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@test",
    ]
    for command in "init --initial-branch main", "add .", "commit --message Widen":
        run(*git, *command.split())

    lists = example("project(App").replace(
        "find_package(Widen 0.1 REQUIRED)", example("FetchContent_Declare")
    )
    lists = lists.replace("b-layout=kn)", "b-layout=kn TARGETS host)")  # one level is quicker
    built = build_project(
        tmp_path / "app", lists, APP, f"-DWIDEN_URL=file://{origin}", *WITH_HALIDE
    )
    assert run(built / "app") == "600\n"
    assert not list(built.rglob("libwiden.a"))
    shutil.rmtree(built)
