import re
import subprocess
from pathlib import Path

from harness import ROOT, widen


def test_the_first_program_links_and_prints_what_it_says():
    readme = (ROOT / "README.md").read_text()
    Path("app.c").write_text(re.search(r"```c\n(.*?)```", readme, re.DOTALL)[1])
    widen(re.search(r"bin/widen (gen .*)", readme)[1].replace("x86", "host"))
    command, printed = re.search(r"(?m)^(cc app.c .*)# prints (.*)", readme).groups()
    assert subprocess.check_output(command, shell=True, text=True).strip() == printed
