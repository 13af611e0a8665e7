"""Turns a run of gemm_bench.py into ratios. As a program, prints the tables of a saved run."""

import json
import sys
from pathlib import Path

from problem import Shape
from runs import Cell, Row, print_ratios

# A peer may lack a kind, get it wrong, or emulate it slowly. So these count for it too.
STAND_INS = {"e4m3": ["bf16", "f32"], "f64": []}


def ratios(row: Row) -> list[Cell]:
    """Of each of Widen's calls to the best peer."""
    cells = []
    for kind, results in row["results"].items():
        peers = [
            result["seconds"]
            for used in [kind, *STAND_INS.get(kind, ["f32"])]
            for name, result in row["results"].get(used, {}).items()
            if not name.startswith("Widen")
        ]
        for name, own in results.items():
            if peers and name.startswith("Widen"):
                label = str(Shape(**row["shape"])) + name.removeprefix("Widen")
                cells.append((label, kind, row["threads"], min(peers) / own["seconds"]))
    return cells


def counts_in_mean(row: Row) -> bool:
    """Small products are mostly the cost of a call, and unpacked decoding has two orders."""
    shape = Shape(**row["shape"])
    return shape.group != "small" and (shape.group, shape.b_layout) != ("decode", "nk")


def print_row(row: Row) -> None:
    shape = Shape(**row["shape"])
    for kind, results in row["results"].items():
        rates = [
            f"{name} {shape.operations / r['seconds'] / 1e9:.1f} ±{r['spread']:.0%}"
            for name, r in results.items()
        ]
        print(f"{shape!s:34} {row['threads']}t {kind:5} GOP/s: {', '.join(rates)}", flush=True)
    if row["wrong"]:
        print(f"  wrong results, not timed: {', '.join(row['wrong'])}")


def print_summary(run: Row) -> None:
    for title, counts in ("speed over the best peer's", True), ("the other shapes", False):
        rows = [row for row in run["rows"] if counts_in_mean(row) == counts]
        print_ratios(title, (cell for row in rows for cell in ratios(row)))


if __name__ == "__main__":
    print_summary(json.loads(Path(sys.argv[1]).read_text()))
