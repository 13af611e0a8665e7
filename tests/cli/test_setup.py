"""scripts/setup, on a bare PATH whose installers only record what they are asked for."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT

STAND_INS = {
    "g++": "test -e installed",
    "apt-get": 'echo "apt-get $*" >>log; test ! -e offline && : >installed',
    "sudo": 'exec "$@"',
    "python3": 'test "$2" != venv || { mkdir -p .deps/bin && cp tools/pip .deps/bin/python; }',
    "pip": 'echo "pip $*" >>log; test ! -e offline',
}


@pytest.fixture(autouse=True)
def bare_machine(in_an_empty_folder):
    shutil.copytree(ROOT / "scripts", "scripts")
    os.mkdir("tools")
    for tool in ("bash", "cat", "cmp", "cp", "dirname", "env", "mkdir", "paste"):
        os.symlink(shutil.which(tool), f"tools/{tool}")
    for tool, body in STAND_INS.items():
        Path("tools", tool).write_text(f"#!/bin/sh\ncat >/dev/null\n{body}\n")
        os.chmod(f"tools/{tool}", 0o755)


def set_up(*purposes, status=0):
    """What it said, and what it asked the installers for."""
    Path("log").write_text("")
    done = subprocess.run(
        ["scripts/setup", *purposes],
        env={"PATH": os.path.abspath("tools")},
        input="",
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr, Path("log").read_text()


def test_a_build_fetches_only_what_it_needs_says_so_and_does_it_once():
    said, asked = set_up("build")
    packages = "libcli11-dev nlohmann-json3-dev libzip-dev libcsv-dev libutfcpp-dev"
    packages += " libvulkan-dev libpcre2-dev\n"
    assert f"packages: {packages}" in said
    assert "halide==21.0.0" in said
    assert f"--no-install-recommends {packages}" in asked
    assert asked.count("pip install") == 1
    assert set_up("build") == ("", "")
    assert "qemu-user g++-aarch64-linux-gnu" in set_up("build", "test")[1]


def test_a_failed_fetch_is_named_and_tried_again():
    Path("offline").touch()
    assert "could not install: libcli11-dev" in set_up("build", status=1)[0]
    Path("installed").touch()
    assert "pip could not install" in set_up("build", status=1)[0]
    os.remove("offline")
    assert "pip install" in set_up("build")[1]


def test_a_link_to_another_checkouts_environment_is_used_as_it_is():
    set_up("build")
    os.rename(".deps", "theirs")
    os.symlink("theirs", ".deps")
    Path("theirs/location").write_text("/another/checkout\n")
    assert set_up("build") == ("", "")
    assert Path("theirs/location").read_text() == "/another/checkout\n"


def test_a_system_without_apt_is_told_what_to_install():
    os.remove("tools/apt-get")
    assert "packages for: libcli11-dev nlohmann-json3-dev" in set_up("build", status=1)[0]
