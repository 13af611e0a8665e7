"""Usage: plot.py RUN.json PLOT.svg. Draws each shape's speed over its best peer's."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from problem import Shape
from report import counts_in_mean, ratio

MARKERS = {"f32": "o", "f64": "D", "bf16": "s", "u8i8": "^", "i8i8": "v"}


def main(source: str, destination: str) -> None:
    run = json.loads(Path(source).read_text())
    counts = sorted({row["threads"] for row in run["rows"]})
    plt.rcParams.update({"svg.fonttype": "none", "font.size": 8})
    figure, panels = plt.subplots(1, len(counts), sharey=True, squeeze=False, figsize=(9, 6))
    for panel, threads in zip(panels[0], counts, strict=True):
        rows = [row for row in run["rows"] if row["threads"] == threads and counts_in_mean(row)]
        labels = [str(Shape(**row["shape"])) for row in rows]
        for kind in (kind for kind in MARKERS if rows and kind in rows[0]["results"]):
            panel.plot([ratio(row, kind) for row in rows], labels, MARKERS[kind], label=kind, ms=4)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set_xscale("log")
        panel.set_xticks(ticks := [0.25, 0.5, 0.7, 1, 1.4, 2, 4], map(str, ticks))
        panel.minorticks_off()
        panel.grid(alpha=0.3)
        panel.set(title=f"threads: {threads}", xlabel="speed over the best peer's")
    panels[0][0].invert_yaxis()
    panels[0][-1].legend()
    figure.suptitle(f"{run['cpu']}, {run['target']}\n{', '.join(run['peers'])}")
    figure.tight_layout()
    figure.savefig(destination, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
