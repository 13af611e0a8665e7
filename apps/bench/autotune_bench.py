"""Plots an autotuning run's best speed against time, beside such a run on a three-line GEMM."""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import halide as hl
import numpy as np
from matplotlib import pyplot
from runs import parser_of, save

SIDE = 1024
Curve = list[tuple[float, float]]  # seconds of the run, and the speed over the hand schedule's


def tune(widen: Path, seconds: int) -> Any:
    """The entry that `widen tune` writes."""
    with tempfile.TemporaryDirectory() as folder:
        flags = f"--a f32 --b f32 --m {SIDE} --n {SIDE} --k {SIDE} --threads 1 --budget {seconds}"
        command = [str(widen), "tune", "gemm", *flags.split(), "--autoscheduler", "Adams2019"]
        subprocess.run([*command, "-o", f"{folder}/tuning.json"], check=True)
        return json.loads(Path(folder, "tuning.json").read_text())["entries"][0]


def textbook_gemm(operand: Any) -> Any:
    a, b = (hl.ImageParam(hl.Float(32), 2, name) for name in "ab")
    n, m, k = hl.Var("n"), hl.Var("m"), hl.RDom([(0, SIDE)], "k")
    total, out = hl.Func("total"), hl.Func("out")
    total[n, m] = hl.f32(0)
    total[n, m] += a[k.x, m] * b[n, k.x]
    out[n, m] = total[n, m]
    for each in a, b:
        each.set(operand)
    for each in a, b, out:
        each.set_estimates([(0, SIDE)] * 2)
    return hl.Pipeline(out)


def sample_textbook(seconds: int, by_hand: float) -> Curve:
    """With the parameters and seeds of `widen tune`."""
    hl.load_plugin(str(next(Path(hl.__file__).parent.glob("lib*/libautoschedule_adams2019.so"))))
    # A pipeline does not keep these alive.
    operand, out = (hl.Buffer(np.ones((SIDE, SIDE), np.float32)) for _ in range(2))
    target = hl.get_host_target()
    options = {"parallelism": "1", "beam_size": "1", "random_dropout": "1"}
    curve: Curve = []
    start = time.perf_counter()
    while time.perf_counter() < start + seconds:
        options["random_dropout_seed"] = str(len(curve) + 1)
        pipeline = textbook_gemm(operand)
        pipeline.apply_autoscheduler(target, hl.AutoschedulerParams("Adams2019", options))
        pipeline.realize(out, target)
        begin = time.perf_counter()
        pipeline.realize(out, target)
        curve.append((time.perf_counter() - start, by_hand / (time.perf_counter() - begin)))
    return curve


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="of Widen's run")
    parser.add_argument("--textbook-seconds", type=int, default=600)
    parser.add_argument("--svg", type=Path, default=Path("build/autotuning.svg"))
    options = parser.parse_args()
    trials = tune(options.build / "bin/widen", options.seconds)["trials"]
    samples = [(t["after"], t["speedup"]) for t in trials if t["schedule"] == "Adams2019"]
    textbook = sample_textbook(options.textbook_seconds, trials[0]["seconds"])
    curves = {"Widen's GEMM": samples, "a three-line GEMM": textbook}
    save(options, {name: np.round(curve, 3).tolist() for name, curve in curves.items()})

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7, 3), layout="constrained")
    for name, curve in curves.items():
        times, speeds = np.transpose(curve)
        axes.step(times, np.maximum.accumulate(speeds), where="post", label=name)
        print(f"{name}: {speeds.max():.3f} of the hand schedule, after {len(times)} samples")
    axes.set(xlabel="seconds", ylabel="best speed over the hand schedule's", ylim=(0, 1))
    axes.legend()
    figure.savefig(options.svg, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
