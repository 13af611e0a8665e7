"""What every benchmark's run has: options, a file, and tables."""

import argparse
import json
import re
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Row = dict[str, Any]
# A line of a table, a column, a count of threads, and a ratio.
Cell = tuple[str, str, int, float]


def parser_of(description: str | None, rounds: int | None = None) -> argparse.ArgumentParser:
    """With `rounds`, it is for a benchmark that times."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--json", type=Path, help="where to save the run")
    if rounds is not None:
        parser.add_argument("--rounds", type=int, default=rounds)
        parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    return parser


def save(options: argparse.Namespace, run: Row) -> None:
    fields = dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text()))
    name, family, model = map(fields.get, ("model name", "cpu family", "model"))
    if options.json:
        options.json.parent.mkdir(parents=True, exist_ok=True)
        cpu = f"{name}, family {family} model {model}"
        options.json.write_text(json.dumps({"cpu": cpu, **run}) + "\n")


def print_table(heads: list[str], lines: list[list[str]]) -> None:
    print()
    for cells in [heads, ["---"] * len(heads), *lines] if lines else []:
        print(f"| {' | '.join(cells)} |")


def print_ratios(title: str, cells: Iterable[Cell]) -> None:
    """Ratios that share a place give their geometric mean. Counts of threads stand side by side."""
    table: dict[str, dict[int, dict[str, list[float]]]] = {}
    names = {}
    for line, column, threads, ratio in cells:
        table.setdefault(column, {}).setdefault(threads, {}).setdefault(line, []).append(ratio)
        names[line] = True

    def text(lines: dict[str, list[float]], name: str) -> str:
        means = {line: geometric_mean(ratios) for line, ratios in lines.items()}
        means["geometric mean"] = geometric_mean(means.values())
        means["least cell"] = min(map(min, lines.values()))
        return f"{means[name]:.2f}" if name in means else ""

    lines = [
        [
            name,
            *(
                " / ".join(text(each, name) for each in by_threads.values())
                for by_threads in table.values()
            ),
        ]
        for name in [*names, "geometric mean", "least cell"]
    ]
    print_table([title, *table], lines if table else [])
