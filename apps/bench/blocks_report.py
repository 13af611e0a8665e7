"""Turns a run of blocks_bench.py into ratios. As a program, prints the tables of a saved run."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

from report import print_table

Row = dict[str, Any]
Figure = Callable[[Row, str], float]


def over_peer(row: Row, mode: str) -> float:
    """Exact mode's peer is Widen's own f32. That of the others is ggml at its best."""
    peer = "f32" if mode == "exact" else "ggml"
    best = min(seconds for name, seconds in row["seconds"].items() if name.startswith(peer))
    return float(best / row["seconds"][mode])


def is_disturbed(row: Row) -> bool:
    """ggml spins at its barriers, so a thread that waits for a core costs it more than Widen."""
    return bool(row["queued"] > 0.05)


def of_limit(row: Row, mode: str) -> float:
    """Of the read bandwidth for one row, in the file's bytes, and else of the integer peak."""
    if row["m"] == 1:
        return float(row["bytes"] / row["seconds"][mode] / row["read"])
    operations = 2 * row["m"] * row["n"] * row["k"]
    return float(operations / row["seconds"][mode] / (row["peak"] or float("nan")))


class Column(NamedTuple):
    mode: str
    m: int

    def __str__(self) -> str:
        return f"M = {self.m}" + ("" if self.mode == "packed" else f", {self.mode}")

    def cells(self, rows: list[Row], threads: int, figure: Figure) -> dict[str, list[float]]:
        """For each format, the figure of each shape."""
        found: dict[str, list[float]] = {}
        for row in rows:
            if (row["m"], row["threads"]) == (self.m, threads) and self.mode in row["seconds"]:
                found.setdefault(row["format"], []).append(figure(row, self.mode))
        return found


def columns_of(rows: list[Row]) -> list[Column]:
    return [
        Column(mode, m)
        for mode in ("packed", "unpacked", "exact")
        for m in sorted({row["m"] for row in rows if mode in row["seconds"]})
    ]


def statistic(cells: dict[str, list[float]], name: str) -> float | None:
    """`name` may be a format's, whose figure is the geometric mean over its shapes."""
    means = {each: geometric_mean(figures) for each, figures in cells.items()}
    if means:
        means |= {
            "geometric mean": geometric_mean(means.values()),
            "least format": min(means.values()),
            "least cell": min(map(min, cells.values())),
        }
    return means.get(name)


MANY_ROWS = {"geometric mean": 2.0, "q4_0": 1.7, "q4_k": 1.7, "q6_k": 1.7, "q8_0": 1.7}
TARGETS: list[tuple[Column, Figure, dict[str, float]]] = [
    (Column("packed", 512), over_peer, {**MANY_ROWS, "least format": 1.3, "least cell": 1.3}),
    (Column("packed", 128), over_peer, {**MANY_ROWS, "least format": 1.3, "least cell": 1.3}),
    (Column("packed", 16), over_peer, {"geometric mean": 1.5}),
    (Column("packed", 4), over_peer, {"geometric mean": 1.5}),
    (Column("packed", 1), of_limit, {"geometric mean": 0.9, "least format": 0.9}),
    (Column("packed", 1), over_peer, {"least format": 1.0, "least cell": 1.0}),
    (Column("unpacked", 1), over_peer, {"geometric mean": 0.9, "least format": 0.9}),
    (Column("exact", 512), over_peer, {"geometric mean": 0.9, "least format": 0.9}),
]


def print_row(row: Row) -> None:
    m, n, k, seconds = row["m"], row["n"], row["k"], row["seconds"]
    amount, unit, limit = (
        (row["bytes"], "GB/s", "read") if m == 1 else (2 * m * n * k, "GOP/s", "peak")
    )
    ratios = [
        f"exact {over_peer(row, mode):.2f} of f32"
        if mode == "exact"
        else f"{mode} {over_peer(row, mode):.2f} ({of_limit(row, mode):.2f} of {limit})"
        for mode, _ in columns_of([row])
    ]
    rates = [
        f"{name} {amount / s / 1e9:.1f} ±{row['spread'][name]:.0%}" for name, s in seconds.items()
    ]
    print(
        f"{row['format']:6} {f'{m}x{n}x{k}':14} {row['threads']}t {', '.join(ratios)};",
        f"{unit}: {', '.join(rates)}" + " DISTURBED" * is_disturbed(row),
        flush=True,
    )


def print_summary(run: dict[str, Any]) -> None:
    rows: list[Row] = run["rows"]
    counts = sorted({row["threads"] for row in rows})

    def figures(column: Column, figure: Figure, name: str) -> list[float]:
        found = (statistic(column.cells(rows, threads, figure), name) for threads in counts)
        return [value for value in found if value is not None]

    def text(values: list[float]) -> str:
        return " / ".join(f"{value:.2f}" for value in values)

    def table(title: str, figure: Figure, columns: list[Column]) -> None:
        names = [*dict.fromkeys(row["format"] for row in rows), "geometric mean", "least cell"]
        lines = [[name, *(text(figures(each, figure, name)) for each in columns)] for name in names]
        print_table([title, *map(str, columns)], lines if columns else [])

    print(f"\nThreads: {' / '.join(map(str, counts))}. A format's figure is its shapes' mean.")
    if peaks := {row["threads"]: row["peak"] / 1e9 for row in rows if row["peak"]}:
        rates = " / ".join(f"{peaks[threads]:.0f}" for threads in counts)
        print(f"The integer peak, of {run['peak_instructions']}, is {rates} GOP/s.")
    columns = columns_of(rows)
    table("speed over ggml's (exact: over f32's)", over_peer, columns)
    limited = [each for each in columns if each.mode != "exact" and (peaks or each.m == 1)]
    table("part of the integer peak (M = 1: of read bandwidth)", of_limit, limited)

    lines = []
    for column, figure, goals in TARGETS:
        peer = "read" if figure is of_limit else "f32" if column.mode == "exact" else "ggml"
        for name, goal in goals.items():
            if values := figures(column, figure, name):
                verdict = " / ".join("met" if value >= goal else "MISSED" for value in values)
                lines.append([str(column), peer, name, f"{goal:.1f}", text(values), verdict])
    print_table(["case", "over", "figure", "target", "measured", "verdict"], lines)
    if disturbed := sum(map(is_disturbed, rows)):
        print(
            f"\nIn {disturbed} of {len(rows)} cells, threads waited for a core (DISTURBED).",
            "That can flatter Widen; repeat the run on an idle machine.",
        )


if __name__ == "__main__":
    print_summary(json.loads(Path(sys.argv[1]).read_text()))
