"""Times forward passes inside widen.torch.reproducible(), in turns with plain PyTorch."""

import contextlib
import statistics
import time
from importlib.metadata import version
from typing import Any

import torch
from runs import Row, parser_of, print_ratios, save
from torch_models import MODELS, load, signal, tokens
from widen.torch import reproducible
from widen.torch._dispatch import KEY

TURN_SECONDS = 0.08


def inputs_of(name: str, model: Any) -> dict[str, dict[str, Any]]:
    """Whisper's decoder is timed with its encoder's output at hand, and its encoder apart."""
    if name == "ViT":
        return {"an image": {"pixel_values": signal(1, 3, 224, 224)}}
    counts = {"1 token": tokens(1, 1), "128 tokens": tokens(1, 128)}
    if name != "Whisper-tiny":
        return {what: {"input_ids": ids} for what, ids in counts.items()}
    sound = signal(1, 80, 3000)
    heard = model.get_encoder()(sound)
    return {
        **{
            what: {"decoder_input_ids": ids, "encoder_outputs": heard}
            for what, ids in counts.items()
        },
        "30 s of sound": {"decoder_input_ids": tokens(1, 1), "input_features": sound},
    }


def turn(model: Any, inputs: dict[str, Any]) -> float:
    """The median seconds of a pass."""
    samples: list[float] = []
    while sum(samples) < TURN_SECONDS:
        start = time.perf_counter()
        model(**inputs)
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def in_turns(model: Any, inputs: dict[str, Any], rounds: int) -> dict[str, float]:
    """It runs inside a block that packs, which the other two contenders step out of."""
    blocks: dict[str, Any] = {
        "PyTorch": lambda: torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(KEY)),
        "default": reproducible,
        "pack=True": contextlib.nullcontext,
    }
    samples: dict[str, list[float]] = {who: [] for who in blocks}
    for _ in range(rounds):
        for who, block in blocks.items():
            with block():
                samples[who].append(turn(model, inputs))
    return {who: float(f"{statistics.median(each):.4g}") for who, each in samples.items()}


def main() -> None:
    parser = parser_of(__doc__, rounds=3)
    parser.add_argument("--models", nargs="+", default=[*MODELS, "SmolLM2 bf16"])
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    rows: list[Row] = []
    for name in options.models:
        is_narrow = name.endswith(" bf16")
        model = load(name.removesuffix(" bf16"), torch.bfloat16 if is_narrow else torch.float32)
        cases = inputs_of(name, model)
        with reproducible(pack=True):
            model(**[*cases.values()][-1 if name == "Whisper-tiny" else 0])  # this packs
            for threads in options.threads:
                torch.set_num_threads(threads)
                for what, inputs in cases.items():
                    seconds = in_turns(model, inputs, options.rounds)
                    rows.append({"model": name, "input": what, "threads": threads, **seconds})
    for is_narrow in False, True:
        cells = [
            (f"{row['model']}, {row['input']}", who, row["threads"], row["PyTorch"] / row[who])
            for row in rows
            for who in ("default", "pack=True")
            if row["model"].endswith(" bf16") == is_narrow
        ]
        print_ratios("speed over PyTorch's", cells)
    peers = {name: version(name) for name in ("torch", "transformers")}
    save(options, {"peers": peers, "rounds": options.rounds, "seconds": rows})


if __name__ == "__main__":
    main()
