"""The rules of docs/architecture.md on what may include what, and on where schedules may stand."""

import re
from pathlib import Path

from toolchain import ROOT

# A folder includes only itself and the rows above it. * stands for an operation.
ORDER = [
    ["runtime/include"],
    ["runtime/system"],
    ["runtime/tables"],
    ["runtime/core"],
    ["runtime/reference"],
    ["runtime/gpu"],
    ["runtime/ops", "runtime/ops/*"],
    ["generators/formats"],
    ["generators/algorithms/gemm", "generators/algorithms/reduce"],
    ["generators/algorithms/rows"],
    ["generators/algorithms/*"],
    ["schedules/lowering"],
    ["schedules/cpu", "schedules/gpu"],
    ["schedules/gpu/gemm"],
    ["schedules/cpu/*", "schedules/gpu/*"],
    ["schedules/x86", "schedules/arm", "schedules/cuda", "schedules/vulkan"],
    ["generators/ops"],
    ["generators/compiler"],
    ["apps/files", "apps/rotary"],
    ["apps/harness"],
    ["apps/harness/exact"],
    ["apps/harness/*"],
    ["apps/tune", "apps/tune/*"],
    ["apps/widen", "apps/widen/*", "apps/python", "apps/blas", "apps/catalogue"],
    ["apps/device", "apps/ggml", "apps/examples", "apps/examples/*"],
    ["apps/bench", "apps/bench/*"],
]
# These list the operations of their own subfolders.
INDEXES = {"runtime/ops"}
DIRECTIVES = re.compile(
    r"\.(split|tile|fuse|reorder\w*|vectorize|unroll|parallel|compute_\w+|store_\w+|hoist_\w+"
    r"|bound\w*|align_\w+|gpu_\w+|specialize|prefetch|atomic|rfactor|\w*partition\w*|in)\("
)


def sources(*folders):
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*")]
    return [path.relative_to(ROOT) for path in paths if path.suffix in (".h", ".cpp")]


def rank(folder):
    names = {str(folder), str(folder.parent / "*")}
    ranks = [at for at, row in enumerate(ORDER) if str(folder) in row]
    return (ranks or [at for at, row in enumerate(ORDER) if names & set(row)] or [None])[0]


def may_include(folder, other):
    if folder.parts[0] in ("generators", "schedules") and other.parts[0] == "runtime":
        return other.name in ("include", "tables")
    is_indexed = str(folder) in INDEXES and other.parent == folder
    return other in (folder, folder.parent) or is_indexed or rank(other) < rank(folder)


def test_includes_run_one_way():
    files = sources("runtime", "generators", "schedules", "apps")
    assert [path for path in files if rank(path.parent) is None] == []
    includes = [
        (path, Path(name))
        for path in files
        for name in re.findall(r'(?m)^#include "(.*/.*)"', (ROOT / path).read_text())
    ]
    assert len(includes) > len(files)
    assert [pair for pair in includes if not may_include(pair[0].parent, pair[1].parent)] == []


def test_the_arithmetic_holds_no_schedule():
    def scheduling(*folders):
        return [path for path in sources(*folders) if DIRECTIVES.search((ROOT / path).read_text())]

    assert scheduling("schedules")
    assert scheduling("generators/formats", "generators/algorithms") == []
