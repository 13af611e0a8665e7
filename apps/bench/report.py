"""Turns a run of gemm_bench.py into ratios. As a program, prints the tables of a saved run."""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

import numpy as np
from problem import DTYPES, KINDS, Shape

Row = dict[str, Any]

# A peer may lack a kind, get it wrong, or emulate it slowly. So these count for it too.
STAND_INS = {"e4m3": ["bf16", "f32"], "f64": []}


def best_peer(row: Row, kind: str) -> tuple[str, float] | None:
    """Its name, which tells of any stand-in, and its seconds."""
    peers = [
        (name if used == kind else f"{name} {used}", result["seconds"])
        for used in [kind, *STAND_INS.get(kind, ["f32"])]
        for name, result in row["results"].get(used, {}).items()
        if not name.startswith("Widen")
    ]
    return min(peers, key=lambda peer: peer[1], default=None)


def ratio(row: Row, kind: str, own: str = "Widen") -> float:
    peer = best_peer(row, kind)
    return float(peer[1] / row["results"][kind][own]["seconds"]) if peer else float("nan")


def part_of_limit(row: Row, kind: str, own: str = "Widen") -> float | None:
    """Of the read bandwidth in a decode row, and else of the arithmetic peak, where measured."""
    shape, seconds = Shape(**row["shape"]), row["results"][kind][own]["seconds"]
    if "read" in row["limits"]:
        weights = shape.n * shape.k * np.dtype(DTYPES[KINDS[kind][1]]).itemsize
        return float(weights / seconds / row["limits"]["read"])
    peak = row["limits"].get({"i8i8": "u8i8", "f16": "f32", "e4m3": "bf16"}.get(kind, kind))
    return shape.operations / seconds / peak if peak else None


def own_names(row: Row) -> list[str]:
    return [name for name in next(iter(row["results"].values())) if name.startswith("Widen")]


def counts_in_mean(row: Row) -> bool:
    """Small products are mostly the cost of a call, and unpacked decoding has two orders."""
    return row["shape"]["group"] != "small" and "Widen any" not in own_names(row)


def print_row(row: Row) -> None:
    shape = Shape(**row["shape"])
    for kind, results in row["results"].items():
        rates = [
            f"{name} {shape.operations / r['seconds'] / 1e9:.1f} ±{r['spread']:.0%}"
            for name, r in results.items()
        ]
        limit = part_of_limit(row, kind)
        of_limit = f"{limit:.2f} of limit" if limit else ""
        print(
            f"{shape!s:34} {row['threads']}t {kind:5} {ratio(row, kind):5.2f} {of_limit:13}",
            f"GOP/s: {', '.join(rates)}",
            flush=True,
        )
    if row["wrong"]:
        print(f"  wrong results, not timed: {', '.join(row['wrong'])}")


def print_table(heads: list[str], lines: list[list[str]]) -> None:
    print()
    for cells in [heads, ["---"] * len(heads), *lines] if lines else []:
        print(f"| {' | '.join(cells)} |")


def print_summary(run: dict[str, Any]) -> None:
    """Each cell has a figure for each thread count."""
    kinds = list(run["rows"][0]["results"]) if run["rows"] else []
    by_shape: dict[str, list[Row]] = {}
    for row in run["rows"]:
        by_shape.setdefault(str(Shape(**row["shape"])), []).append(row)

    def cell(values: Any) -> str:
        return " / ".join(f"{value:.2f}" for value in values if value is not None)

    ratios, limits = [], []
    for label, rows in by_shape.items():
        for own in own_names(rows[0]):
            name = label + {"Widen": "", "Widen any": ", order=any", "Widen bare": ", bare"}[own]
            ratios.append([name, *(cell(ratio(row, kind, own) for row in rows) for kind in kinds)])
            if rows[0]["limits"]:
                limits.append(
                    [name, *(cell(part_of_limit(row, kind, own) for row in rows) for kind in kinds)]
                )
    counted = list(
        zip(*(rows for rows in by_shape.values() if counts_in_mean(rows[0])), strict=True)
    )
    for name, reduce in (("**geometric mean**", statistics.geometric_mean), ("**least**", min)):
        ratios.append(
            [
                name,
                *(
                    cell(reduce([ratio(row, kind) for row in rows]) for rows in counted)
                    for kind in kinds
                ),
            ]
        )
    print_table(["speed over the best peer's", *kinds], ratios if run["peers"] and kinds else [])
    print_table(["part of the machine's limit", *kinds], limits)
    features = run["features"]
    print_table(
        ["time over the plain GEMM's", *next(iter(features.values()), [])],
        [[kind, *(f"{cost:.2f}" for cost in costs.values())] for kind, costs in features.items()],
    )


if __name__ == "__main__":
    print_summary(json.loads(Path(sys.argv[1]).read_text()))
