"""Usage: tidy_folders.py DATABASE_FOLDER COMMAND... < sources. Prints those to check one by one.

clang-tidy spends its time in the headers of Halide and GoogleTest, so the sources of a folder are
first checked as one text. A finding there may be only a clash of names, so it decides nothing.
"""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

database = Path(sys.argv[1])
entries = {e["file"]: e for e in json.loads((database / "compile_commands.json").read_text())}


def kind(source: Path) -> tuple[Path, str]:
    """Sources of one kind share their folder, their flags and their CMake target."""
    if str(source) not in entries:
        return source, ""
    return source.parent, re.sub(r"\.dir/\S*\.o -c .*", "", entries[str(source)]["command"])


def passes_together(sources: list[Path]) -> bool:
    if len(sources) == 1:
        return False
    entry = entries[str(sources[0])]
    with TemporaryDirectory(dir=database.resolve()) as folder:
        # Pasted and not included, as some checks look only at the main file.
        unit = Path(folder) / "unit.cpp"
        unit.write_bytes(b"\n".join(source.read_bytes() for source in sources))
        command = entry["command"].replace(entry["file"], str(unit))
        commands = [entry | {"file": str(unit), "command": command}]
        (unit.parent / "compile_commands.json").write_text(json.dumps(commands))
        arguments = ["-p", folder, f"--extra-arg=-iquote{sources[0].parent}", str(unit)]
        result = subprocess.run([*sys.argv[2:], *arguments], capture_output=True, check=False)
    if result.returncode != 0:
        print(f"lint: {os.path.relpath(sources[0].parent)}, file by file", file=sys.stderr)
    return result.returncode == 0


groups = defaultdict(list)
for line in sys.stdin.read().splitlines():
    path = Path(line).resolve()
    groups[kind(path)].append(path)
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    for group, passed in zip(
        groups.values(), pool.map(passes_together, groups.values()), strict=True
    ):
        if not passed:
            print(*group, sep="\n")
