"""The wheel, in a new environment that has only its dependencies beside it."""

import os
import re
import sys
import sysconfig
from pathlib import Path

from toolchain import ROOT, run

BUILD = Path(os.environ.get("WIDEN_BUILD", ROOT / "build"))
EXAMPLES = """
import doctest, sys
failed, tried = doctest.testfile(sys.argv[1], module_relative=False)
sys.exit(failed > 0 or tried == 0)
"""


def test_it_runs_the_manuals_examples_and_makes_a_library_that_links(tmp_path):
    wheel = run(ROOT / "scripts/wheel", BUILD, "dist").strip()
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    packages = next(tmp_path.glob("venv/lib/python3*/site-packages"))
    # These take the place of a download.
    for name in "halide", "numpy", "numpy.libs", "ml_dtypes":
        (packages / name).symlink_to(Path(sysconfig.get_path("platlib"), name))
    alone = {"PATH": f"{tmp_path}/venv/bin:{os.defpath}", "WIDEN_CACHE_DIR": f"{BUILD}/cache"}
    install = "-m pip --python venv/bin/python install --no-deps --no-index"
    run(sys.executable, *install.split(), wheel, env=alone)
    for binary in packages / "widen/bin/widen", *packages.glob("widen/*.so"):
        assert str(ROOT) not in run("readelf", "--dynamic", binary)
    assert not any(path.is_symlink() for path in (packages / "widen").rglob("*"))

    for page in "README.md", "docs/python.md":
        blocks = re.findall(r"```pycon\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
        Path("examples.txt").write_text("\n".join(blocks))
        run("python", "-c", EXAMPLES, "examples.txt", env=alone)
    # Halide 21 has no wheel for a later Python.
    assert "<3.14" in next(packages.glob("widen-*/METADATA")).read_text()
    readme = (ROOT / "README.md").read_text()
    Path("app.c").write_text(re.search(r"```c\n(.*?)```", readme, re.DOTALL)[1])
    run("widen", *re.search(r"widen (gen .*)", readme)[1].replace("x86", "host").split(), env=alone)
    command, printed = re.search(r"(?m)^(cc app.c .*)# prints (.*)", readme).groups()
    assert run(command, shell=True).strip() == printed
    assert run("widen", "--version", env=alone).split()[-1] == Path(wheel).name.split("-")[1]
