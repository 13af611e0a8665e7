"""Usage: blocks_plot.py RUN.json PLOT.svg. Draws each format's speed over its peer's."""

import io
import json
import re
import sys
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt
from blocks_report import columns_of, over_peer


def main(source: str, destination: str) -> None:
    run = json.loads(Path(source).read_text())
    rows = run["rows"]
    counts = sorted({row["threads"] for row in rows})
    formats = list(dict.fromkeys(row["format"] for row in rows))
    columns = columns_of(rows)
    plt.rcParams.update({"svg.fonttype": "none", "font.size": 8, "svg.hashsalt": "widen"})
    figure, panels = plt.subplots(
        1, len(columns), sharex=True, sharey=True, squeeze=False, figsize=(11, 4.2)
    )
    for panel, column in zip(panels[0], columns, strict=True):
        for index, threads in enumerate(counts):
            cells = column.cells(rows, threads, over_peer)
            heights = [
                formats.index(name) + 0.3 * (index - (len(counts) - 1) / 2) for name in cells
            ]
            # One line with gaps makes a much smaller file than a line for each format.
            spans = [x for each in cells.values() for x in (min(each), max(each), float("nan"))]
            panel.plot(spans, [y for y in heights for _ in range(3)], f"C{index}", linewidth=1)
            means = list(map(geometric_mean, cells.values()))
            panel.plot(means, heights, f"oC{index}", ms=3.5, label=f"threads: {threads}")
        panel.set_title(f"{column}\nover {'Widen f32' if column.mode == 'exact' else 'ggml'}")

    ratios = [over_peer(row, mode) for row in rows for mode, _ in columns_of([row])]
    low, high = min(0.5, *ratios) / 1.1, max(2, *ratios) * 1.1
    ticks = [2.0**power for power in range(-10, 11) if low < 2.0**power < high]
    ticks = ticks[:: 1 + len(ticks) // 7]
    for panel in panels[0]:
        panel.axvspan(low, 1, color="mistyrose", zorder=0)
        panel.set_xscale("log")
        panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        panel.set(xlim=(low, high), ylim=(len(formats) - 0.5, -0.5))
        panel.minorticks_off()
        panel.tick_params(left=False, bottom=False)
        panel.grid(axis="x", alpha=0.4)
    panels[0][0].set_yticks(range(len(formats)), formats)
    figure.legend(*panels[0][0].get_legend_handles_labels(), loc="lower right", ncols=len(counts))
    figure.suptitle(f"{run['cpu']}, {run['target']}; {run['peer']}")
    figure.supxlabel("Speed: the geometric mean and the range of the shapes. Red is a loss.")
    figure.tight_layout()
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None})
    # Indentation and millionths of a point are much of the file.
    Path(destination).write_text(re.sub(r"(?m)^ +|(?<=\.\d\d)\d{3,}", "", text.getvalue()))


if __name__ == "__main__":
    main(*sys.argv[1:])
