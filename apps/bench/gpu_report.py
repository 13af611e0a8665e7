"""Prints the manual's table from the file of `widen-device-gpu report --json`."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from runs import print_table


def cells(row: dict[str, Any]) -> list[str]:
    if "refusal" in row:
        return [f"`{row['spec']}`", "", "refused", "", ""]
    shares = [f"{row[key]:.2f}" if key in row else "" for key in ("of_cublas", "of_bandwidth")]
    return [f"`{row['spec']}`", row["shape"], f"{row['rate']:.0f} {row['unit']}", *shares]


def main(path: str) -> None:
    report = json.loads(Path(path).read_bytes())
    counts = Counter(row["outcome"] for row in report["verdicts"])
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    print(f"On {report['device']}, target `{report['target']}`. Of its kernels, {outcomes}.")
    head = ["kernel", "shape", "speed", "of cuBLAS", "of peak bandwidth"]
    print_table(head, [cells(row) for row in report["speeds"]])


if __name__ == "__main__":
    main(sys.argv[1])
