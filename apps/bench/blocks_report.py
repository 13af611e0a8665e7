"""Usage: blocks_report.py RUN.json [PLOT.svg]. Prints a run of blocks_bench.py, and draws it."""

import io
import json
import re
import sys
from pathlib import Path
from statistics import geometric_mean

from runs import Cell, Row, print_ratios


def over_peer(row: Row, mode: str) -> float:
    """Exact mode's peer is Widen's own f32. That of the others is ggml at its best."""
    peer = "f32" if mode == "exact" else "ggml"
    best = min(seconds for name, seconds in row["seconds"].items() if name.startswith(peer))
    return float(best / row["seconds"][mode])


def over_read(row: Row) -> float:
    """The bytes a second of packed weights, over those of a streaming read."""
    return float(row["seconds"]["read"] / row["read_over_weights"] / row["seconds"]["packed"])


def cells(rows: list[Row]) -> list[Cell]:
    return [
        (row["format"], f"M = {row['m']}, {mode}", row["threads"], over_peer(row, mode))
        for mode in ("packed", "unpacked", "exact")
        for row in rows
        if mode in row["seconds"]
    ] + [
        (row["format"], "M = 1, bytes read", row["threads"], over_read(row))
        for row in rows
        if {"read", "packed"} <= row["seconds"].keys()
    ]


def print_summary(run: Row) -> None:
    rows = run["rows"]
    print_ratios("speed over ggml's (exact: f32's; bytes: a read's)", cells(rows))
    # ggml spins at its barriers, so a thread that waits for a core costs it more than Widen.
    if disturbed := sum(row["queued"] > 0.05 for row in rows):
        print(f"\nIn {disturbed} of {len(rows)} cells a thread waited, which can flatter Widen.")


def draw(run: Row, destination: Path) -> None:
    import matplotlib.pyplot as plt

    found = cells(run["rows"])
    formats, columns, counts = (list(dict.fromkeys(cell[at] for cell in found)) for at in range(3))
    plt.rcParams.update({"svg.fonttype": "none", "font.size": 8, "svg.hashsalt": "widen"})
    figure, panels = plt.subplots(1, len(columns), sharex=True, sharey=True, squeeze=False)
    for panel, column in zip(panels[0], columns, strict=True):
        for index, threads in enumerate(counts):
            for place, name in enumerate(formats):
                if ratios := [cell[3] for cell in found if cell[:3] == (name, column, threads)]:
                    height = place + 0.3 * (index - (len(counts) - 1) / 2)
                    panel.plot([min(ratios), max(ratios)], [height] * 2, f"C{index}", linewidth=1)
                    panel.plot(geometric_mean(ratios), height, f"oC{index}", ms=3.5)
            panel.plot([], [], f"oC{index}", label=f"threads: {threads}")
        peer = {"exact": "Widen f32", "read": "a streaming read"}.get(
            str(column).split()[-1], "ggml"
        )
        panel.set_title(f"{column}\nover {peer}")
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.grid(axis="x", alpha=0.4)
    panels[0][0].set_yticks(range(len(formats)), map(str, formats))
    panels[0][0].invert_yaxis()
    figure.legend(*panels[0][0].get_legend_handles_labels(), loc="lower right", ncols=len(counts))
    figure.suptitle(f"{run['cpu']}, {run['target']}; {run['peer']}")
    figure.supxlabel("Speed: the geometric mean and the range of the shapes. Below 1 is a loss.")
    figure.set_size_inches(11, 4.2)
    figure.tight_layout()
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None})
    # Indentation and millionths of a point are much of the file.
    destination.write_text(re.sub(r"(?m)^ +|(?<=\.\d\d)\d{3,}", "", text.getvalue()))


if __name__ == "__main__":
    saved = json.loads(Path(sys.argv[1]).read_text())
    print_summary(saved)
    if len(sys.argv) > 2:
        draw(saved, Path(sys.argv[2]))
