from typing import Any

from widen import _core
from widen._arrays import Blocks, Output, as_tensor, code_of, context, dense_bytes, native
from widen._lazy import run
from widen._shortcuts import shortcut
from widen._types import NAMES, is_block


@shortcut("cast")
def cast(
    x: Any, dtype: Any, *, out: Any = None, threads: int | None = None, target: str | None = None
) -> Any:
    """Rounds each element once, to nearest even. Integers and the 8-bit floats saturate.

    `dtype` is NumPy's, or one of Widen's names. "q8_0" and "q4_0" give `Blocks`, whose records lie
    along the last axis, and any `Blocks` can be decoded. A value too large for their scale is
    refused.

    >>> import widen
    >>> widen.cast([2.5, 300.0], "i8")
    array([  2, 127], dtype=int8)
    """
    source, output = as_tensor(x, "x"), Output(out, dtype, "dtype")
    code = _core.result_type("cast", **{"in": code_of(source), "out": output.code})
    arguments = {"x": native(source), **context(threads, target)}
    if not is_block(code):
        return output.fill(
            source.shape,
            code,
            [source],
            lambda to: run(_core.cast, out=native(to, code), **arguments),
        )
    _, weights, size = _core.TYPES[NAMES[code]]
    if source.ndim == 0 or source.shape[-1] % weights != 0:
        raise ValueError(
            f"x has shape {source.shape}, but {NAMES[code]} needs rows of a multiple of {weights}"
        )
    records = dense_bytes((*source.shape[:-1], source.shape[-1] // weights * size))
    blocks = Blocks(records, NAMES[code])
    run(_core.cast, out=native(blocks), **arguments)
    return blocks
