"""Usage: lint_database.py < compile_commands.json. Rewrites the build's commands for clang-tidy.

It cannot read GCC's precompiled headers, and must find each source of a unity build.
"""

import json
import re
import sys
from pathlib import Path

commands = []
for entry in json.load(sys.stdin):
    built = entry["file"]
    command = re.sub(r' -include ("[^"]*cmake_pch\.hxx"|\S*cmake_pch\.hxx)', "", entry["command"])
    sources = [built]
    if "/Unity/" in built:
        sources = re.findall(r'#include "(.*)"', Path(built).read_text())
    commands += [entry | {"file": s, "command": command.replace(built, s)} for s in sources]
json.dump(commands, sys.stdout)
